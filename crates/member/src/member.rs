//! What every task and thread of a member shares.

use std::{
    error::Error,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use standby_attest::Quoter;
use standby_authority::Monitor;
use standby_group::{Charter, Group, MemberId, Node, Wire};
use standby_pki::{Key, Purpose, Roots, tls::members};
use standby_proto::{
    Secret,
    authority::{Reason, Refusal},
    instance::TRUST_DIR_VARIABLE,
};
use tokio::{
    runtime::Handle,
    sync::{Mutex, Semaphore},
};

use crate::{
    collateral::FromHost,
    peers::Peers,
    protocol::{BLANK, Boot, Status},
    terms::Terms,
    view::View,
};

/// Of an enclave, what Gramine, the threads, the log and the connections take.
const OTHER_MIB: u64 = 72;
/// Orders and newcomers that may have a thread at once.
const MAX_ERRANDS: usize = 4;

pub(crate) struct Member {
    pub(crate) id: MemberId,
    pub(crate) key: Key,
    pub(crate) evidence: Vec<u8>,
    pub(crate) is_simulated: bool,
    pub(crate) boot: Boot,
    /// They are measured, so this code serves one deployment only.
    pub(crate) roots: Roots,
    pub(crate) own_tls: Arc<rustls::ServerConfig>,
    pub(crate) monitor: Monitor,
    pub(crate) collateral: Arc<FromHost>,
    pub(crate) terms: Terms,
    pub(crate) runtime: Handle,
    errands: Semaphore,
    entered: OnceLock<Entered>,
    entering: Mutex<()>,
}

pub(crate) struct Entered {
    pub(crate) group: Arc<Group>,
    /// With which members know each other.
    pub(crate) secret: Secret,
}

pub(crate) enum Way {
    Found(Node),
    /// Admitted at this index.
    Join(u64),
}

impl Member {
    pub(crate) fn new(boot: Boot) -> Result<Self, Box<dyn Error>> {
        let trust = std::env::var_os(TRUST_DIR_VARIABLE).map(PathBuf::from);
        let trust = trust.ok_or_else(|| format!("{TRUST_DIR_VARIABLE} is not set"))?;
        let (key, quoter) = (Key::generate(), Quoter::detect(boot.simulation.as_ref())?);
        Ok(Self {
            id: MemberId(key.id()),
            evidence: quoter.evidence(key.public())?,
            is_simulated: quoter.is_simulated(),
            roots: Roots::of(Purpose::Authority, &trust)?,
            own_tls: members::member(&key),
            monitor: Monitor::default(),
            collateral: Arc::new(FromHost::at(boot.host, boot.token.clone())),
            terms: Terms::default(),
            runtime: Handle::current(),
            errands: Semaphore::new(MAX_ERRANDS),
            entered: OnceLock::new(),
            entering: Mutex::new(()),
            key,
            boot,
        })
    }

    pub(crate) fn entered(&self) -> Result<&Entered, Refusal> {
        self.entered.get().ok_or_else(|| Reason::Failed.because(BLANK))
    }

    /// Only the first call succeeds, so a member is never in two groups.
    pub(crate) async fn enter(
        &self,
        (charter, secret): (Charter, Secret),
        way: Way,
    ) -> Result<(), Refusal> {
        let _turn = self.entering.lock().await;
        if self.entered.get().is_some() {
            return Err(Reason::Invalid.because("that member is in a group already"));
        }
        let wire: Arc<dyn Wire> = Arc::new(Peers::new(&self.key, secret.clone()));
        let group = Arc::new(match way {
            Way::Found(node) => Group::found(charter, node, wire).await,
            Way::Join(index) => Group::join(charter, (self.id, index), wire).await,
        });
        _ = self.entered.set(Entered { group: group.clone(), secret });
        tokio::spawn(async move { group.keep_up().await });
        tracing::info!(member = %self.id, group = %charter.founder, "this member is in a group");
        Ok(())
    }

    /// By its own copy, which no quorum has confirmed.
    pub(crate) fn status(&self) -> Status {
        let terms = View::hasty(self).and_then(|view| self.terms.read(self, &view));
        Status {
            id: self.id,
            standing: self.entered.get().map(|it| it.group.standing()),
            life: terms.ok().map(|(_, life)| life),
            capacity_bytes: self.capacity_bytes(),
        }
    }

    pub(crate) fn capacity_bytes(&self) -> usize {
        (self.boot.memory_mib.saturating_sub(OTHER_MIB).min(1 << 20) << 20) as usize
    }

    /// Runs work that blocks, and that is no request of an instance's or an operator's.
    pub(crate) async fn on_a_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (_turn, member) = (self.errands.acquire().await, self.clone());
        let done = tokio::task::spawn_blocking(move || work(&member)).await;
        done.map_err(|error| Reason::Failed.because(error))?
    }
}
