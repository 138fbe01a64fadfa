//! The group's records, as the state of one request. Every call here may block.
//!
//! A quorum must confirm whatever a request has read, and once is enough. A careful view asks
//! before it reads. A hasty one reads first, and makes its commit conditional on all that it has
//! read, so that a login or a swap costs one round and not two. If it guessed wrong nothing has
//! happened, and the request is run again with care.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use standby_authority::{
    records::{HEADS, POLICY, USERS},
    state::{Change, Entry, Failure, State, Stored},
};
use standby_group::{Found, Group, Seat};
use standby_proto::authority::Refusal;

use crate::{member::Member, packing, terms::STAGE};

pub(crate) struct View<'a> {
    member: &'a Member,
    group: &'a Arc<Group>,
    trust: Mutex<Trust>,
    seats: OnceLock<Vec<Seat>>,
}

enum Trust {
    /// With the revision of each key that was read.
    Unconfirmed(BTreeMap<String, Option<u64>>),
    /// Reads must wait for this index. Commits expect this revision of the stage, so that none
    /// lands in a group that has been retired.
    Confirmed { index: u64, stage: Option<u64> },
    /// Something that was read is out of date.
    Wrong,
    /// A commit may have landed.
    InDoubt,
}

impl<'a> View<'a> {
    pub(crate) fn hasty(member: &'a Member) -> Result<Self, Refusal> {
        let trust = Mutex::new(Trust::Unconfirmed(BTreeMap::new()));
        Ok(Self { member, group: &member.entered()?.group, trust, seats: OnceLock::new() })
    }

    pub(crate) fn careful(member: &'a Member) -> Result<Self, Refusal> {
        let view = Self::hasty(member)?;
        view.stands()?;
        Ok(view)
    }

    /// False means that the request has changed nothing, and must be run again.
    pub(crate) fn stands(&self) -> Result<bool, Failure> {
        let trust = &mut *self.trust();
        if let Trust::Unconfirmed(seen) = trust {
            self.ask(|group| async move { group.confirm().await })?;
            *trust = self.group.read(|records| {
                match seen.iter().all(|(key, revision)| records.revision(key) == *revision) {
                    true => Trust::Confirmed { index: 0, stage: records.revision(STAGE) },
                    false => Trust::Wrong,
                }
            });
        }
        Ok(!matches!(trust, Trust::Wrong))
    }

    pub(crate) fn revision(&self, key: &str) -> Option<u64> {
        let revision = self.group.read(|records| records.revision(key));
        self.trust().saw(key, revision);
        revision
    }

    /// The members, as the request first saw them. It writes a policy only if no other has joined.
    pub(crate) fn seats(&self) -> &[Seat] {
        self.seats.get_or_init(|| self.group.standing().seats)
    }

    /// For values that are packed already.
    pub(crate) fn commit_packed(&self, mut change: standby_group::Change) -> Result<bool, Failure> {
        let trust = &mut *self.trust();
        let (was_hasty, stage) = match trust {
            Trust::Unconfirmed(seen) => {
                change.expect.extend(seen.clone());
                (true, change.expect.get(STAGE).copied().flatten())
            }
            Trust::Confirmed { stage, .. } => (false, *stage),
            Trust::Wrong | Trust::InDoubt => return Err(outdated()),
        };
        change.expect.insert(STAGE.into(), stage);
        let sets_stage = change.writes.contains_key(STAGE);
        *trust = Trust::InDoubt;
        let done = self.ask(|group| async move { group.commit(&change).await })?;
        if was_hasty && !done.is_applied {
            *trust = Trust::Wrong;
            return Err(outdated());
        }
        let stage = if sets_stage && done.is_applied { Some(done.index) } else { stage };
        *trust = Trust::Confirmed { index: done.index, stage };
        Ok(done.is_applied)
    }

