//! The vault as its user sees it.

use std::{collections::BTreeMap, fmt};

use rusqlite::Connection;
use standby_proto::{
    AppName, Role, Secret, UserName,
    authority::Terms,
    storage::{Contents, Head, Receipt},
};

use crate::{
    backend::{Blobs, Heads},
    blob::Page,
    database::Database,
    download::Snapshot,
    error::Error,
    guests,
    history::{self, Lineage, Run},
    keys::{BlobKeys, Identity},
    ledger::Ledger,
    pages::SharedPages,
    quota::Usage,
    reader::Reader,
    replies::{self, Once},
    root::{Preface, SealedRoot},
    slots::{self, Locksmith, NamedLock, Slot, SlotId},
    sql::Sql,
    transaction::Transaction,
    tree::Tree,
};

/// One user's open database.
pub struct Vault {
    database: Database,
    locksmith: Locksmith,
    database_key: Secret,
}

/// Whose database to open, and where it is kept.
pub struct Setup {
    pub app: AppName,
    pub user: UserName,
    /// A new database gets a slot for each, named after it.
    pub roles: Vec<Role>,
    /// The application's secrets by version. The highest is the current one.
    pub secrets: BTreeMap<u32, Secret>,
    pub terms: Terms,
    /// Scripts of SQL. Those that the database has not had are applied at opening, in one commit.
    pub migrations: &'static [&'static str],
    pub blobs: Box<dyn Blobs>,
    pub heads: Box<dyn Heads>,
}

/// A successful login.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    /// The slot that the key opened.
    pub slot: SlotId,
    /// Names the latest commit.
    pub receipt: Receipt,
    /// The database lacks the commit of the receipt shown, because the owner has restored a backup
    /// or reopened the erased account.
    pub restored: bool,
}

impl Vault {
    /// Opens the database at `head`, which the authority has just returned, or creates it if the
    /// head is empty. `receipt` is the last one that the client was given.
    pub fn open(
        setup: Setup,
        head: Head,
        role: &Role,
        key: &Secret,
        receipt: Option<Receipt>,
    ) -> Result<(Self, Entry), Error> {
        let Setup { app, user, roles, secrets, terms, migrations, blobs, heads } = setup;
        let locksmith = Locksmith { identity: Identity::new(&app, &user), roles, secrets };
        let ledger = Ledger::new(heads, head);
        ledger.check()?;
        let (mut vault, slot) = match head.contents {
            Contents::Empty => Self::blank(locksmith, (ledger, terms), blobs, (role, key))?,
            _ => Self::load(locksmith, (ledger, terms), blobs, (role, key))?,
        };
        let restored = vault.lacks(receipt)?;
        vault.migrate(migrations)?;
        let entry = vault.renew(slot, key, restored)?;
        Ok((vault, entry))
    }

    /// A further login to an open vault. The authority has just returned `head` and `secrets`.
    pub fn enter(
        &mut self,
        head: Head,
        secrets: BTreeMap<u32, Secret>,
        role: &Role,
        key: &Secret,
        receipt: Option<Receipt>,
    ) -> Result<Entry, Error> {
        self.database.ledger.compare(head)?;
        self.locksmith.secrets = secrets;
        let slot = self.slot_of(role, key)?;
        let restored = self.lacks(receipt)?;
        self.renew(slot, key, restored)
    }

    pub fn set_terms(&mut self, terms: Terms) {
        self.database.terms = terms;
    }

    /// Asks the authority whether this is still the latest commit.
    pub fn confirm(&mut self) -> Result<(), Error> {
        self.database.ledger.confirm()
    }

