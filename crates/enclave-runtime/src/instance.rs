//! What every task and thread of an instance shares.

use std::sync::{
    Arc, Mutex, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use standby_instance::Lease;
use standby_proto::{
    AppName, Role, Secret,
    api::{ApiError, ErrorCode},
    instance::{Boot, Report},
    sharing::{GUEST_ROLE, SENDER_ROLE, UTILITY_ROLE},
};
use standby_vault::Vault;
use tokio::{runtime::Handle, sync::Notify, task::spawn_blocking, time::timeout};

use crate::{
    account::Account,
    allowance::{Allowance, Allowances, TURN_TIMEOUT, busy},
    app::Guests,
    blobs::WrapperLink,
    bus::{Courier, Desk, ServiceKind},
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
    pub(crate) allowances: Allowances,
    /// Takes a user's messages to services.
    pub(crate) courier: Courier,
    /// Takes them in, if the account is a service.
    pub(crate) desk: Desk,
    /// From the first login on.
    account: Mutex<Option<Arc<Account>>>,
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
    /// The most that any of its routes takes.
    pub(crate) guests: Guests,
    pub(crate) kinds: Vec<Box<dyn ServiceKind>>,
}

impl Definition {
    pub(crate) fn kind(&self, name: &str) -> Result<&dyn ServiceKind, ApiError> {
        let known = self.kinds.iter().find(|kind| kind.name() == name);
        let unknown = || format!("{} has no kind of service named {name:?}", self.name);
        known.map(|kind| &**kind).ok_or_else(|| ErrorCode::BadRequest.because(unknown()))
    }

    /// Whether this role runs a service, and is not one of the application's own.
    pub(crate) fn is_utility(&self, role: &Role) -> bool {
        role.as_str() == UTILITY_ROLE && !self.kinds.is_empty()
    }
}

impl Instance {
    pub(crate) fn new(app: Definition, boot: &Boot, lease: Lease, blobs: WrapperLink) -> Self {
        let changed = Arc::new(Notify::new());
        let allowances = Allowances::divide(app.enclave_mib, app.roles.len());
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
            allowances,
            courier: Courier::default(),
            desk: Desk::default(),
            account: Mutex::default(),
            account_keys: OnceLock::new(),
            vault: tokio::sync::Mutex::default(),
            ending: AtomicBool::new(false),
        }
    }

    pub(crate) fn allowance(&self, role: &Role) -> Result<&Arc<Allowance>, ApiError> {
        let (app, allowances) = (&self.app, &self.allowances);
        match role.as_str() {
            GUEST_ROLE if app.guests != Guests::None => Ok(&allowances.guests),
            SENDER_ROLE if !app.kinds.is_empty() => Ok(&allowances.senders),
            // A service has none of the application's roles.
            _ if app.is_utility(role) => Ok(&allowances.roles[0]),
            _ => Ok(&allowances.roles[self.place_of(role)?]),
        }
    }

    /// Among the application's own roles.
    pub(crate) fn place_of(&self, role: &Role) -> Result<usize, ApiError> {
        let Definition { name, roles, .. } = &self.app;
        roles.iter().position(|known| known == role).ok_or_else(|| {
            let roles = Vec::from_iter(roles.iter().map(Role::as_str)).join(" or ");
            ErrorCode::Forbidden
                .because(format!("{name} has no role {role}: use a profile for {roles}"))
        })
    }

    /// There is one whenever the vault is open.
    pub(crate) fn account(&self) -> Option<Arc<Account>> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_account(&self, account: Arc<Account>) {
        *self.account.lock().unwrap_or_else(PoisonError::into_inner) = Some(account);
    }

    /// Soon, if the account is a user's who shares with any.
    pub(crate) fn call_services(&self) {
        if !self.app.kinds.is_empty() && self.account().is_some_and(|it| it.service.is_none()) {
            self.courier.want();
        }
    }

    /// Runs work that no request waits on, on a thread of `allowance`.
    pub(crate) async fn on_a_thread<T: Send + 'static>(
        &self,
        allowance: &Allowance,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = allowance.turn().await?;
        let done = spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        let result = done.await.unwrap_or_else(|_| Err(Error::of_panic()));
        result.inspect_err(|error| self.heed(error))
    }

    /// Ends the instance, if the error is one after which it cannot go on.
    pub(crate) fn heed(&self, error: &Error) {
        if error.ends_instance {
            self.end();
        }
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
