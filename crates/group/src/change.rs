//! One conditional write.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, io,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{MemberId, Records, types::Roster};

#[derive(Default, Serialize, Deserialize)]
pub struct Change {
    /// The revision that each key must still have. `None` expects it to be absent.
    pub expect: BTreeMap<String, Option<u64>>,
    /// `None` deletes the key.
    pub writes: BTreeMap<String, Option<ByteBuf>>,
    /// If it was decided with these members in mind: there must be no other. Together with
    /// [`crate::Group::admit`], a rule about who may join can thus never pass a newcomer by.
    pub among: Option<BTreeSet<MemberId>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Committed {
    /// Otherwise an expectation had failed, and nothing was written.
    pub is_applied: bool,
    /// Its place in the log, which is the new revision of each key that it wrote.
    pub index: u64,
}

/// A [`Change`] as the log holds it. It prints only its size, since it may hold secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proposal(Bytes);

impl Proposal {
    pub(crate) fn of(change: &Change) -> Self {
        let bytes = postcard::to_stdvec(change).expect("a change is plain data");
        Self(bytes.into_boxed_slice().into())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns whether its expectations held.
    pub(crate) fn apply(
        &self,
        records: &mut Records,
        roster: &Roster,
        index: u64,
    ) -> io::Result<bool> {
        let Change { expect, writes, among } =
            postcard::from_bytes(&self.0).map_err(io::Error::other)?;
        let holds = expect.iter().all(|(key, revision)| records.revision(key) == *revision)
            && among.is_none_or(|known| roster.nodes().all(|(id, _)| known.contains(id)));
        if holds {
            records.write(&writes, index);
        }
        Ok(holds)
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a change of {} bytes", self.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