    /// Confirms the head, then runs `f` on a connection that cannot write.
    ///
    /// If storage fails under `f`, the result is that failure, whatever `f` returns.
    pub fn read<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        self.database.ledger.confirm()?;
        self.peek(f)
    }

    /// Like [`read`](Self::read), with no confirmation. So nobody may be shown what it finds.
    pub fn peek<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        self.database.ledger.check()?;
        self.database.read(|sql| sql.confined(f))
    }

    /// Names the latest commit.
    pub fn receipt(&self) -> Receipt {
        self.database.receipt()
    }

    /// Runs `f` as one transaction, and commits it with one swap. If `f` fails or panics, or storage
    /// fails under it, nothing is committed.
    ///
    /// `f` can use savepoints. It cannot begin or end a transaction, attach, vacuum, change a pragma
    /// (but for turning on `defer_foreign_keys`, `application_id`, and `user_version` if there are
    /// no migrations) or touch a table whose name starts with `_standby`, unless with `_standby_app_`.
    /// Temporary tables and settings of the connection last only until some call fails.
    pub fn write<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<(T, Receipt), E> {
        let (preface, quota) = (self.database.preface.clone(), self.database.quota());
        self.database.write(preface, |sql| quota.hold(sql.unconfined(), || sql.confined(f)))
    }

    /// Like [`write`](Self::write), for a small change that even a user who is over quota may make.
    pub fn write_past_quota<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<(T, Receipt), E> {
        self.database.write(self.database.preface.clone(), |sql| sql.confined(f))
    }

    /// Like [`write`](Self::write), and keeps the reply that `f` returns, in the same commit. If
    /// `once` has been committed before, this returns that reply and does not run `f`.
    pub fn write_once<E: From<Error>>(
        &mut self,
        once: Once,
        f: impl FnOnce(&Connection) -> Result<Vec<u8>, E>,
    ) -> Result<(Vec<u8>, Receipt), E> {
        if let Some(kept) = self.kept_reply(once)? {
            return Ok(kept);
        }
        let (preface, quota) = (self.database.preface.clone(), self.database.quota());
        self.database.write(preface, |sql| {
            let reply = quota.hold(sql.unconfined(), || sql.confined(f))?;
            replies::record(sql.unconfined(), once, &reply, quota.bytes()).map_err(Error::from)?;
            Ok(reply)
        })
    }

    /// The reply of a write that was committed as `once`. Only a write may follow on `None`, since
    /// that has not confirmed the head.
    pub fn kept_reply(&mut self, once: Once) -> Result<Option<(Vec<u8>, Receipt)>, Error> {
        self.database.ledger.check()?;
        let kept = self.database.read(|sql| replies::look_up(sql.unconfined(), once));
        if !matches!(kept, Ok(None)) {
            self.database.ledger.confirm()?;
        }
        Ok(kept?.map(|reply| (reply, self.database.receipt())))
    }

    /// Gives free pages back to the store, in one commit. `around` is given the connection, on which
    /// it may set limits, and calls the function that does the work.
    pub fn vacuum<E: From<Error>>(
        &mut self,
        around: impl FnOnce(&Connection, &dyn Fn() -> rusqlite::Result<()>) -> Result<(), E>,
    ) -> Result<Receipt, E> {
        self.database.vacuum(around)
    }

    /// Opens a transaction, under the rules of [`write`](Self::write). One that `is_seen` before
    /// its commit confirms the head first.
    pub fn begin(&mut self, is_seen: bool) -> Result<Transaction, Error> {
        if is_seen {
            self.database.ledger.confirm()?;
        }
        self.database.begin()
    }

    /// Runs `f` in it, and says whether it is still open. After an error it is not.
    pub fn within<T>(
        &mut self,
        transaction: &Transaction,
        f: impl FnOnce(&Connection) -> T,
    ) -> Result<(T, bool), Error> {
        self.database.within(transaction, |sql| sql.confined(f))
    }

    /// Has its commit keep a reply, as [`write_once`](Self::write_once) does.
    pub fn keep_reply(
        &mut self,
        transaction: &Transaction,
        once: Once,
        reply: &[u8],
    ) -> Result<(), Error> {
        let quota = self.database.quota().bytes();
        let record = |sql: &Sql| replies::record(sql.unconfined(), once, reply, quota);
        Ok(self.database.within(transaction, record)?.0?)
    }

    /// `None` if a deferred foreign key has no parent. As in SQLite, it then stays open.
    pub fn commit(&mut self, transaction: &Transaction) -> Result<Option<Receipt>, Error> {
        self.database.commit_open(transaction)
    }

    /// Replaces the whole database with a plain SQLite file, in one commit. The keys stay. `next`
    /// fills in the file's next page, or returns false at its end.
    ///
    /// The file must have the tables of some version of `migrations`, and is given the rest.
    pub fn replace<E: From<Error>>(
        &mut self,
        migrations: &[&str],
        next: impl FnMut(&mut Page) -> Result<bool, E>,
    ) -> Result<Receipt, E> {
        self.database.replace(migrations, next)
    }

    pub fn usage(&mut self) -> Result<Usage, Error> {
        self.database.ledger.confirm()?;
        let quota = self.database.quota();
        self.database.read(|sql| quota.usage(sql.unconfined()))
    }

    /// The keys that open the database.
    pub fn slots(&mut self) -> Result<Vec<Slot>, Error> {
        self.database.ledger.confirm()?;
        let slots = self.database.preface.slots.iter().cloned();
        Ok(slots
            .map(|NamedLock { name, lock }| Slot { id: lock.id, name, role: lock.role })
            .collect())
    }

    /// Lets `key` open the database as `role`. Repeating it changes nothing. It refuses a name that
    /// another key has, a key that the role has under another name, and a 65th slot.
    pub fn add_slot(
        &mut self,
        name: &str,
        role: &Role,
        key: &Secret,
    ) -> Result<(SlotId, Receipt), Error> {
        self.change_slots(|vault, slots| {
            vault.locksmith.add(slots, name, (role, key), &vault.database_key)
        })
    }

    /// Like [`add_slot`](Self::add_slot), in a role that need not be the application's, and keeps the
    /// guest's `terms` in the same commit.
    pub fn add_guest(
        &mut self,
        name: &str,
        guest: (&Role, &Secret),
        terms: &str,
    ) -> Result<Receipt, Error> {
        let mut preface = self.database.preface.clone();
        let slot =
            self.locksmith.add_in_any_role(&mut preface.slots, name, guest, &self.database_key)?;
        let kept = Vec::from_iter(preface.slots.iter().map(|slot| slot.lock.id));
        let record =
            |sql: &Sql| Ok::<_, Error>(guests::record(sql.unconfined(), (slot, terms), &kept)?);
        Ok(self.database.write(preface, record)?.1)
    }

    /// None after an upload. The caller confirms the head.
    pub fn guest_terms(&mut self, slot: SlotId) -> Result<Option<String>, Error> {
        self.database.ledger.check()?;
        self.database.read(|sql| Ok(guests::look_up(sql.unconfined(), slot)?))
    }

    /// Revokes those of `slots` that exist, unless no slot of any role would be left.
    pub fn remove_slots(&mut self, slots: &[SlotId]) -> Result<Receipt, Error> {
        Ok(self.change_slots(|_, all| slots::remove(all, slots))?.1)
    }

    /// Revokes `old` and gives its name and role to a new slot for `key`, in one commit. If `key`
    /// is the one that `old` has, nothing changes.
    pub fn rotate(&mut self, old: SlotId, key: &Secret) -> Result<(SlotId, Receipt), Error> {
        self.change_slots(|vault, slots| {
            vault.locksmith.rotate(slots, (old, key), &vault.database_key)
        })
    }

    /// The latest commit, for [`read_snapshot`](Self::read_snapshot). Later ones do not change it.
    pub fn snapshot(&mut self) -> Result<Snapshot, Error> {
        self.database.snapshot()
    }

    /// The next piece of the snapshot as a plain SQLite file: whole pages, of up to `most` bytes
    /// together. At its end the piece is empty.
    pub fn read_snapshot(
        &mut self,
        snapshot: &mut Snapshot,
        most: usize,
    ) -> Result<Vec<u8>, Error> {
        self.database.ledger.check()?;
        self.database.guarded(|_| snapshot.read(most))
    }

    /// Commits a tombstone, then deletes every blob unless a backup has paused deletion. If the
    /// store fails, the account is erased all the same, and another call repeats the deletion.
    pub fn erase(&mut self) -> Result<(), Error> {
        self.database.erase()
    }

    /// Deletes stray blobs, if this opening has committed. Dropping a vault instead loses nothing.
    pub fn close(mut self) {
        self.database.roll_back();
        if self.database.ledger.check().is_ok() {
            self.database.sweep();
        }
    }

    /// A database that its first commit will create.
    fn blank(
        locksmith: Locksmith,
        (mut ledger, terms): (Ledger, Terms),
        mut blobs: Box<dyn Blobs>,
        (role, key): (&Role, &Secret),
    ) -> Result<(Self, SlotId), Error> {
        ledger.check_unused(&mut *blobs)?;
        let database_key = Secret::random();
        let mut slots = Vec::new();
        for role in &locksmith.roles {
            locksmith.add(&mut slots, role.as_str(), (role, key), &database_key)?;
        }
        let preface = Preface { slots, migrations: 0, run: Run { id: 0, first_version: 0 } };
        let reader = Reader::new(blobs, BlobKeys::new(&database_key, locksmith.identity.clone()));
        let database =
            Database::new(SharedPages::new(reader, Tree::default()), ledger, preface, terms);
        let vault = Self { database, locksmith, database_key };
        let slot = vault.slot_of(role, key)?;
        Ok((vault, slot))
    }

    fn load(
        locksmith: Locksmith,
        (mut ledger, terms): (Ledger, Terms),
        mut blobs: Box<dyn Blobs>,
        (role, key): (&Role, &Secret),
    ) -> Result<(Self, SlotId), Error> {
        let at = ledger.root().ok_or(Error::Erased)?;
        if at.blob.version > ledger.head().version {
            return Err(Error::corrupt(at.blob, "is newer than the head that names it"));
        }
        let root = SealedRoot::fetch(&mut *blobs, at)
            .map_err(|error| ledger.diagnose(&mut *blobs, error))?;
        let (slot, database_key) = locksmith.unlock(&root.clear.locks, role, key)?;
        let mut reader =
            Reader::new(blobs, BlobKeys::new(&database_key, locksmith.identity.clone()));
        let (preface, tree) = root.open(&reader.keys.cipher(at.blob))?;
        reader.keep_span(root.tail)?;
        let database = Database::new(SharedPages::new(reader, tree), ledger, preface, terms);
        Ok((Self { database, locksmith, database_key }, slot))
    }

    fn slot_of(&self, role: &Role, key: &Secret) -> Result<SlotId, Error> {
        let locks = self.database.preface.slots.iter().map(|slot| &slot.lock);
        Ok(self.locksmith.unlock(locks, role, key)?.0)
    }

    /// Whether the owner's order has lost the commit of a login's receipt. Any other loss is an error.
    fn lacks(&mut self, receipt: Option<Receipt>) -> Result<bool, Error> {
        let Some(receipt) = receipt else { return Ok(false) };
        let head = self.database.ledger.head();
        let lineage = match head.contents {
            Contents::Empty if receipt.version <= head.version => Lineage::BeforeCreation,
            Contents::Empty => Lineage::Unknown,
            _ => self.database.lineage(receipt)?,
        };
        history::judge(receipt, lineage, head.epoch)
    }

    fn migrate(&mut self, migrations: &[&str]) -> Result<(), Error> {
        let (had, known) = (self.database.preface.migrations, migrations.len() as u32);
        let Some(pending) = migrations.get(had as usize..) else {
            return Err(Error::Newer(format!(
                "the database has had {had} migrations, and this program knows only {known}: upgrade it"
            )));
        };
        if pending.is_empty() && self.database.ledger.root().is_some() {
            return Ok(());
        }
        let preface = Preface { migrations: known, ..self.database.preface.clone() };
        self.database.write(preface, |sql| sql.migrate(pending, known)).map(drop)
    }

    /// Ends a login by wrapping its slot under the newest secret, which takes the key.
    fn renew(&mut self, slot: SlotId, key: &Secret, restored: bool) -> Result<Entry, Error> {
        let mut preface = self.database.preface.clone();
        if !self.database.is_busy()
            && self.locksmith.renew(&mut preface.slots, (slot, key), &self.database_key)?
        {
            match self.database.write(preface, |_| Ok(())) {
                // A full store must not keep a user from reading. The next login tries again.
                Ok(_) | Err(Error::Unavailable(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Entry { slot, receipt: self.database.receipt(), restored })
    }

    /// Commits `change` if it has added, removed or replaced a slot.
    fn change_slots<T>(
        &mut self,
        change: impl FnOnce(&Self, &mut Vec<NamedLock>) -> Result<T, Error>,
    ) -> Result<(T, Receipt), Error> {
        self.database.ledger.confirm()?;
        let mut preface = self.database.preface.clone();
        let value = change(self, &mut preface.slots)?;
        let id = |slot: &NamedLock| slot.lock.id;
        if preface.slots.iter().map(id).eq(self.database.preface.slots.iter().map(id)) {
            return Ok((value, self.database.receipt()));
        }
        self.database.write(preface, |_| Ok(value))
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vault").field("head", &self.database.ledger.head()).finish_non_exhaustive()
    }
}
