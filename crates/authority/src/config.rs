//! Where an authority finds its keys, its state and its collateral.

use std::path::PathBuf;

use crate::{
    Authority, CollateralSource, Error, EtcdConfig, Monitor,
    collateral::Cache,
    credentials::{self, Credentials, STATE_FILE},
    monitor::Watched,
    state::{Etcd, Sqlite, State, migrate},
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

    fn open_state(&self) -> Result<Box<dyn State>, Error> {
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

    pub(crate) fn file(&self) -> PathBuf {
        self.state_file.clone().unwrap_or_else(|| self.dir.join(STATE_FILE))
    }
}

impl Authority {
    /// Succeeds while etcd is away: the [`Monitor`] says when the state can be read.
    pub fn open(config: Config) -> Result<Self, Error> {
        let credentials = Credentials::read(&config.dir)?;
        let monitor = Monitor::new(credentials::expiries(&config.dir, config.etcd.as_ref())?);
        let state = Watched { state: config.open_state()?, monitor };
        Ok(Self::new(credentials, state, config.collateral.map(Cache::new).transpose()?))
    }
}
