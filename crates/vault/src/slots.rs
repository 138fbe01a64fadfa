//! Key slots: the database key, wrapped once for each key that may open it.

use std::{collections::BTreeMap, fmt};

use standby_proto::{Digest, Role, Secret, random_bytes};
use zeroize::Zeroizing;

use crate::{
    error::Error,
    keys::{Identity, TAG, put_text},
};

const MAX_SLOTS: usize = 64;

/// A key that opens the database in one role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    pub id: SlotId,
    pub name: String,
    pub role: Role,
}

/// What anyone who holds the blobs can tell of a slot.
#[derive(Debug, Clone)]
pub struct SlotLabel {
    pub id: SlotId,
    pub role: Role,
    pub secret_version: u32,
    pub(crate) secret_mark: Mark,
}

impl SlotLabel {
    /// Whether it needs the application's secret that has this SHA-256.
    pub fn needs(&self, secret: &Digest) -> bool {
        self.secret_mark == mark(secret)
    }
}

/// Tells secrets apart where versions cannot: every deployment has a version 1.
type Mark = [u8; 8];

fn mark(secret: &Digest) -> Mark {
    *secret.0.first_chunk().expect("a digest is longer")
}

/// Random, so that a revoked slot's id never comes back with its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SlotId(pub(crate) [u8; 16]);

impl fmt::Debug for SlotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SlotId({:032x})", u128::from_be_bytes(self.0))
    }
}

/// The part of a slot that is stored in the clear.
#[derive(Clone)]
pub(crate) struct Lock {
    pub(crate) id: SlotId,
    pub(crate) role: Role,
    pub(crate) secret_version: u32,
    pub(crate) secret_mark: Mark,
    pub(crate) salt: [u8; 32],
    pub(crate) wrapped: [u8; 32 + TAG],
}

impl Lock {
    /// The fields that the wrapping key is bound to, as they are stored.
    pub(crate) fn label(&self) -> Vec<u8> {
        let mut label = self.id.0.to_vec();
        put_text(&mut label, self.role.as_str());
        label.extend(self.secret_version.to_be_bytes());
        label.extend(self.secret_mark);
        label
    }
}

#[derive(Clone)]
pub(crate) struct NamedLock {
    pub(crate) name: String,
    pub(crate) lock: Lock,
}

/// Makes and opens the locks of one database.
pub(crate) struct Locksmith {
    pub(crate) identity: Identity,
    pub(crate) roles: Vec<Role>,
    pub(crate) secrets: BTreeMap<u32, Secret>,
}

