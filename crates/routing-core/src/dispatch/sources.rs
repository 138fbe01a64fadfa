//! What each source has that is not yet authenticated, in the orders that fairness asks about.

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use super::ids::{ConnectionId, Source};

/// How an unauthenticated connection counts against its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stake {
    Seeking,
    Claiming,
    Pausing,
    Holding,
}

/// A connection, behind its time of arrival.
pub(super) type Ticket = (Instant, ConnectionId);

#[derive(Default)]
struct Share {
    seeking: BTreeSet<Ticket>,
    holding: BTreeSet<Ticket>,
    claiming: u32,
    load: u32,
    /// Its place in the round among sources that hold equally many.
    turn: u64,
}

impl Share {
    fn held(&self) -> u32 {
        self.holding.len() as u32 + self.claiming
    }
}

#[derive(Default)]
pub(super) struct Sources {
    shares: HashMap<Source, Share>,
    seekers_by_held: BTreeSet<(u32, u64, Source)>,
    seekers_by_load: BTreeSet<(u32, u64, Source)>,
    holders_by_load: BTreeSet<(u32, Source)>,
    turns: u64,
}

impl Sources {
    pub(super) fn restake(
        &mut self,
        source: Source,
        ticket: Ticket,
        old: Option<Stake>,
        new: Option<Stake>,
    ) {
        if old == new {
            return;
        }
        let mut share = self.shares.remove(&source).unwrap_or_default();
        self.seekers_by_held.remove(&(share.held(), share.turn, source));
        self.seekers_by_load.remove(&(share.load, share.turn, source));
        self.holders_by_load.remove(&(share.load, source));

        // A claim that loses a race with another router does not cost the source its turn.
        if share.load == 0 || new == Some(Stake::Holding) {
            self.turns += 1;
            share.turn = self.turns;
        }
        match old {
            Some(Stake::Seeking) => _ = share.seeking.remove(&ticket),
            Some(Stake::Holding) => _ = share.holding.remove(&ticket),
            Some(Stake::Claiming) => share.claiming -= 1,
            Some(Stake::Pausing) | None => {}
        }
        match new {
            Some(Stake::Seeking) => _ = share.seeking.insert(ticket),
            Some(Stake::Holding) => _ = share.holding.insert(ticket),
            Some(Stake::Claiming) => share.claiming += 1,
            Some(Stake::Pausing) | None => {}
        }
        share.load = share.load + u32::from(new.is_some()) - u32::from(old.is_some());

        if !share.seeking.is_empty() {
            self.seekers_by_held.insert((share.held(), share.turn, source));
            self.seekers_by_load.insert((share.load, share.turn, source));
        }
        if !share.holding.is_empty() {
            self.holders_by_load.insert((share.load, source));
        }
        if share.load > 0 {
            self.shares.insert(source, share);
        }
    }

    /// The source's unauthenticated connections.
    pub(super) fn load(&self, source: Source) -> u32 {
        self.shares.get(&source).map_or(0, |share| share.load)
    }

    /// Those of them that have a reservation or are claiming one.
    pub(super) fn held(&self, source: Source) -> u32 {
        self.shares.get(&source).map_or(0, Share::held)
    }

    /// The oldest seeker of the source that holds the fewest reservations.
    pub(super) fn next_to_serve(&self) -> Option<ConnectionId> {
        self.oldest_seeker(self.seekers_by_held.first()?.2)
    }

    /// The oldest seeker of the source with the least load.
    pub(super) fn lightest_seeker(&self) -> Option<ConnectionId> {
        self.oldest_seeker(self.seekers_by_load.first()?.2)
    }

    /// The oldest seeker of the source with the most load, if that is more than `load`.
    pub(super) fn seeker_heavier_than(&self, load: u32) -> Option<ConnectionId> {
        self.oldest_seeker(self.seekers_by_load.last().filter(|(most, ..)| *most > load)?.2)
    }

    /// The holders of sources with more load than `load`: heaviest source first, then oldest first.
    pub(super) fn holders_heavier_than(&self, load: u32) -> impl Iterator<Item = ConnectionId> {
        let sources = self.holders_by_load.iter().rev().take_while(move |(its, _)| *its > load);
        sources.flat_map(|(_, source)| &self.shares[source].holding).map(|(_, id)| *id)
    }

    fn oldest_seeker(&self, source: Source) -> Option<ConnectionId> {
        self.shares[&source].seeking.first().map(|(_, id)| *id)
    }
}
