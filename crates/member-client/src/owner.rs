//! The owner's way to the members. Nothing secret goes to one that has not been attested.

use std::{
    fs::{File, TryLockError},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::ClientConfig;
use standby_attest::{Collateral, Genuine, Manufacturer, quote_for_key};
use standby_authority::{Platform, Policy, deployment::Deployment, now};
use standby_authority_client::{self as client, Remote};
use standby_channel::blocking::Caller;
use standby_group::MemberId;
use standby_member::protocol::{Life, Order, Outcome, Stage, Status};
use standby_pki::{Key, files, tls::members};
use standby_proto::{
    authority::{Reason, Refusal},
    operator::{self, Command, OperatorProtocol, SignedPolicy},
};

use crate::{
    Papers,
    link::{LEISURELY, Link, Stream, UNFIT, handshake, survey},
    papers::Grant,
};

/// Long enough for an election.
const PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const PAUSE: Duration = Duration::from_millis(50);

pub struct Owner {
    pub(crate) deployment: Deployment,
    pub(crate) key: Key,
    pub(crate) addresses: Vec<String>,
    pub(crate) signed: SignedPolicy,
    pub policy: Policy,
    /// Two commands at once could open two groups.
    _turn: File,
}

impl Owner {
    pub fn new(deployment: Deployment, addresses: Vec<String>) -> Result<Self> {
        let key = deployment.owner_key().context("this needs the owner's key: see --dir")?;
        let (path, lock) = (deployment.policy_file(), deployment.owner_dir().join("group.lock"));
        let text = files::read_text(&path)?;
        let signed = Policy::sign(&text, &key).with_context(|| path.display().to_string())?;
        let _turn =
            File::create(&lock).with_context(|| format!("cannot write {}", lock.display()))?;
        match _turn.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another `standby group` command is running"),
            locked => locked?,
        }
        Ok(Self { deployment, key, addresses, signed, policy: Policy::parse(&text)?, _turn })
    }

    /// Gives the current group new keys that last for `life`, and this machine's time.
    pub fn renew(&self, life: Duration) -> Result<Life> {
        let mut papers = Papers::read(&self.deployment)?;
        let grant = papers.current.as_mut().context(NO_GROUP)?;
        let (mut link, now) = (self.reach(grant)?, now());
        let kit = self.deployment.kit(grant.charter.founder.0, now, life)?.into();
        grant.keys_until = grant.keys_until.max((now + life).as_secs());
        papers.write(&self.deployment)?;
        insist(&mut link, &Order::Renew { kit, now })?;
        life_of(&mut link)
    }

    /// A member of that very group, that hears from a majority.
    pub(crate) fn reach(&self, grant: &Grant) -> Result<Link> {
        let (group, started) = (grant.charter.founder, Instant::now());
        loop {
            let found = survey(&self.addresses);
            let is_it = |status: &Status| status.group() == Some(group);
            let ready =
                found.iter().find(|(_, it)| it.as_ref().is_ok_and(|it| is_it(it) && it.is_ready()));
            if let Some((address, _)) = ready {
                return self.attest_in(address, group);
            }
            let is_electing =
                found.iter().flat_map(|(_, it)| it).any(|it| is_it(it) && !it.is_stopped());
            if !is_electing || started.elapsed() > PATIENCE {
                bail!(
                    "no working member of this deployment's group, {group}, was found: {}",
                    describe(&found)
                );
            }
            thread::sleep(PAUSE);
        }
    }

    pub(crate) fn attest_in(&self, address: &str, group: MemberId) -> Result<Link> {
        let (mut link, _) = self.attest(address)?;
        ensure!(
            link.status()?.group() == Some(group),
            "the member at {address} is of another group"
        );
        Ok(link)
    }

    pub(crate) fn attest(&self, address: &str) -> Result<(Link, Genuine)> {
        let mut link = Link::open(address, &self.key, None, LEISURELY)?;
        let Outcome::Evidence { evidence, collateral } = link.ask(&Order::Evidence)? else {
            bail!(UNFIT)
        };
        let check = || {
            // 1. The quote vouches for the key at the other end of this connection.
            let quote = quote_for_key(&evidence, &link.key)?;
            // 2. It is genuine, by this machine's clock and by collateral that is recent enough.
            let (manufacturer, collateral) = match self.policy.platform {
                Platform::Simulated => {
                    self.deployment.simulator()?.context("simulator/ is missing")?
                }
                Platform::Sgx => {
                    let json = collateral.ok_or(standby_attest::Refusal::Simulated)?;
                    (Manufacturer::Intel, Arc::new(Collateral::from_json(&json)?))
                }
            };
            self.policy.accept_collateral(&collateral).map_err(|cause| anyhow!(cause))?;
            let genuine = manufacturer.verify(&quote, &collateral, now().as_secs())?;
            // 3. The policy accepts this code, on a platform in this condition.
            self.policy.accept_member(&genuine).map(|()| genuine).map_err(|cause| anyhow!(cause))
        };
        let genuine =
            check().with_context(|| format!("the member at {address} is not to be trusted"))?;
        Ok((link, genuine))
    }

    /// Commands for the member of `link` alone. A certificate would let an old group answer too.
    pub(crate) fn remote(&self, link: &Link) -> Remote {
        let (address, key) = (link.address.clone(), link.key.clone());
        Remote::over(Pinned {
            address,
            key,
            tls: members::to_member(&self.key),
            open: Mutex::default(),
        })
    }
}

