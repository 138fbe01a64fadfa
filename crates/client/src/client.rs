//! A profile, ready to connect.

use std::{
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use rustls::ClientConfig;
use standby_pki::{Key, Roots, read_chain, tls};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Error, Profile, connection::Connection, pinning::Pins, receipts::Receipts};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);

/// Cheap to clone. Clones share what they know of the latest commit.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    pub(crate) receipts: Arc<Receipts>,
    patience: Option<Duration>,
    pub(crate) work_time: Duration,
}

pub(crate) struct Shared {
    pub(crate) profile: Profile,
    tls: RwLock<Arc<ClientConfig>>,
    pins: Option<Pins>,
    has_connected: AtomicBool,
}

impl Client {
    pub fn new(profile: Profile) -> Result<Self, Error> {
        let (tls, pins) = (RwLock::new(tls_config(&profile)?), Pins::of(&profile)?);
        let receipts = Arc::new(Receipts::new(Some(profile.file("receipt"))));
        let shared = Arc::new(Shared { profile, tls, pins, has_connected: AtomicBool::new(false) });
        Ok(Self { shared, receipts, patience: None, work_time: Duration::ZERO })
    }

    /// How long each operation keeps trying. Without this it is 30 s, except that an address which
    /// has never answered fails at once.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// Waits this much longer for a reply to a session's request, for an application that may take so long.
    #[doc(hidden)]
    pub fn with_work_time(self, work_time: Duration) -> Self {
        Self { work_time, ..self }
    }

    /// Keeps receipts in memory only, and leaves the profile's alone.
    pub fn without_saving_receipts(self) -> Self {
        Self { receipts: Arc::new(Receipts::new(None)), ..self }
    }

    /// Leaves the profile's receipt to [`save_receipt`](Self::save_receipt), so that no write waits for it.
    #[doc(hidden)]
    pub fn with_late_receipts(self) -> Self {
        let mut receipts = Receipts::new(Some(self.profile().file("receipt")));
        receipts.is_late = true;
        Self { receipts: Arc::new(receipts), ..self }
    }

    #[doc(hidden)]
    pub fn save_receipt(&self) {
        self.receipts.save();
    }

    pub fn profile(&self) -> &Profile {
        &self.shared.profile
    }

    /// Nothing secret may go on it before [`check_pins`](Self::check_pins).
    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        let Shared { profile, tls, has_connected, .. } = &*self.shared;
        let tls = tls.read().unwrap_or_else(|poisoned| poisoned.into_inner()).clone();
        let connection = Connection::open(profile, tls).await;
        has_connected
            .fetch_or(!matches!(connection, Err(Error::Unreachable { .. })), Ordering::Relaxed);
        connection
    }

    /// A connection for a program that speaks its own protocol, which has no way to check pins.
    #[doc(hidden)]
    pub async fn dial(&self) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>, Error> {
        if self.shared.pins.is_some() {
            return Err(Error::Attestation("a raw connection cannot check what it pins".into()));
        }
        let tls = self.shared.tls.read().unwrap_or_else(|poisoned| poisoned.into_inner()).clone();
        crate::connection::dial(self.profile(), tls).await
    }

    pub(crate) async fn check_pins(&self, connection: &mut Connection) -> Result<(), Error> {
        if let Some(pins) = self.shared.pins.as_ref().filter(|_| !connection.is_pinned) {
            pins.check(connection).await?;
            connection.is_pinned = true;
        }
        Ok(())
    }

    pub(crate) fn patience(&self) -> Duration {
        let has_connected = self.shared.has_connected.load(Ordering::Relaxed);
        self.patience.unwrap_or(if has_connected { DEFAULT_PATIENCE } else { Duration::ZERO })
    }

    pub(crate) fn reload_certificates(&self) -> Result<(), Error> {
        let config = tls_config(self.profile())?;
        *self.shared.tls.write().unwrap_or_else(|poisoned| poisoned.into_inner()) = config;
        Ok(())
    }
}

fn tls_config(profile: &Profile) -> Result<Arc<ClientConfig>, Error> {
    let path = profile.file(Profile::CERTIFICATE);
    if path.try_exists().is_ok_and(|exists| !exists) {
        let remedy = "is missing: copy in the cert.pem and ca.pem that an operator issued";
        return Err(standby_pki::Error::in_file(&path)(remedy).into());
    }
    let chain = read_chain(&path)?;
    let (settings, named) = (profile.settings(), standby_pki::Client::named_by(&chain[0]));
    let named = named.map_err(|_| standby_pki::Error::in_file(&path)("names no user and role"))?;
    if (&named.user, &named.role) != (&settings.user, &settings.role) {
        return Err(standby_pki::Error::in_file(&path)(format!(
            "is for {} as {}, but profile.toml says {} as {}",
            named.user, named.role, settings.user, settings.role
        ))
        .into());
    }
    let (key, roots) =
        (Key::read(&profile.file(Profile::KEY))?, Roots::read(&profile.file(Profile::ROOTS))?);
    Ok(tls::to_instance(&key, chain, &roots).map_err(standby_pki::Error::in_file(&path))?)
}
