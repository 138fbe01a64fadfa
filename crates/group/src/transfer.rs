//! A snapshot on its way to a member that is too far behind for the log.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use standby_proto::random_bytes;

use crate::{
    Records,
    records::Page,
    types::{Snapshot, SnapshotMeta, Vote},
};

const PART_BYTES: usize = 512 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Random for each attempt, so that parts of two are never put together.
    attempt: [u8; 16],
    /// How many pages came before these.
    offset: usize,
    pages: Vec<ByteBuf>,
    last: Option<Box<(Vote, SnapshotMeta)>>,
}

/// The parts that hold pages, each made when it is asked for, and the one that ends them.
pub(crate) fn parts(vote: Vote, snapshot: &Snapshot) -> (impl Iterator<Item = Part>, Part) {
    let (attempt, all, mut sent) = (random_bytes(), snapshot.snapshot.pages(), 0);
    let parts = std::iter::from_fn(move || {
        let (offset, mut bytes) = (sent, 0);
        let pages = Vec::from_iter(all[offset..].iter().map_while(|page| {
            let has_room = bytes < PART_BYTES;
            bytes += page.bytes().len();
            has_room.then(|| ByteBuf::from(page.bytes()))
        }));
        sent += pages.len();
        (!pages.is_empty()).then_some(Part { attempt, offset, pages, last: None })
    });
    let last = Some(Box::new((vote, snapshot.meta.clone())));
    (parts, Part { attempt, offset: all.len(), pages: Vec::new(), last })
}

#[derive(Default)]
pub(crate) struct Arrival {
    attempt: [u8; 16],
    records: Records,
}

pub(crate) enum Arrived {
    Some,
    Whole(Box<(Vote, Snapshot)>),
    OutOfOrder,
}

impl Arrival {
    /// Pages that `known` has too are kept once, so a member never needs room for two copies.
    pub(crate) fn take(&mut self, part: Part, known: &Records) -> Arrived {
        if part.offset == 0 {
            *self = Self { attempt: part.attempt, records: Records::default() };
        }
        if (part.attempt, part.offset) != (self.attempt, self.records.pages().len()) {
            return Arrived::OutOfOrder;
        }
        part.pages.iter().for_each(|page| self.records.push(Page::from(&page[..]), known));
        let Some((vote, meta)) = part.last.map(|last| *last) else { return Arrived::Some };
        Arrived::Whole(Box::new((vote, Snapshot { meta, snapshot: std::mem::take(self).records })))
    }
}
