//! What a listing of the store shows of each account.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
    time::Duration,
};

use standby_proto::{
    operator::Account,
    storage::{BlobId, Generation},
};
use standby_store::{Files, layout};

use crate::Error;

/// No vault wrote a higher epoch or version, and taking one would use up the numbers.
const PLAUSIBLE: u64 = 1 << 48;

pub(crate) type Shelves = BTreeMap<Account, Shelf>;

#[derive(Default)]
pub(crate) struct Shelf(pub(crate) BTreeMap<Generation, Folder>);

#[derive(Default)]
pub(crate) struct Folder {
    /// Those that are whole.
    pub(crate) blobs: BTreeSet<BlobId>,
    pub(crate) is_marked: bool,
    /// With those whose put never finished.
    pub(crate) files: Vec<File>,
}

pub(crate) struct File {
    /// `None` for the marker.
    pub(crate) blob: Option<BlobId>,
    pub(crate) size: u64,
    pub(crate) written: Duration,
}

impl Shelf {
    pub(crate) fn of(store: &dyn Files, account: &Account) -> Result<Self, Error> {
        Ok(list(store, Some(account))?.remove(account).unwrap_or_default())
    }

    pub(crate) fn folder(&self, generation: Generation) -> &Folder {
        static NONE: Folder =
            Folder { blobs: BTreeSet::new(), is_marked: false, files: Vec::new() };
        self.0.get(&generation).unwrap_or(&NONE)
    }

    pub(crate) fn last_epoch(&self) -> u64 {
        let of_folder = |(generation, folder): (&Generation, &Folder)| {
            folder.blobs.last().map_or(0, |blob| blob.epoch).max(generation.0)
        };
        self.0.iter().map(of_folder).max().unwrap_or(0)
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.values().flat_map(|folder| &folder.files).map(|file| file.size).sum()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (Generation, &File)> {
        self.0
            .iter()
            .flat_map(|(generation, folder)| folder.files.iter().map(|file| (*generation, file)))
    }
}

impl File {
    pub(crate) fn path(&self, account: &Account, generation: Generation) -> String {
        let name = self.blob.map_or(layout::LIVE_MARKER.into(), |blob| blob.to_string());
        layout::path(account, &layout::folder(generation), name)
    }
}

/// Of every account, or of one.
pub(crate) fn list(store: &dyn Files, only: Option<&Account>) -> Result<Shelves, Error> {
    let mut shelves = Shelves::new();
    store.list(&only.map(Account::to_string).unwrap_or_default(), &mut |file| {
        if let Some(entry) = layout::parse(&file.path)
            && let Some(generation) = entry.generation().filter(|it| it.0 < PLAUSIBLE)
        {
            let folder = shelves.entry(entry.account).or_default().0.entry(generation).or_default();
            folder.files.push(File { blob: entry.blob, size: file.size, written: file.written });
            match entry.blob {
                Some(blob) if entry.is_whole && blob.epoch.max(blob.version) < PLAUSIBLE => {
                    _ = folder.blobs.insert(blob)
                }
                None if entry.is_whole => folder.is_marked = true,
                _ => {}
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(shelves)
}

pub(crate) fn has_blobs(place: &dyn Files) -> Result<bool, Error> {
    let mut found = false;
    place.list("", &mut |file| {
        found = layout::parse(&file.path).is_some_and(|entry| entry.is_whole);
        if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(found)
}