pub(crate) const NO_GROUP: &str = "this deployment has no group: see `standby group provision`";

/// For an order that may be given twice.
pub(crate) fn insist(link: &mut Link, order: &Order) -> Result<()> {
    let started = Instant::now();
    loop {
        let has_failed = |error: &anyhow::Error| {
            error.downcast_ref().is_some_and(|it: &Refusal| it.reason == Reason::Failed)
        };
        match link.ask(order) {
            Err(error) if has_failed(&error) && started.elapsed() < PATIENCE => {
                thread::sleep(PAUSE)
            }
            outcome => return outcome.map(drop),
        }
    }
}

pub(crate) fn life_of(link: &mut Link) -> Result<Life> {
    link.status()?.life.context("the member has not caught up with its group: run this again")
}

pub(crate) fn describe(found: &[(&str, Result<Status>)]) -> String {
    let one = |(address, status): &(&str, Result<Status>)| match status {
        Err(error) => error.to_string(),
        Ok(status) => match (status.group(), status.life.map(|it| it.stage)) {
            (None, _) => format!("{address} is blank"),
            (Some(group), _) if status.is_stopped() => {
                format!("{address} is of the stopped group {group}")
            }
            (Some(group), Some(Stage::Retired)) => {
                format!("{address} is of the retired group {group}")
            }
            (Some(group), _) => format!("{address} is of the group {group}"),
        },
    };
    Vec::from_iter(found.iter().map(one)).join("; ")
}

struct Pinned {
    address: String,
    key: Vec<u8>,
    tls: Arc<ClientConfig>,
    open: Mutex<Option<Caller<OperatorProtocol, Stream>>>,
}

impl Pinned {
    fn send(
        &self,
        command: &Command,
    ) -> Result<Result<operator::Outcome, Refusal>, standby_channel::Error> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut caller = open.take().map_or_else(|| self.connect(), Ok)?;
        let answer = caller.call(command)?;
        *open = Some(caller);
        Ok(answer)
    }

    fn connect(&self) -> Result<Caller<OperatorProtocol, Stream>, standby_channel::Error> {
        match handshake(&self.address, (self.tls.clone(), members::member_name()), LEISURELY)? {
            (stream, key) if key == self.key => Caller::connect(stream, None),
            _ => Err(standby_channel::Error::Refused(
                "it is not the member that was attested".into(),
            )),
        }
    }
}

impl client::Line for Pinned {
    fn call(&self, command: Command) -> Result<operator::Outcome, client::Error> {
        let started = Instant::now();
        loop {
            let answer = self.send(&command);
            let is_settled = answer
                .as_ref()
                .is_ok_and(|it| !matches!(it, Err(it) if it.reason == Reason::Failed));
            if is_settled || started.elapsed() > PATIENCE {
                let addresses = self.address.clone();
                return Ok(
                    answer.map_err(|cause| client::Error::Unreachable { addresses, cause })??
                );
            }
            thread::sleep(PAUSE);
        }
    }
}
