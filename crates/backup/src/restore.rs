//! Going back to a backup.

use std::collections::{BTreeMap, BTreeSet};

use standby_proto::{
    AppName, UserName,
    operator::Account,
    orders::{Install, Order, Record},
    storage::Contents,
};

use crate::{
    Archive, BackupId, Doubt, Error, Site, Which,
    install::{Fate, moved},
    manifest::{Entry, Manifest},
    origin,
    pause::{DEFAULT_TERM, Pause},
    shelf::{self, Shelf, Shelves},
    site::{Records, apps, check_app},
};

const NAME: &str = "store restore";
/// For how long an unfinished one is worth a warning.
const WEEK_SECONDS: u64 = 7 * 24 * 3600;

/// The accounts that an order is about.
#[derive(Debug, Clone, Default)]
pub struct Whom {
    /// None means everybody.
    pub users: BTreeSet<UserName>,
    /// Only their data of this application.
    pub app: Option<AppName>,
}

impl Whom {
    pub(crate) fn includes(&self, account: &Account) -> bool {
        self.is_everybody()
            || (self.users.contains(&account.user)
                && self.app.as_ref().is_none_or(|app| *app == account.app))
    }

    pub(crate) fn is_everybody(&self) -> bool {
        self.users.is_empty()
    }

    /// As the options that name them.
    pub(crate) fn options(&self) -> String {
        let users = self.users.iter().map(|user| format!(" --user {user}"));
        users.chain(self.app.iter().map(|app| format!(" --app {app}"))).collect()
    }

    fn subject(&self, backup: BackupId) -> String {
        format!("--backup {backup}{}", self.options())
    }

    /// The first user who has none of the `accounts`.
    pub(crate) fn lacking<'a>(
        &self,
        accounts: impl Iterator<Item = &'a Account>,
    ) -> Option<UserName> {
        let found = BTreeSet::from_iter(accounts.map(|account| &account.user));
        self.users.iter().find(|user| !found.contains(user)).cloned()
    }
}

