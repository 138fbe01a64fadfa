//! One user's part of the directory that [`crate::workspace`] lays out. Every call here blocks.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use standby_proto::UserName;

use crate::workspace::{USER, Workspace, check_format, create_private_dir, sync, try_lock, write};

const VERSION: &str = "version";
const CONDEMNED: &str = "condemned";

pub(crate) struct Account {
    root: PathBuf,
    user: UserName,
    pub(crate) data: PathBuf,
}

impl Account {
    pub(crate) fn new(root: &Path, user: &UserName) -> Self {
        let data = root.join("users").join(user.as_str());
        Self { root: root.to_owned(), user: user.clone(), data }
    }

    pub(crate) fn has_had_turn(&self) -> bool {
        self.turn_file("lock").exists()
    }

    /// The user's lock, and what is left of their last workspace. `None` while either is in use.
    pub(crate) fn try_turn(&self) -> io::Result<Option<(File, Option<Workspace>)>> {
        let Some(turn) = try_lock(&self.turn_file("lock"))? else { return Ok(None) };
        check_format(&self.root)?;
        let last = fs::read_to_string(self.turn_file("last")).and_then(|id| {
            let id = u64::from_str_radix(id.trim(), 16).map_err(|_| ErrorKind::InvalidData)?;
            Workspace::try_open(&self.root, &format!("{id:016x}"))
        });
        match last {
            Ok(last) => Ok(last.map(|last| (turn, Some(last)))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some((turn, None))),
            Err(error) => Err(error),
        }
    }

    /// Notes that `workspace` is the user's. The caller has their turn.
    pub(crate) fn move_into(&self, workspace: &Workspace) -> io::Result<()> {
        self.create_data()?;
        write(&workspace.path.join(USER), self.user.as_str())?;
        sync(&self.root.join("instances"))?;
        write(&self.turn_file("last"), &workspace.id)
    }

    pub(crate) fn create_data(&self) -> io::Result<()> {
        if !self.data.is_dir() {
            create_private_dir(&self.data)?;
            sync(&self.root.join("users"))?;
        }
        Ok(())
    }

    pub(crate) fn condemn(&self) -> io::Result<()> {
        write(&self.turn_file(CONDEMNED), "")
    }

    pub(crate) fn is_condemned(&self) -> bool {
        self.turn_file(CONDEMNED).exists()
    }

    /// Deletes the files if they are condemned, or older than `version` of the account, and says
    /// whether it did. The caller has the turn.
    ///
    /// Files with no version, or a later one, stay: they were put there by hand, or the authority
    /// has lost its heads.
    pub(crate) fn delete_if_erased(&self, version: Option<u64>) -> io::Result<bool> {
        let noted = if_found(fs::read_to_string(self.turn_file(VERSION)))?;
        let noted = noted.and_then(|text| text.trim().parse::<u64>().ok());
        let is_erased = self.is_condemned() || (noted.is_some() && noted < version);
        if is_erased {
            self.delete()?;
        }
        if let Some(version) = version.filter(|_| is_erased || noted.is_none()) {
            write(&self.turn_file(VERSION), &version.to_string())?;
        }
        Ok(is_erased)
    }

    /// The reasons to delete go last, so that the next turn finishes what a crash cuts short.
    pub(crate) fn delete(&self) -> io::Result<()> {
        let instances = self.root.join("instances");
        for entry in fs::read_dir(&instances)? {
            let path = entry?.path();
            if path.is_dir()
                && if_found(fs::read_to_string(path.join(USER)))?.as_deref()
                    == Some(self.user.as_str())
            {
                remove_tree(&path.join("dir"))?;
                remove_tree(&path)?;
            }
        }
        remove_tree(&self.data)?;
        sync(&instances)?;
        if_found(sync(&self.root.join("users")))?;
        for extension in ["last", VERSION, CONDEMNED] {
            if_found(fs::remove_file(self.turn_file(extension)))?;
        }
        sync(&self.root.join("turns"))
    }

    fn turn_file(&self, extension: &str) -> PathBuf {
        self.root.join("turns").join(format!("{}.{extension}", self.user))
    }
}

fn remove_tree(path: &Path) -> io::Result<()> {
    if_found(fs::remove_dir_all(path)).map(drop).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot delete {}: {error}", path.display()))
    })
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
