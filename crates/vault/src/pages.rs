//! The files that SQLite sees: the database, its journal and any temporary ones.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::{
    blob::{PAGE, Page},
    draft::Draft,
    error::Error,
    foresight::Foresight,
    journal::{Journal, Stored},
    reader::Reader,
    recent::Recent,
    rework::Rework,
    scratch::Scratch,
    tree::Tree,
};

/// [`Pages`], held by the vault and by SQLite's open files. They take turns on one thread.
#[derive(Clone)]
pub(crate) struct SharedPages(Arc<Mutex<Pages>>);

impl SharedPages {
    pub(crate) fn new(reader: Reader, committed: Tree) -> Self {
        Self(Arc::new(Mutex::new(Pages {
            reader,
            twin: Weak::new(),
            committed,
            uploaded: None,
            draft: None,
            recent: Recent::default(),
            has_hot_pages: false,
            foresight: Foresight::default(),
            journal: Journal::default(),
            scratch: Scratch::default(),
            rework: Rework::default(),
            fault: None,
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Pages> {
        // A panic can leave only the draft half done, and the draft is then discarded.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Pages {
    pub(crate) reader: Reader,
    /// That of the snapshots.
    pub(crate) twin: Weak<Mutex<Reader>>,
    pub(crate) committed: Tree,
    /// What the draft builds on in place of that, during an upload.
    pub(crate) uploaded: Option<Tree>,
    pub(crate) draft: Option<Draft>,
    pub(crate) recent: Recent,
    /// It has fetched what the last opening used.
    has_hot_pages: bool,
    pub(crate) foresight: Foresight,
    journal: Journal,
    pub(crate) scratch: Scratch,
    pub(crate) rework: Rework,
    /// The first failure, which SQLite knows only as an I/O error. All I/O fails while it is set.
    pub(crate) fault: Option<Error>,
}

#[derive(Clone, Copy)]
pub(crate) enum FileKind {
    Database,
    Journal,
    Scratch(u64),
}

impl Pages {
    /// Does some I/O for SQLite, and keeps the cause if it fails.
    pub(crate) fn attempt<T>(
        &mut self,
        io: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Option<T> {
        if self.fault.is_some() {
            return None;
        }
        io(self).map_err(|fault| self.fault = Some(fault)).ok()
    }

    pub(crate) fn len(&self, file: FileKind) -> u64 {
        let tree = self.draft.as_ref().map_or(&self.committed, |draft| &draft.tree);
        match file {
            FileKind::Database => u64::from(tree.pages) * PAGE as u64,
            FileKind::Journal => self.journal.len(),
            FileKind::Scratch(file) => self.scratch.len(file),
        }
    }

    /// False if the file ends before `offset`.
    pub(crate) fn read(
        &mut self,
        file: FileKind,
        offset: u64,
        out: &mut [u8],
    ) -> Result<bool, Error> {
        match file {
            FileKind::Database if offset >= self.len(file) => return Ok(false),
            FileKind::Database => self.read_database(offset, out)?,
            FileKind::Scratch(file) => {
                return self.scratch.read(&mut *self.reader.blobs, (file, offset), out);
            }
            FileKind::Journal => {
                match self.journal.read(offset, out.len()).ok_or_else(unexpected)? {
                    Stored::End => return Ok(false),
                    Stored::Bytes(bytes) => out.copy_from_slice(bytes),
                    Stored::Page(page) => {
                        self.read_committed(page, out.try_into().map_err(|_| unexpected())?)?;
                    }
                }
            }
        }
        Ok(true)
    }

    pub(crate) fn read_committed(&mut self, page: u32, out: &mut Page) -> Result<(), Error> {
        self.reader.read_page(self.uploaded.as_ref().unwrap_or(&self.committed), page, out)
    }

    pub(crate) fn write(&mut self, file: FileKind, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        match (file, &mut self.draft, bytes.try_into()) {
            (FileKind::Journal, ..) => self.journal.write(offset, bytes).ok_or_else(unexpected),
            (FileKind::Scratch(file), ..) => {
                let database = self.len(FileKind::Database);
                self.scratch.write(&mut *self.reader.blobs, (file, offset), bytes, database)
            }
            (FileKind::Database, Some(draft), Ok(data)) => {
                let page = page_at(offset)?;
                if let Some((file, offset)) = self.rework.divert(&mut self.scratch, page) {
                    return self.write(FileKind::Scratch(file), offset, bytes);
                }
                draft.write(&mut self.reader, page, data)?;
                self.note(page, data, false)
            }
            _ => Err(unexpected()),
        }
    }

    pub(crate) fn truncate(&mut self, file: FileKind, len: u64) -> Result<(), Error> {
        match (file, &mut self.draft) {
            (FileKind::Journal, _) if len == 0 => {
                self.journal.clear();
                self.scratch.empty_undo_logs(&mut *self.reader.blobs)
            }
            (FileKind::Scratch(file), _) => self.scratch.truncate(file, len),
            (FileKind::Database, Some(draft)) => {
                self.rework.truncate(page_at(len)?);
                draft.truncate(&mut self.reader, page_at(len)?)?
            }
            _ => return Err(unexpected()),
        }
        Ok(())
    }

    pub(crate) fn close(&mut self, file: FileKind) {
        if let FileKind::Scratch(file) = file {
            self.scratch.close(&mut *self.reader.blobs, file);
        }
    }

    /// Goes back to the last commit, and returns the draft that was under way.
    pub(crate) fn reset(&mut self) -> Option<Draft> {
        self.fault = None;
        self.journal.clear();
        self.rework.clear(&mut self.scratch, &mut *self.reader.blobs);
        self.reader.forget();
        self.uploaded = None;
        self.draft.take()
    }

    fn read_database(&mut self, offset: u64, out: &mut [u8]) -> Result<(), Error> {
        let within = (offset % PAGE as u64) as usize;
        let page = page_at(offset - within as u64)?;
        if let (0, Ok(out)) = (within, <&mut Page>::try_from(&mut *out)) {
            return self.read_page(page, out);
        }
        let mut whole = [0; PAGE];
        self.read_page(page, &mut whole)?;
        out.copy_from_slice(whole.get(within..within + out.len()).ok_or_else(unexpected)?);
        Ok(())
    }

    fn read_page(&mut self, page: u32, out: &mut Page) -> Result<(), Error> {
        if let Some(place) = self.rework.place(page) {
            return self.scratch.read(&mut *self.reader.blobs, place, out).map(drop);
        }
        let (reader, tree) = (&mut self.reader, self.uploaded.as_ref().unwrap_or(&self.committed));
        let is_slow = reader.blobs.is_slow();
        // A read of a quick store needs too few of them to gain by it.
        if (is_slow || self.draft.is_some()) && !std::mem::replace(&mut self.has_hot_pages, true) {
            reader.prefetch(tree, tree.hot.iter().copied())?;
        }
        let is_missed = is_slow && page < tree.pages && !reader.holds_page(tree, page);
        if is_missed {
            self.foresight.miss(reader, tree, page)?;
        }
        match &mut self.draft {
            Some(draft) => draft.read(reader, page, out)?,
            None => reader.read_page(tree, page, out)?,
        }
        self.note(page, out, is_missed)
    }

    fn note(&mut self, page: u32, data: &Page, was_missed: bool) -> Result<(), Error> {
        self.recent.note(page, data);
        if !self.reader.blobs.is_slow() {
            return Ok(());
        }
        let tree = self.uploaded.as_ref().unwrap_or(&self.committed);
        self.foresight.saw((&mut self.reader, tree), (page, data), was_missed)
    }
}

fn page_at(offset: u64) -> Result<u32, Error> {
    let page = u32::try_from(offset / PAGE as u64).ok();
    page.filter(|_| offset.is_multiple_of(PAGE as u64)).ok_or_else(unexpected)
}

fn unexpected() -> Error {
    Error::Refused("SQLite used its files in a way that the vault does not support".into())
}