/// A restore that has passed its checks.
pub struct Plan {
    pub backup: BackupId,
    /// How many databases it would put back, and how many blobs it has checked.
    pub databases: usize,
    pub blobs: usize,
    pub doubts: Vec<Doubt>,
    /// Accounts that the backup lacks, and whose latest commit the store lacks too.
    pub lost: Vec<Account>,
    whom: Whom,
    manifest: Manifest,
    shelves: Shelves,
    strangers: BTreeSet<Account>,
    store_is_lost: bool,
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Restored {
    pub epoch: u64,
    pub restored: usize,
    /// Those of them that an earlier, unfinished run had restored. They are left as they are.
    pub resumed: usize,
    /// Databases that the backup lacks, and that go on as the store has them.
    pub kept: usize,
    pub erased: usize,
    /// Accounts with a database neither in the backup nor in the store. They start again.
    pub empty: usize,
    pub doubts: Vec<Doubt>,
    /// Applications of which the backup holds no data, as is so for every program with plain files.
    pub absent: Vec<AppName>,
}

impl Site<'_> {
    /// Reads every blob that would be restored, and refuses what looks like a mistake. It changes
    /// nothing. `store_is_lost` accepts a store that lacks latest commits.
    pub fn plan_restore(
        self,
        (archive, which): (Archive, Which),
        whom: Whom,
        store_is_lost: bool,
    ) -> Result<Plan, Error> {
        let (is_marked, backup) = (self.identify()?, archive.choose(which)?);
        whom.app.iter().try_for_each(|app| check_app(self.remote, app))?;
        let (mut manifest, in_force) = (archive.load(backup)?, self.secret_ids()?);
        manifest.accounts.retain(|entry| whom.includes(&entry.account));
        let blobs = archive.check(&[backup], manifest.paths().collect())?;

        let _pause = Pause::start(self, DEFAULT_TERM)?;
        let (mut shelves, records) =
            (self.shelves_of(&whom, &manifest)?, self.records_of(&whom, &manifest)?);
        let mut doubts = self.check_secrets((archive, &manifest), &records, &in_force)?;
        doubts.extend(self.unfinished_beside(&whom.subject(backup))?);
        let is_erased = |entry: &Entry| {
            entry.head.contents == Contents::Erased
                || records
                    .get(&entry.account)
                    .is_some_and(|it| it.is_erased() || entry.is_before(it.erased))
        };
        let wanted = manifest
            .accounts
            .iter()
            .filter(|entry| entry.head.root().is_some() && !is_erased(entry));
        // The host could forge a gravestone, so one is no reason to withhold a user's data.
        let forgotten = self.runner.each(wanted.clone(), |entry| {
            let is_buried = entry.is_before(self.gravestone(&entry.account)?);
            Ok(is_buried.then(|| Doubt::Forgotten(entry.account.clone())))
        })?;
        doubts.extend(forgotten.into_iter().flatten());
        let wanted = BTreeSet::from_iter(wanted.map(|entry| &entry.account));
        if let Some(user) = whom.lacking(wanted.iter().copied()) {
            let erased = manifest
                .accounts
                .iter()
                .find(|entry| entry.account.user == user && is_erased(entry));
            return Err(erased.map_or(Error::NotInBackup(user), |entry| {
                Error::ErasedSince(entry.account.clone())
            }));
        }

        let saved = manifest.accounts.iter().map(|entry| (&entry.account, entry.head));
        let heads = saved.chain(records.iter().map(|(account, record)| (account, record.now.head)));
        let strangers =
            self.strangers(&shelves, &[&in_force[..], &manifest.secrets].concat(), heads)?;
        doubts.extend(origin::doubts(&strangers));
        shelves.retain(|account, _| !strangers.contains_key(account));
        let mut lost = self.unlisted(&records, &shelves)?;
        if !whom.is_everybody() {
            // Their damage is why they are named. Other users' commits show if the store is the right one.
            let (whole, lacking) = self.sample(|account| !whom.includes(account))?;
            lost.retain(|_| !is_marked && whole == 0);
            lost.extend(lacking.into_iter().filter(|_| whole == 0));
        }
        if let Some(account) = lost.first().filter(|_| !store_is_lost) {
            return Err(Error::StoreIsBehind {
                store: self.store.to_string(),
                account: account.clone(),
            });
        }
        lost.retain(|account| whom.includes(account) && !wanted.contains(account));
        Ok(Plan {
            backup,
            databases: wanted.len(),
            blobs,
            doubts,
            lost,
            whom,
            manifest,
            shelves,
            strangers: strangers.into_keys().collect(),
            store_is_lost,
        })
    }

    /// Puts each database of the plan back, in a new generation. What it replaces stays in the store.
    pub fn restore(self, archive: Archive, plan: Plan) -> Result<Restored, Error> {
        let Plan { backup, whom, manifest, shelves, strangers, store_is_lost, .. } = &plan;
        let above = manifest.accounts.iter().map(|entry| entry.head.epoch).max().unwrap_or(0);
        let order = self.begin((NAME, whom.subject(*backup)), None, (shelves, above))?;
        self.mark()?;
        // Again, since the heads may have been lost meanwhile, and no account must be passed over.
        let mut shelves = self.shelves_of(whom, manifest)?;
        shelves.retain(|account, _| !strangers.contains(account));
        let records = self.records_of(whom, manifest)?;
        let saved =
            BTreeMap::from_iter(manifest.accounts.iter().map(|entry| (&entry.account, entry)));
        let (accounts, none) = (
            BTreeSet::from_iter(saved.keys().copied().chain(records.keys()).chain(shelves.keys())),
            Shelf::default(),
        );
        let outcomes = self.runner.each(accounts, |&account| {
            let (record, shelf) =
                (records.get(account).copied(), shelves.get(account).unwrap_or(&none));
            let mut doubts = Vec::new();
            let fate = match saved.get(account) {
                Some(entry) if entry.head.root().is_some() => {
                    Some(self.restore_one(order, (archive, *backup), entry, record, shelf)?)
                }
                then => self
                    .without_backup(
                        order,
                        (account, record),
                        (then.copied(), shelf),
                        *store_is_lost,
                        &mut doubts,
                    )
                    .map(|()| None)?,
            };
            let contents = match fate {
                Some(Fate::Erased) | None => {
                    self.remote.record(account)?.map(|it| it.now.head.contents)
                }
                Some(_) => None,
            };
            if fate == Some(Fate::Erased) && contents != Some(Contents::Erased) {
                doubts.push(Doubt::Reopened(account.clone()));
            }
            Ok((account, fate, contents, doubts))
        })?;

        let mut report = Restored { epoch: order.epoch, ..Restored::default() };
        for (account, fate, contents, doubts) in outcomes {
            report.doubts.extend(doubts);
            report.resumed += usize::from(fate == Some(Fate::DoneBefore));
            *match (fate, contents) {
                (Some(Fate::Overtaken), _) => return Err(Error::Overtaken(account.clone())),
                (Some(Fate::Installed | Fate::DoneBefore), _) => &mut report.restored,
                (_, Some(Contents::Database(_))) => &mut report.kept,
                (_, Some(Contents::Erased)) => &mut report.erased,
                (_, Some(Contents::Empty) | None) => &mut report.empty,
            } += 1;
        }
        if whom.is_everybody() {
            report.absent = manifest.absent(apps(self.remote)?);
        }
        self.finish(order, whom.is_everybody())?;
        Ok(report)
    }

