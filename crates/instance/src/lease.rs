//! Admission, and all that the instance then asks of the authority. Every call here blocks.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant, UNIX_EPOCH},
};

use standby_attest::Quoter;
use standby_authority_client::{Answer, Replicas};
use standby_pki::{Chain, ClientVerifier, Key, Purpose, Roots, is_valid_at};
use standby_proto::{
    AppName, Der, Secret,
    authority::{Admission, AuthorityProtocol, Call, Reason, Refusal, Reply, Request},
    instance::{Boot, TRUST_DIR_VARIABLE},
};

use crate::Failure;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// Long enough to ride out a restart of the authority, and short enough for a waiting client.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Lease {
    pub(crate) key: Key,
    pub(crate) app: AppName,
    pub(crate) routers: Vec<String>,
    pub(crate) clients: ClientVerifier,
    quoter: Quoter,
    token: Secret,
    authority: Mutex<Replicas<AuthorityProtocol>>,
    grant: Mutex<Arc<Grant>>,
    lost: AtomicBool,
}

/// The latest admission, and the evidence that earned it.
pub struct Grant {
    pub admission: Admission,
    pub evidence: Der,
    at: Instant,
}

pub(crate) struct Renewal {
    pub(crate) retiring: bool,
    pub(crate) life: Duration,
}

impl Lease {
    pub fn obtain(boot: &Boot, app: AppName) -> Result<Self, Failure> {
        let trust = std::env::var_os(TRUST_DIR_VARIABLE).map(PathBuf::from);
        let trust = trust.ok_or_else(|| format!("{TRUST_DIR_VARIABLE} is not set"))?;
        let clients = ClientVerifier::new(&Roots::of(Purpose::Clients, &trust)?)?;
        let roots = Roots::of(Purpose::Authority, &trust)?;
        let quoter = Quoter::detect(boot.settings.simulation.as_ref())?;
        let key = Key::generate();
        let evidence = Der::from(quoter.evidence(key.public())?);
        let addresses = boot.settings.authorities.clone();
        let mut authority = Replicas::new(addresses, &roots, &key, ANSWER_TIMEOUT);
        let admit = Request::Join {
            lease: boot.token.digest(),
            app: app.clone(),
            evidence: evidence.clone(),
        };
        let Answer { reply, .. } = ask(&mut authority, &admit, PATIENCE);
        let Reply::Admitted(admission) = reply? else { return Err(unexpected().into()) };
        let lease = Self {
            key,
            app,
            routers: boot.settings.routers.clone(),
            clients,
            quoter,
            token: boot.token.clone(),
            authority: Mutex::new(authority),
            grant: Mutex::new(Arc::new(Grant { admission, evidence, at: Instant::now() })),
            lost: AtomicBool::new(false),
        };
        let skewed = "the authority's certificate for this instance is not valid by this machine's \
                      clock: one of the two clocks is hours wrong, so set it";
        if lease.is_in_date() { Ok(lease) } else { Err(skewed.into()) }
    }

    /// Whether a client with this machine's clock would accept the instance's certificate. The host
    /// sets that clock, so this decides only whether the instance is worth a user's try.
    pub(crate) fn is_in_date(&self) -> bool {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        self.grant().admission.chain.first().is_some_and(|cert| is_valid_at(cert, now))
    }

    pub fn grant(&self) -> Arc<Grant> {
        lock(&self.grant).clone()
    }

    pub(crate) fn chain(&self) -> Chain {
        self.grant().admission.chain.iter().map(|cert| cert.to_vec().into()).collect()
    }

    pub fn is_simulated(&self) -> bool {
        self.quoter.is_simulated()
    }

    /// Whether the authority has said that this lease is over.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    pub fn call(&self, call: Call) -> Result<Reply, Refusal> {
        self.send(call, PATIENCE).reply
    }

    /// Extends the lease, and gets a new certificate once half of the old one's life is gone.
    pub(crate) fn renew(&self) -> Result<Renewal, Refusal> {
        let Reply::Renewed { retiring, lease_life } = self.call(Call::Renew)? else {
            return Err(unexpected());
        };
        let grant = self.grant();
        if !retiring
            && grant.at.elapsed() > grant.admission.certificate_life / 2
            && let Err(refusal) = self.reattest()
        {
            tracing::warn!("an instance cannot renew its certificate: {refusal}");
        }
        Ok(Renewal { retiring, life: lease_life })
    }

    fn reattest(&self) -> Result<(), Refusal> {
        let evidence = self.quoter.evidence(self.key.public());
        let evidence = Der::from(evidence.map_err(|error| Reason::NotNow.because(error))?);
        let Reply::Admitted(admission) =
            self.call(Call::Reattest { evidence: evidence.clone() })?
        else {
            return Err(unexpected());
        };
        *lock(&self.grant) = Arc::new(Grant { admission, evidence, at: Instant::now() });
        Ok(())
    }

    /// For when there is no wrapper left to do it. If this fails, the lease expires.
    pub(crate) fn release(&self) {
        ask(&mut lock(&self.authority), &Request::Release(self.token.clone()), Duration::ZERO);
    }

    /// Like [`Self::call`], and says whether the authority may have heard it twice.
    pub fn send(&self, call: Call, patience: Duration) -> Answer<Result<Reply, Refusal>> {
        let request = Request::Leased { lease: self.token.digest(), call };
        let answer = ask(&mut lock(&self.authority), &request, patience);
        if answer.reply.as_ref().is_err_and(|refusal| refusal.reason == Reason::NoLease) {
            self.lost.store(true, Ordering::Relaxed);
        }
        answer
    }
}

/// Silence counts as a failure, after which the request may yet take effect.
fn ask(
    authority: &mut Replicas<AuthorityProtocol>,
    request: &Request,
    patience: Duration,
) -> Answer<Result<Reply, Refusal>> {
    authority.ask(request, patience, patience).unwrap_or_else(|error| {
        let refusal = Reason::Failed.because(format!("cannot reach the authority: {error}"));
        Answer { reply: Err(refusal), resent: true }
    })
}

pub fn unexpected() -> Refusal {
    Reason::Failed.because("the authority's answer does not fit the question")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
