//! Where an authority finds its keys, its state and its collateral.

use std::path::PathBuf;

use crate::{
    CollateralSource, Error, EtcdConfig,
    credentials::files::{self as credentials, STATE_FILE},
    state::{
        Entry, Etcd, Sqlite, State,
        migration::{self, Source, migrate},
    },
};

pub struct Config {
    /// A deployment's `authority` directory.
    pub dir: PathBuf,
    /// The SQLite file of the state, if not the one in `dir`.
    pub state_file: Option<PathBuf>,
    /// Where replicas share the state, in place of that file.
    pub etcd: Option<EtcdConfig>,
    /// Where Intel's collateral comes from. Simulation mode needs none.
    pub collateral: Option<CollateralSource>,
}

impl Config {
    /// The state in `dir`, and no source of collateral.
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, state_file: None, etcd: None, collateral: None }
    }

    /// Moves the state from its file to etcd, and returns how many records it had. No authority
    /// can use the file afterwards. A move that fails can be run again.
    pub fn move_to_etcd(&self) -> Result<usize, Error> {
        let etcd = self.open_etcd()?.ok_or(Error::Invalid("no etcd is named".into()))?;
        migrate(&self.file(), &etcd)
    }

    /// The state, for a move to a group.
    pub fn source(&self) -> Result<Source, Error> {
        if self.etcd.is_none() && !self.file().exists() {
            return Err(standby_pki::Error::in_file(&self.file())("there is no such state").into());
        }
        self.open_state().map(Source)
    }

    /// Whether the state has gone from its file to a group.
    pub fn has_moved(&self) -> bool {
        migration::has_moved(&self.file())
    }

    /// Fails unless [`Self::fill`] can write there, and would replace nothing of use.
    pub fn check_replaceable(&self) -> Result<(), Error> {
        let file = self.file();
        if file.exists() && !self.has_moved() {
            return Err(standby_pki::Error::in_file(&file)("is in the way: name a new file").into());
        }
        Ok(migration::check_writable(&file).map_err(standby_pki::Error::in_file(&file))?)
    }

    /// Writes the state's file anew, and returns how many records it has.
    pub fn fill(
        &self,
        pages: impl Iterator<Item = Result<Vec<Entry>, Error>>,
    ) -> Result<usize, Error> {
        self.check_replaceable()?;
        migration::fill(&self.file(), pages)
    }

    pub(crate) fn open_state(&self) -> Result<Box<dyn State>, Error> {
        let file = self.file();
        Ok(match self.open_etcd()? {
            Some(etcd) => Box::new(etcd),
            None => Box::new(Sqlite::open(&file).map_err(standby_pki::Error::in_file(&file))?),
        })
    }

    fn open_etcd(&self) -> Result<Option<Etcd>, Error> {
        let open = |etcd| Etcd::new(etcd, &credentials::state_key(&self.dir)?);
        self.etcd.as_ref().map(open).transpose()
    }

    pub fn file(&self) -> PathBuf {
        self.state_file.clone().unwrap_or_else(|| self.dir.join(STATE_FILE))
    }
}