    pub(crate) fn check_room(&self) -> Result<(), Failure> {
        let capacity = self.member.capacity_bytes();
        if self.group.read(|records| records.bytes()) < capacity {
            return Ok(());
        }
        Err(Failure::Unavailable(format!(
            "its records fill the {} MiB that a member has for them, so it takes no new account: \
             upgrade the members to a larger --enclave-size",
            capacity >> 20
        )))
    }

    /// Waits until this member's copy has the request's own commits.
    fn catch_up(&self) -> Result<MutexGuard<'_, Trust>, Failure> {
        let trust = self.trust();
        match *trust {
            Trust::Confirmed { index, .. } if !self.group.has_reached(index) => {
                self.ask(|group| async move { group.reach(index).await })?
            }
            Trust::Wrong | Trust::InDoubt => return Err(outdated()),
            _ => {}
        }
        Ok(trust)
    }

    /// On the runtime's thread, so that this one is woken once.
    fn ask<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<Group>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, standby_group::Error>> + Send + 'static,
    {
        let runtime = &self.member.runtime;
        let done = runtime.block_on(runtime.spawn(work(self.group.clone())));
        let done = done.unwrap_or(Err(standby_group::Error::NoQuorum));
        done.map_err(|error| Failure::Unavailable(error.to_string()))
            .inspect_err(|it| self.note(it))
    }

    fn trust(&self) -> MutexGuard<'_, Trust> {
        self.trust.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Trust {
    fn saw(&mut self, key: &str, revision: Option<u64>) {
        if let Self::Unconfirmed(seen) = self
            && *seen.entry(key.to_owned()).or_insert(revision) != revision
        {
            *self = Self::Wrong;
        }
    }
}

impl State for View<'_> {
    fn get(&self, keys: &[&str]) -> Result<Vec<Option<Stored>>, Failure> {
        let mut trust = self.catch_up()?;
        self.group.read(|records| {
            let get = |key: &&str| {
                let found = records.get(key);
                trust.saw(key, found.map(|it| it.revision));
                let unpack = |Found { value, revision }| {
                    Ok(Stored { value: packing::unpack(value)?, revision: revision as i64 })
                };
                found.map(unpack).transpose()
            };
            keys.iter().map(get).collect()
        })
    }

    fn scan(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, Failure> {
        // No revision says that nothing has been added.
        self.stands()?;
        drop(self.catch_up()?);
        let packed = self.group.read(|records| {
            let found = records.after(after).take_while(|(key, _)| key.starts_with(prefix));
            Vec::from_iter(found.take(limit).map(|(key, it)| (key, it.value.to_vec())))
        });
        packed.into_iter().map(|(key, value)| Ok((key, packing::unpack(&value)?))).collect()
    }

    fn commit(&self, Change { expect, writes, .. }: &Change) -> Result<bool, Failure> {
        let is_account = |key: &str| key.starts_with(HEADS) || key.starts_with(USERS);
        if expect
            .iter()
            .any(|(key, old)| old.is_none() && is_account(key) && writes.contains_key(key))
        {
            self.check_room()?;
        }
        let expect =
            expect.iter().map(|(key, revision)| (key.clone(), revision.map(|it| it as u64)));
        let pack = |(key, value): (&String, &Option<Vec<u8>>)| {
            (key.clone(), value.as_ref().map(|value| packing::pack(key, value).into()))
        };
        let among =
            writes.contains_key(POLICY).then(|| self.seats().iter().map(|it| it.id).collect());
        let writes = writes.iter().map(pack).collect();
        self.commit_packed(standby_group::Change { expect: expect.collect(), writes, among })
    }

    /// A quorum that confirms a read takes a write too, since no member has a disk to fill.
    fn probe(&self) -> Result<(), Failure> {
        self.stands().map(drop)
    }

    fn note(&self, failure: &Failure) {
        self.member.monitor.note(failure);
    }
}

fn outdated() -> Failure {
    Failure::Unavailable("this member's copy is out of date".into())
}
