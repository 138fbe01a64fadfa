//! Calling an authority as an operator or as the owner. These calls block.

use std::{path::Path, time::Duration};

use standby_channel::Replicas;
use standby_pki::{Key, Purpose, Roots, tls};
use standby_proto::{
    Protocol,
    authority::Refusal,
    operator::{
        Account, Command, Enrolment, LeaseSummary, OperatorCommand, OperatorProtocol, Outcome,
        OwnerCommand, PAGE, Revocation, SignedPolicy, Summary,
    },
    storage::Head,
};

use crate::Error;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(2);
/// Long enough to try another replica after one has waited for its state in vain.
const PATIENCE_WITH_FAILURES: Duration = Duration::from_secs(6);

pub struct Remote {
    replicas: Replicas<OperatorProtocol>,
    addresses: String,
}

impl Remote {
    /// `trust_dir` holds the authority's roots, and `key` is an operator's or the owner's.
    pub fn new(addresses: Vec<String>, trust_dir: &Path, key: &Key) -> Result<Self, Error> {
        Ok(Self { addresses: addresses.join(", "), replicas: replicas(addresses, trust_dir, key)? })
    }

    pub fn upload(&mut self, policy: SignedPolicy) -> Result<(), Error> {
        self.call(Command::UploadPolicy(policy)).map(drop)
    }

    pub fn summary(&mut self) -> Result<Summary, Error> {
        let Outcome::Summary(summary) = self.operate(OperatorCommand::Summary)? else {
            return unexpected();
        };
        Ok(summary)
    }

    pub fn leases(&mut self) -> Result<Vec<LeaseSummary>, Error> {
        let mut leases = Vec::<LeaseSummary>::new();
        loop {
            match self
                .operate(OperatorCommand::Leases { after: leases.last().map(|last| last.lease) })?
            {
                Outcome::Leases(page) if page.is_empty() => break,
                Outcome::Leases(page) => leases.extend(page),
                _ => return unexpected(),
            }
        }
        leases.sort_by_key(|lease| lease.lease);
        Ok(leases)
    }

    pub fn heads(&mut self) -> Result<Vec<(Account, Head)>, Error> {
        let mut heads = Vec::<(Account, Head)>::new();
        loop {
            match self.operate(OperatorCommand::Heads {
                after: heads.last().map(|last| last.0.clone()),
            })? {
                Outcome::Heads(page) if page.is_empty() => break,
                Outcome::Heads(page) => heads.extend(page),
                _ => return unexpected(),
            }
        }
        heads.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(heads)
    }

    /// Each `cert.pem` or why there is none, and `ca.pem`.
    pub fn enrol(
        &mut self,
        enrolments: &[Enrolment],
    ) -> Result<(Vec<Result<String, String>>, String), Error> {
        let mut enrolled = (Vec::new(), String::new());
        for page in enrolments.chunks(PAGE) {
            let Outcome::Enrolled { certs, ca } =
                self.operate(OperatorCommand::Enrol(page.to_vec()))?
            else {
                return unexpected();
            };
            enrolled.0.extend(certs);
            enrolled.1 = ca;
        }
        Ok(enrolled)
    }

    pub fn revoke(&mut self, revocations: &[Revocation]) -> Result<(), Error> {
        let mut pages = revocations.chunks(PAGE);
        pages.try_for_each(|page| self.operate(OperatorCommand::Revoke(page.to_vec())).map(drop))
    }

    /// The first epoch of a new store. It is refused if there is one already.
    pub fn start_store(&mut self) -> Result<u64, Error> {
        let epoch = epoch_after(0);
        self.own(OwnerCommand::BeginEpoch { epoch, replaces: None }).map(|_| epoch)
    }

    /// Begins an epoch later than `last`, in which the heads that `replace` makes of the current
    /// ones are the only ones, and returns its number. No head moves meanwhile, so users wait for it.
    ///
    /// It is refused unless the epoch is still the one that it `replaces`.
    pub fn replace_heads<E: From<Error>>(
        &mut self,
        (replaces, last): (Option<u64>, u64),
        replace: impl FnOnce(Vec<(Account, Head)>) -> Result<Vec<(Account, Head)>, E>,
    ) -> Result<u64, E> {
        let freeze = OwnerCommand::Freeze { epoch: epoch_after(last.max(replaces.unwrap_or(0))) };
        let Outcome::Epoch(epoch) = self.own(freeze)? else { return Ok(unexpected()?) };
        let attempt = || {
            let current = if replaces.is_some() { self.heads()? } else { Vec::new() };
            for page in replace(current)?.chunks(PAGE) {
                self.own(OwnerCommand::StageHeads { epoch, heads: page.to_vec() })?;
            }
            self.own(OwnerCommand::BeginEpoch { epoch, replaces })?;
            Ok(epoch)
        };
        attempt().inspect_err(|_| _ = self.own(OwnerCommand::Thaw { epoch }))
    }

    pub fn operate(&mut self, command: OperatorCommand) -> Result<Outcome, Error> {
        self.call(Command::Operator(command))
    }

    pub fn own(&mut self, command: OwnerCommand) -> Result<Outcome, Error> {
        self.call(Command::Owner(command))
    }

    fn call(&mut self, command: Command) -> Result<Outcome, Error> {
        let unreachable = |cause| Error::Unreachable { addresses: self.addresses.clone(), cause };
        Ok(ask(&mut self.replicas, &command).map_err(unreachable)??)
    }
}

pub(crate) fn ask<P: Protocol<Down = Result<T, Refusal>>, T>(
    replicas: &mut Replicas<P>,
    request: &P::Up,
) -> Result<P::Down, standby_channel::Error> {
    Ok(replicas.ask(request, PATIENCE, PATIENCE_WITH_FAILURES)?.reply)
}

pub(crate) fn replicas<P: Protocol>(
    addresses: Vec<String>,
    trust_dir: &Path,
    key: &Key,
) -> Result<Replicas<P>, Error> {
    let config = tls::to_authority(key, &Roots::of(Purpose::Authority, trust_dir)?);
    Ok(Replicas::new(addresses, tls::authority_name(), config, ANSWER_TIMEOUT))
}

/// The clock keeps epochs rising even when the authority has lost the last one.
fn epoch_after(last: u64) -> u64 {
    (crate::now().as_millis() as u64).max(last + 1)
}

fn unexpected<T>() -> Result<T, Error> {
    Err(Error::Invalid("the authority's answer does not fit the question".into()))
}