impl Locksmith {
    /// The slot of `role` that `key` opens, and the database key.
    pub(crate) fn unlock<'a>(
        &self,
        locks: impl IntoIterator<Item = &'a Lock>,
        role: &Role,
        key: &Secret,
    ) -> Result<(SlotId, Secret), Error> {
        let locks: Vec<_> = locks.into_iter().filter(|lock| lock.role == *role).collect();
        if let Some(found) = locks.iter().find_map(|lock| Some((lock.id, self.open(lock, key)?))) {
            return Ok(found);
        }
        // A right key must not be called wrong when the fault is the policy's.
        let shut = Vec::from_iter(locks.iter().filter(|lock| self.secret_of(lock).is_none()));
        let Some(version) = shut.iter().map(|lock| lock.secret_version).max() else {
            return Err(Error::WrongKey);
        };
        let needs = format!("needs version {version} of the application's secret");
        if version > self.current()?.0 {
            return Err(Error::Newer(format!(
                "the key {needs}, which is newer than this instance's"
            )));
        }
        let lacks = match self.secrets.contains_key(&version) {
            true => format!("{needs}, for which the policy has another value"),
            false => format!("{needs}, which the policy no longer has"),
        };
        match shut.len() == locks.len() {
            true => refuse(format!("the key {lacks}")),
            false => Err(Error::WrongKeyOrSecret(lacks)),
        }
    }

    /// Adds a slot unless the same is there, and returns its id.
    pub(crate) fn add(
        &self,
        slots: &mut Vec<NamedLock>,
        name: &str,
        (role, key): (&Role, &Secret),
        database_key: &Secret,
    ) -> Result<SlotId, Error> {
        if !self.roles.contains(role) {
            let roles = Vec::from_iter(self.roles.iter().map(Role::as_str)).join(" and ");
            return refuse(format!("the application has no role {role}, but only {roles}"));
        }
        self.add_in_any_role(slots, name, (role, key), database_key)
    }

    pub(crate) fn add_in_any_role(
        &self,
        slots: &mut Vec<NamedLock>,
        name: &str,
        (role, key): (&Role, &Secret),
        database_key: &Secret,
    ) -> Result<SlotId, Error> {
        standby_proto::api::check_key_name(name).or_else(refuse)?;
        let same_key =
            |slot: &&NamedLock| slot.lock.role == *role && self.open(&slot.lock, key).is_some();
        match slots.iter().find(same_key) {
            Some(slot) if slot.name == name => return Ok(slot.lock.id),
            // Revoking one of the two would leave the key working.
            Some(slot) => return refuse(format!("this key is already there, as {:?}", slot.name)),
            None => {}
        }
        if slots.iter().any(|slot| slot.name == name) {
            return refuse(format!("another key is named {name:?}"));
        }
        if slots.len() >= MAX_SLOTS {
            return refuse(format!("a database has at most {MAX_SLOTS} keys: revoke one first"));
        }
        let id = SlotId(random_bytes());
        slots.push(NamedLock { name: name.into(), lock: self.wrap(id, role, key, database_key)? });
        Ok(id)
    }

    /// Puts a slot for `key` in the place of `old`, and returns its id.
    pub(crate) fn rotate(
        &self,
        slots: &mut Vec<NamedLock>,
        (old, key): (SlotId, &Secret),
        database_key: &Secret,
    ) -> Result<SlotId, Error> {
        let Some(place) = slots.iter().position(|slot| slot.lock.id == old) else {
            return refuse("the key to be rotated has been revoked");
        };
        if self.open(&slots[place].lock, key).is_some() {
            return Ok(old);
        }
        let NamedLock { name, lock } = slots.remove(place);
        let new = self.add(slots, &name, (&lock.role, key), database_key)?;
        slots[place..].rotate_right(1);
        Ok(new)
    }

    /// Wraps the slot that `key` has opened under the newest secret. False if it already is.
    pub(crate) fn renew(
        &self,
        slots: &mut [NamedLock],
        (id, key): (SlotId, &Secret),
        database_key: &Secret,
    ) -> Result<bool, Error> {
        let current = self.current()?.0;
        let mut locks = slots.iter_mut().map(|slot| &mut slot.lock);
        let Some(lock) = locks.find(|lock| lock.id == id && lock.secret_version < current) else {
            return Ok(false);
        };
        *lock = self.wrap(id, &lock.role, key, database_key)?;
        Ok(true)
    }

    fn wrap(
        &self,
        id: SlotId,
        role: &Role,
        key: &Secret,
        database_key: &Secret,
    ) -> Result<Lock, Error> {
        let (secret_version, secret) = self.current()?;
        let (role, secret_mark, salt) = (role.clone(), mark(&secret.digest()), random_bytes());
        let mut lock = Lock { id, role, secret_version, secret_mark, salt, wrapped: [0; _] };
        lock.wrapped[..32].copy_from_slice(database_key.expose());
        // The salt is fresh, so this key seals nothing else.
        self.identity.slot_cipher(&salt, secret, key, &lock.label()).seal(
            0,
            &[],
            &mut lock.wrapped,
        );
        Ok(lock)
    }

    fn open(&self, lock: &Lock, key: &Secret) -> Option<Secret> {
        let secret = self.secret_of(lock)?;
        let cipher = self.identity.slot_cipher(&lock.salt, secret, key, &lock.label());
        let mut wrapped = Zeroizing::new(lock.wrapped);
        <[u8; 32]>::try_from(cipher.open(0, &[], &mut *wrapped)?).ok().map(Secret::from)
    }

    fn secret_of(&self, lock: &Lock) -> Option<&Secret> {
        let secret = self.secrets.get(&lock.secret_version)?;
        (mark(&secret.digest()) == lock.secret_mark).then_some(secret)
    }

    fn current(&self) -> Result<(u32, &Secret), Error> {
        match self.secrets.last_key_value() {
            Some((version, secret)) => Ok((*version, secret)),
            None => refuse("the policy gives the application no secret"),
        }
    }
}

pub(crate) fn remove(slots: &mut Vec<NamedLock>, ids: &[SlotId]) -> Result<(), Error> {
    slots.retain(|slot| !ids.contains(&slot.lock.id));
    if slots.is_empty() {
        return refuse("the last key cannot be revoked: nothing would open the database");
    }
    Ok(())
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(Error::Refused(reason.into()))
}
