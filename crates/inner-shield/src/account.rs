//! The user's vault, as the program's calls need it: each succeeds, is refused whole, or ends the process.

use std::{
    io::{self, ErrorKind},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use standby_enclave_runtime::Keyless;
use standby_instance::Occupant;
use standby_shield::Board;
use standby_vault::{
    Vault,
    rusqlite::{self, Connection},
};

use crate::freshness::Freshness;

/// How long a call waits for a store or an authority that is away.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

/// Where files are committed and requests confirmed. Tests have another.
pub(crate) trait Backing: Send + Sync {
    /// `change` may be called again.
    fn commit(&self, change: &mut dyn FnMut(&Connection) -> Result<(), Trouble>) -> io::Result<()>;

    fn freshness(&self) -> &Freshness;

    /// Returns once the program may see what came with this arrival.
    fn confirm(&self, arrival: u64) -> io::Result<()>;
}

#[derive(Debug)]
pub(crate) enum Trouble {
    Vault(standby_vault::Error),
    Files(io::Error),
}

pub(crate) struct Account {
    keyless: OnceLock<Keyless>,
    board: Arc<Board>,
    freshness: Freshness,
    is_lost: AtomicBool,
}

impl Account {
    pub(crate) fn new(board: Arc<Board>) -> Self {
        Self {
            keyless: OnceLock::new(),
            board,
            freshness: Freshness::default(),
            is_lost: false.into(),
        }
    }

    pub(crate) fn attach(&self, keyless: Keyless) {
        _ = self.keyless.set(keyless);
    }

    pub(crate) fn read(
        &self,
        mut work: impl FnMut(&Connection) -> Result<(), Trouble>,
    ) -> io::Result<()> {
        self.attempt(true, |vault| vault.read(&mut work))
    }

    /// Unlike a commit, it gives up at once if storage is away.
    pub(crate) fn try_write(
        &self,
        mut change: impl FnMut(&Connection) -> Result<(), Trouble>,
    ) -> io::Result<()> {
        self.attempt(false, |vault| vault.write(&mut change).map(drop))
    }

    pub(crate) fn try_confirm(&self) -> io::Result<()> {
        self.attempt(false, |vault| Ok(vault.confirm()?))
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::SeqCst)
    }

    /// Resolves once nothing more can be committed.
    pub(crate) async fn lost(&self) {
        let is_over = || self.keyless.get().is_some_and(|it| it.occupant().is_ending());
        self.board.until(|_| is_over()).await;
    }

    pub(crate) fn end(&self) {
        self.keyless.get().inspect(|keyless| keyless.occupant().end());
    }

    fn attempt(
        &self,
        insists: bool,
        mut work: impl FnMut(&mut Vault) -> Result<(), Trouble>,
    ) -> io::Result<()> {
        use standby_vault::Error::{TooLarge, Unavailable};
        let began = Instant::now();
        loop {
            match self.keyless.get().and_then(|keyless| keyless.with_vault(&mut work)) {
                Some(Ok(())) => return Ok(()),
                Some(Err(Trouble::Files(error))) => return Err(error),
                Some(Err(Trouble::Vault(TooLarge(_)))) => {
                    return Err(ErrorKind::QuotaExceeded.into());
                }
                Some(Err(Trouble::Vault(Unavailable(cause)))) if !insists => {
                    return Err(io::Error::other(cause));
                }
                Some(Err(Trouble::Vault(Unavailable(_)))) if began.elapsed() < PATIENCE => {
                    sleep(PAUSE)
                }
                Some(Err(Trouble::Vault(error))) => return Err(self.lose(Some(error))),
                None => return Err(self.lose(None)),
            }
        }
    }

    fn lose(&self, cause: Option<standby_vault::Error>) -> io::Error {
        self.is_lost.store(true, Ordering::SeqCst);
        self.end();
        match &cause {
            // It could quote a row.
            Some(standby_vault::Error::Sql(_)) => {
                self.board.fail("the vault holds no program's files")
            }
            Some(cause) => self.board.fail(&cause.to_string()),
            None => self.board.end(),
        }
        io::Error::other("the vault is closed")
    }
}

impl Backing for Account {
    fn commit(&self, change: &mut dyn FnMut(&Connection) -> Result<(), Trouble>) -> io::Result<()> {
        self.freshness.vouch(|| self.attempt(true, |vault| vault.write(&mut *change).map(drop)))
    }

    fn freshness(&self) -> &Freshness {
        &self.freshness
    }

    fn confirm(&self, arrival: u64) -> io::Result<()> {
        self.freshness.demand(arrival, || self.attempt(true, |vault| Ok(vault.confirm()?)))
    }
}

impl From<standby_vault::Error> for Trouble {
    fn from(error: standby_vault::Error) -> Self {
        Self::Vault(error)
    }
}

impl From<rusqlite::Error> for Trouble {
    fn from(error: rusqlite::Error) -> Self {
        Self::Vault(error.into())
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Files(error)
    }
}
