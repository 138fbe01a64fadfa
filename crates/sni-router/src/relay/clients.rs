//! One thread's clients, found by slot, by deadline, or as the one to shed.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    time::Instant,
};

use slab::Slab;
use standby_routing_core::dispatch::Source;

use super::connection::Connection;

#[derive(Default)]
pub(super) struct Clients {
    slots: Slab<Client>,
    deadlines: BTreeSet<(Instant, usize)>,
    /// The slots whose turn ended with work left.
    again: Vec<usize>,
    /// For each source, how many of its clients have not named a user.
    unnamed: HashMap<Source, usize>,
    unnamed_total: usize,
    serial: u32,
}

struct Client {
    connection: Connection,
    serial: u32,
    /// Most clients are just being relayed, and have none.
    entries: Option<Box<Entries>>,
    /// It is in `again`.
    queued: bool,
}

/// Where else a client is listed.
#[derive(Default, Clone, Copy, PartialEq)]
struct Entries {
    deadline: Option<Instant>,
    /// Its source, until it names a user and becomes the dispatcher's concern.
    unnamed: Option<Source>,
}

impl Client {
    fn entries(&self) -> Entries {
        self.entries.as_deref().copied().unwrap_or_default()
    }

    fn set_entries(&mut self, new: Entries) {
        self.entries = (new != Entries::default()).then(|| Box::new(new));
    }
}

impl Clients {
    pub(super) fn add(&mut self, connection: Connection, source: Source) -> usize {
        *self.unnamed.entry(source).or_default() += 1;
        self.unnamed_total += 1;
        self.serial = self.serial.wrapping_add(1);
        let entries = Some(Box::new(Entries { deadline: None, unnamed: Some(source) }));
        self.slots.insert(Client { connection, serial: self.serial, entries, queued: false })
    }

    /// Returns whether the client had named a user.
    pub(super) fn remove(&mut self, slot: usize) -> bool {
        let was_named = self.slots[slot].entries().unnamed.is_none();
        self.stop_counting_as_unnamed(slot);
        if let Some(deadline) = self.slots.remove(slot).entries().deadline {
            self.deadlines.remove(&(deadline, slot));
        }
        was_named
    }

    pub(super) fn connection(&mut self, slot: usize) -> &mut Connection {
        &mut self.slots[slot].connection
    }

    /// Tells the slot's present occupant, if it has one, from its earlier ones.
    pub(super) fn serial(&self, slot: usize) -> Option<u32> {
        self.slots.get(slot).map(|client| client.serial)
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn stop_counting_as_unnamed(&mut self, slot: usize) {
        let Entries { deadline, unnamed: Some(source) } = self.slots[slot].entries() else {
            return;
        };
        self.slots[slot].set_entries(Entries { deadline, unnamed: None });
        self.unnamed_total -= 1;
        if let Some(count @ 2..) = self.unnamed.remove(&source) {
            self.unnamed.insert(source, count - 1);
        }
    }

    /// If `limit` clients are unnamed, the oldest of a source that has no fewer than the average or
    /// than the newcomer's. A flood thus displaces itself.
    pub(super) fn one_too_many(&self, limit: usize, newcomer: Source) -> Option<usize> {
        if self.unnamed_total < limit {
            return None;
        }
        let average = self.unnamed_total.div_ceil(self.unnamed.len());
        let many = average.max(self.unnamed.get(&newcomer).copied().unwrap_or(0));
        let has_many = |source| self.unnamed[&source] >= many;
        let mut oldest_first = self.deadlines.iter().map(|(_, slot)| *slot);
        oldest_first.find(|slot| self.slots[*slot].entries().unnamed.is_some_and(has_many))
    }

    /// Takes note of the connection's deadline, which may have changed.
    pub(super) fn reschedule(&mut self, slot: usize) {
        let client = &mut self.slots[slot];
        let (old, deadline) = (client.entries(), client.connection.deadline);
        if old.deadline != deadline {
            if let Some(old) = old.deadline {
                self.deadlines.remove(&(old, slot));
            }
            self.deadlines.extend(deadline.map(|new| (new, slot)));
            client.set_entries(Entries { deadline, ..old });
        }
    }

    pub(super) fn overdue(&self, now: Instant) -> Option<usize> {
        self.deadlines.first().filter(|(at, _)| *at <= now).map(|(_, slot)| *slot)
    }

    pub(super) fn put_in_line(&mut self, slot: usize) {
        if !mem::replace(&mut self.slots[slot].queued, true) {
            self.again.push(slot);
        }
    }

    /// Each occupied slot at most once.
    pub(super) fn take_line(&mut self) -> Vec<usize> {
        let mut line = mem::take(&mut self.again);
        line.retain(|slot| self.slots.get_mut(*slot).is_some_and(|it| mem::take(&mut it.queued)));
        line
    }

    /// When some client next needs attention, if no event comes first.
    pub(super) fn due(&self, now: Instant) -> Option<Instant> {
        if self.again.is_empty() { self.deadlines.first().map(|(at, _)| *at) } else { Some(now) }
    }
}