    fn restore_one(
        self,
        order: Order,
        (archive, backup): (Archive, BackupId),
        entry: &Entry,
        record: Option<Record>,
        shelf: &Shelf,
    ) -> Result<Fate, Error> {
        let mut install =
            Install { erased: entry.erased, ..moved(order, false, entry.head, entry.bytes) };
        if record.is_none() {
            install.found = self.latest(&entry.account, shelf)?.map(|latest| latest.placed());
        }
        let get = |blob, _: &_| match archive.blob_of(entry, blob)? {
            Some(bytes) => Ok(bytes),
            None => archive
                .check(&[backup], entry.paths().collect())
                .and(Err(Error::Overtaken(entry.account.clone()))),
        };
        let blobs = entry.blobs.keys().map(|blob| (*blob, ()));
        self.put_back(
            (&entry.account, record),
            install,
            |_| true,
            |home| self.fill(home, blobs, get),
        )
    }

    /// A new backup changes which is the latest, so the same command may no longer resume a restore.
    fn unfinished_beside(self, subject: &str) -> Result<Vec<Doubt>, Error> {
        let mut orders = self.remote.unfinished()?;
        let since = self.runner.now().as_secs().saturating_sub(WEEK_SECONDS);
        orders.retain(|it| it.order == NAME && it.subject != subject && it.time >= since);
        Ok(orders.into_iter().map(|it| Doubt::Unfinished(it.subject)).collect())
    }

    fn shelves_of(self, whom: &Whom, manifest: &Manifest) -> Result<Shelves, Error> {
        if whom.is_everybody() {
            return shelf::list(self.store, None);
        }
        let shelves = self
            .runner
            .each(&manifest.accounts, |entry| shelf::list(self.store, Some(&entry.account)))?;
        Ok(shelves.into_iter().flatten().collect())
    }

    fn records_of(self, whom: &Whom, manifest: &Manifest) -> Result<Records, Error> {
        if whom.is_everybody() {
            return Ok(self.remote.records()?);
        }
        let record = |entry: &Entry| {
            Ok(self.remote.record(&entry.account)?.map(|it| (entry.account.clone(), it)))
        };
        manifest.accounts.iter().map(record).filter_map(Result::transpose).collect()
    }

    /// The accounts whose latest root the store lacks. The listing is older than the heads.
    fn unlisted(self, records: &Records, shelves: &Shelves) -> Result<Vec<Account>, Error> {
        self.lacking_roots(records.iter().filter(|(account, Record { now, .. })| {
            let is_listed = |blob| {
                shelves
                    .get(account)
                    .is_some_and(|it| it.folder(now.generation).blobs.contains(&blob))
            };
            now.head.root().is_some_and(|root| !is_listed(root.blob))
        }))
    }
}
