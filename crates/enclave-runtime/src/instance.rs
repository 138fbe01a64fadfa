//! What every task and thread of an instance shares.

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use standby_instance::{Lease, Share};
use standby_proto::{
    AppName, Role, Secret,
    api::{ApiError, ErrorCode},
    instance::{Boot, Report},
};
use standby_vault::Vault;
use tokio::{runtime::Handle, sync::Notify, time::timeout};

use crate::{
    allowance::{Allowance, TURN_TIMEOUT, busy},
    blobs::WrapperLink,
    error::Error,
    sessions::Sessions,
};

pub(crate) struct Instance {
    pub(crate) app: Definition,
    pub(crate) blobs: WrapperLink,
    pub(crate) lease: Arc<Lease>,
    pub(crate) sessions: Sessions,
    /// Wakes the main loop, to look again at whether the instance should live on.
    pub(crate) changed: Arc<Notify>,
    /// Commits whose times the wrapper has yet to hear.
    pub(crate) commits: Mutex<Vec<Report>>,
    pub(crate) strangers: Share,
    /// In the order of the roles.
    allowances: Vec<Arc<Allowance>>,
    /// For a keyless account, from its first login on.
    pub(crate) account_keys: OnceLock<Vec<Secret>>,
    vault: tokio::sync::Mutex<Option<Vault>>,
    ending: AtomicBool,
}

pub(crate) struct Definition {
    pub(crate) name: AppName,
    pub(crate) roles: Vec<Role>,
    pub(crate) migrations: &'static [&'static str],
    pub(crate) enclave_mib: u32,
    /// Its vaults open with keys that the authority derives, and not with their users'.
    pub(crate) is_keyless: bool,
}

impl Instance {
    pub(crate) fn new(app: Definition, boot: &Boot, lease: Lease, blobs: WrapperLink) -> Self {
        let changed = Arc::new(Notify::new());
        let (strangers, allowances) = Allowance::divide(app.enclave_mib, app.roles.len());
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
            strangers,
            allowances,
            account_keys: OnceLock::new(),
            vault: tokio::sync::Mutex::default(),
            ending: AtomicBool::new(false),
        }
    }

    pub(crate) fn allowance(&self, role: &Role) -> Result<&Arc<Allowance>, ApiError> {
        let Definition { name, roles, .. } = &self.app;
        let place = roles.iter().position(|known| known == role).ok_or_else(|| {
            let roles = Vec::from_iter(roles.iter().map(Role::as_str)).join(" or ");
            ErrorCode::Forbidden
                .because(format!("{name} has no role {role}: use a profile for {roles}"))
        })?;
        Ok(&self.allowances[place])
    }

    /// Blocks until the vault, or its empty place, is this thread's alone.
    pub(crate) fn vault(&self) -> Result<tokio::sync::MutexGuard<'_, Option<Vault>>, Error> {
        let turn = Handle::current().block_on(timeout(TURN_TIMEOUT, self.vault.lock()));
        Ok(turn.map_err(|_| busy())?)
    }

    pub(crate) fn vault_if_free(&self) -> Option<tokio::sync::MutexGuard<'_, Option<Vault>>> {
        self.vault.try_lock().ok()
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
