//! What every task and thread of an instance shares.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use standby_instance::Lease;
use standby_proto::{
    AppName, Role,
    api::ErrorCode,
    instance::{Boot, Report},
};
use standby_vault::Vault;
use tokio::{
    runtime::Handle,
    sync::{Notify, Semaphore},
    time::timeout,
};

use crate::{blobs::WrapperBlobs, error::Error, sessions::Sessions};

/// How long a request waits for the others of its user before it is told to come back.
pub(crate) const TURN_TIMEOUT: Duration = Duration::from_secs(20);

/// Each can hold a whole batch in memory, and needs a thread of the enclave.
pub(crate) const MAX_HANDLERS: usize = 3;
/// Each reads the database after every commit.
pub(crate) const MAX_STREAMS: usize = 32;

pub(crate) struct Instance {
    pub(crate) app: Definition,
    pub(crate) blobs: WrapperBlobs,
    pub(crate) lease: Arc<Lease>,
    pub(crate) sessions: Sessions,
    /// Wakes the main loop, to look again at whether the instance should live on.
    pub(crate) changed: Arc<Notify>,
    /// Commits whose times the wrapper has yet to hear.
    pub(crate) commits: Mutex<Vec<Report>>,
    pub(crate) handlers: Arc<Semaphore>,
    pub(crate) streams: Arc<Semaphore>,
    vault: tokio::sync::Mutex<Option<Vault>>,
    ending: AtomicBool,
}

pub(crate) struct Definition {
    pub(crate) name: AppName,
    pub(crate) roles: Vec<Role>,
    pub(crate) migrations: &'static [&'static str],
}

impl Instance {
    pub(crate) fn new(app: Definition, boot: &Boot, lease: Lease, blobs: WrapperBlobs) -> Self {
        let changed = Arc::new(Notify::new());
        Self {
            sessions: Sessions::new(
                boot.settings.session_ttl,
                boot.settings.idle_timeout,
                changed.clone(),
            ),
            app,
            blobs,
            lease: Arc::new(lease),
            changed,
            commits: Mutex::default(),
            handlers: Arc::new(Semaphore::new(MAX_HANDLERS)),
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            vault: tokio::sync::Mutex::default(),
            ending: AtomicBool::new(false),
        }
    }

    /// Blocks until the vault, or its empty place, is this thread's alone.
    pub(crate) fn vault(&self) -> Result<tokio::sync::MutexGuard<'_, Option<Vault>>, Error> {
        let turn = Handle::current().block_on(timeout(TURN_TIMEOUT, self.vault.lock()));
        Ok(turn.map_err(|_| busy())?)
    }

    /// Forgets the user's keys, unless somebody has logged in meanwhile. Blocks.
    pub(crate) fn close_vault(&self) {
        if let Ok(mut place) = self.vault()
            && (self.is_ending() || self.sessions.is_deserted())
            && let Some(vault) = place.take()
        {
            vault.close();
        }
    }

    /// Ends every session, and the instance once the requests in progress are answered.
    pub(crate) fn end(&self) {
        self.ending.store(true, Ordering::Relaxed);
        self.sessions.news.send_replace(());
        self.changed.notify_one();
    }

    pub(crate) fn is_ending(&self) -> bool {
        self.ending.load(Ordering::Relaxed) || self.lease.is_lost()
    }
}

pub(crate) fn busy() -> standby_proto::api::ApiError {
    ErrorCode::Unavailable.because("the instance is busy with this user's other requests")
}
