//! Calling the authority as an operator or as the owner.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use standby_pki::{Key, Roots};
use standby_proto::{
    Der, UserName,
    operator::{
        Account, Command, Enrolment, LeaseSummary, OperatorCommand, OperatorProtocol, Outcome,
        OwnerCommand, PAGE, Revocation, SignedPolicy, Summary,
    },
    orders::{Change, Order, Record, Standing},
    people::{AuditEntry, User},
};

use crate::{Error, Replicas, replicas::LEISURELY_TIMEOUT};

/// A way to the authority, with one key.
pub trait Line: Send + Sync {
    fn call(&self, command: Command) -> Result<Outcome, Error>;
}

impl Line for Mutex<Replicas<OperatorProtocol>> {
    fn call(&self, command: Command) -> Result<Outcome, Error> {
        self.lock().unwrap_or_else(PoisonError::into_inner).insist(&command)
    }
}

pub struct Remote(Box<dyn Line>);

/// The contents of the one variant that may answer.
macro_rules! expect {
    ($variant:ident, $outcome:expr) => {
        match $outcome? {
            Outcome::$variant(contents) => Ok(contents),
            _ => Err(Error::Unexpected),
        }
    };
}

impl Remote {
    /// `key` is an operator's or the owner's.
    pub fn new(addresses: Vec<String>, roots: &Roots, key: &Key) -> Self {
        Self::over(Mutex::new(Replicas::new(addresses, roots, key, LEISURELY_TIMEOUT)))
    }

    pub fn over(line: impl Line + 'static) -> Self {
        Self(Box::new(line))
    }

    pub fn upload(&self, policy: SignedPolicy) -> Result<(), Error> {
        self.0.call(Command::UploadPolicy(policy)).map(drop)
    }

    pub fn summary(&self) -> Result<Summary, Error> {
        expect!(Summary, self.operate(OperatorCommand::Summary))
    }

    pub fn standing(&self) -> Result<Standing, Error> {
        expect!(Standing, self.operate(OperatorCommand::Standing))
    }

    pub fn leases(&self) -> Result<Vec<LeaseSummary>, Error> {
        let page = |after| expect!(Leases, self.operate(OperatorCommand::Leases { after }));
        Ok(all(page, |lease| lease.lease)?.into_values().collect())
    }

    pub fn records(&self) -> Result<BTreeMap<Account, Record>, Error> {
        let pages = all(|after| self.some_records(after), |(account, _)| account.clone())?;
        Ok(pages.into_values().collect())
    }

    pub fn some_records(&self, after: Option<Account>) -> Result<Vec<(Account, Record)>, Error> {
        expect!(Records, self.operate(OperatorCommand::Records { after }))
    }

    pub fn record(&self, account: &Account) -> Result<Option<Record>, Error> {
        let found = expect!(Records, self.operate(OperatorCommand::Record(account.clone())))?;
        Ok(found.first().map(|(_, record)| *record))
    }

    pub fn users(&self) -> Result<BTreeMap<UserName, User>, Error> {
        let page = |after| expect!(Users, self.operate(OperatorCommand::Users { after }));
        all(page, |user| user.name.clone())
    }

    /// Those of `names` that have been enrolled.
    pub fn find(&self, names: &[UserName]) -> Result<BTreeMap<UserName, User>, Error> {
        let mut found = Vec::new();
        for page in names.chunks(PAGE) {
            found.extend(expect!(Users, self.operate(OperatorCommand::Find(page.to_vec())))?);
        }
        Ok(found.into_iter().map(|user| (user.name.clone(), user)).collect())
    }

    pub fn introduce(&self, chains: &[Vec<Der>]) -> Result<(), Error> {
        let mut pages = chains.chunks(PAGE);
        pages.try_for_each(|page| self.operate(OperatorCommand::Introduce(page.to_vec())).map(drop))
    }

    /// Oldest first.
    pub fn audit(&self) -> Result<Vec<AuditEntry>, Error> {
        let page = |after| expect!(Audit, self.operate(OperatorCommand::Audit { after }));
        Ok(all(page, |entry| entry.number)?.into_values().collect())
    }

    pub fn unfinished(&self) -> Result<Vec<AuditEntry>, Error> {
        expect!(Audit, self.operate(OperatorCommand::Unfinished))
    }

    pub fn note(&self, order: &str, subject: String) -> Result<(), Error> {
        self.operate(OperatorCommand::Note { order: order.into(), subject }).map(drop)
    }

    /// Each `cert.pem` or why there is none, and `ca.pem`.
    pub fn enrol(
        &self,
        enrolments: &[Enrolment],
    ) -> Result<(Vec<Result<String, String>>, String), Error> {
        let mut enrolled = (Vec::new(), String::new());
        for page in enrolments.chunks(PAGE) {
            let Outcome::Enrolled { certs, ca } =
                self.operate(OperatorCommand::Enrol(page.to_vec()))?
            else {
                return Err(Error::Unexpected);
            };
            enrolled.0.extend(certs);
            enrolled.1 = ca;
        }
        Ok(enrolled)
    }

    /// Ends what was enrolled before now, or before `at`, and returns that moment. It takes a [`PAGE`].
    pub fn revoke(&self, page: &[Revocation], at: Option<Duration>) -> Result<Duration, Error> {
        expect!(Moment, self.operate(OperatorCommand::RevokeAt { revocations: page.to_vec(), at }))
    }

    /// See [`OwnerCommand::Begin`].
    pub fn begin(
        &self,
        (name, subject): (&str, String),
        undoes: Option<u64>,
        above: u64,
    ) -> Result<Order, Error> {
        expect!(Order, self.own(OwnerCommand::Begin { name: name.into(), subject, undoes, above }))
    }

    /// Applies `change` unless another order has changed the account since it was `seen`. Returns
    /// whether it did, and the record as it is then.
    pub fn change(
        &self,
        account: &Account,
        seen: Option<&Record>,
        change: Change,
    ) -> Result<(bool, Option<Record>), Error> {
        let (account, over) = (account.clone(), seen.map(|seen| seen.now.head.epoch));
        match self.own(OwnerCommand::Change { account, over, change })? {
            Outcome::Changed { is_applied, record } => Ok((is_applied, record.map(|it| *it))),
            _ => Err(Error::Unexpected),
        }
    }

    /// Returns how many there were.
    pub fn drop_old_heads(&self) -> Result<u64, Error> {
        let (mut dropped, mut page) = (0, Some(String::new()));
        while let Some(after) = page {
            let Outcome::Dropped { count, next } =
                self.own(OwnerCommand::DropOldHeads { after })?
            else {
                return Err(Error::Unexpected);
            };
            (dropped, page) = (dropped + count, next);
        }
        Ok(dropped)
    }

    pub fn operate(&self, command: OperatorCommand) -> Result<Outcome, Error> {
        self.0.call(Command::Operator(command))
    }

    pub fn own(&self, command: OwnerCommand) -> Result<Outcome, Error> {
        self.0.call(Command::Owner(command))
    }
}

/// Every entry of a listing. Each `page` follows the key of the last entry of the one before.
fn all<K: Ord, T>(
    page: impl Fn(Option<K>) -> Result<Vec<T>, Error>,
    key: impl Fn(&T) -> K,
) -> Result<BTreeMap<K, T>, Error> {
    let (mut entries, mut after) = (BTreeMap::new(), None);
    loop {
        let page = page(after)?;
        after = page.last().map(&key);
        if after.is_none() {
            return Ok(entries);
        }
        entries.extend(page.into_iter().map(|entry| (key(&entry), entry)));
    }
}
