//! One exchange: a parcel from a user's instance, and the service's answer.
//!
//! Both are JSON, filled up with spaces. So their lengths tell the host roughly how many messages
//! they hold, and nothing of what is in those.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use standby_proto::Digest;

pub(super) const PATH: &str = "/v1/standby/bus";

pub(super) const MAX_MESSAGE_BYTES: usize = 4 << 10;
pub(super) const MAX_MESSAGES: usize = 32;
pub(super) const MAX_PUBLICATION_BYTES: usize = 64 << 10;
pub(super) const MAX_PUBLICATIONS: usize = 4;
/// A parcel has room for a multiple of this many, so one with a few looks like one with none.
const MESSAGES_IN_A_STEP: usize = 4;
/// For all but the messages: with every cursor, or the longest problem.
const ENVELOPE_BYTES: usize = 4 << 10;
const LABEL_BYTES: usize = 32;
const TOPIC_LABEL_BYTES: usize = 256;
pub(super) const MAX_PARCEL_BYTES: usize =
    ENVELOPE_BYTES + MAX_MESSAGES * (MAX_MESSAGE_BYTES + LABEL_BYTES);
pub(super) const MAX_ANSWER_BYTES: usize = answer_bytes(MAX_PUBLICATIONS);

/// The epoch and the version of the user's vault when they consented. A later consent has a higher one.
pub(super) type Stream = (u64, u64);

#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    /// Of the charter that the user consented to.
    pub(super) charter: Digest,
    pub(super) stream: Stream,
    /// With their numbers, which rise within a stream.
    pub(super) messages: Vec<(i64, Box<RawValue>)>,
    /// The service's epoch at the last answer, which is the one that the cursors count in.
    pub(super) epoch: Option<u64>,
    /// For each topic, the number of the last message that was heard.
    pub(super) cursors: BTreeMap<String, i64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) epoch: u64,
    /// Every message of the stream up to this number has taken effect.
    pub(super) applied: i64,
    /// Why the next has not.
    pub(super) problem: Option<String>,
    pub(super) publications: Vec<(String, i64, Box<RawValue>)>,
}

impl Parcel {
    pub(super) fn padded(&self) -> Vec<u8> {
        let places = self.messages.len().max(1).next_multiple_of(MESSAGES_IN_A_STEP);
        padded(self, ENVELOPE_BYTES + places * (MAX_MESSAGE_BYTES + LABEL_BYTES))
    }
}

impl Answer {
    pub(super) fn padded(&self) -> Vec<u8> {
        padded(self, answer_bytes(self.publications.len()))
    }
}

pub(super) const fn answer_bytes(publications: usize) -> usize {
    ENVELOPE_BYTES + publications * (MAX_PUBLICATION_BYTES + TOPIC_LABEL_BYTES)
}

fn padded(value: &impl Serialize, len: usize) -> Vec<u8> {
    let mut json = Vec::with_capacity(len);
    serde_json::to_writer(&mut json, value).expect("plain data");
    json.resize(len.max(json.len()), b' ');
    json
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bus::{MAX_NAME_BYTES, topics::MAX_TOPICS};

    fn text(bytes: usize) -> Box<RawValue> {
        RawValue::from_string(format!("\"{}\"", "x".repeat(bytes - 2))).unwrap()
    }

    #[test]
    fn the_largest_values_take_no_more_than_the_smallest() {
        let topic = |number: usize| format!("{number:\"<MAX_NAME_BYTES$}");
        let parcel = |messages, bytes, topics| Parcel {
            charter: Digest::of(b""),
            stream: (u64::MAX, u64::MAX),
            messages: vec![(i64::MAX, text(bytes)); messages],
            epoch: Some(u64::MAX),
            cursors: (0..topics).map(|number| (topic(number), i64::MAX)).collect(),
        };
        let largest = |messages| parcel(messages, MAX_MESSAGE_BYTES, MAX_TOPICS).padded().len();
        assert_eq!(largest(4), parcel(0, 2, 0).padded().len());
        assert_eq!([largest(32), parcel(29, 2, 0).padded().len()], [MAX_PARCEL_BYTES; 2]);

        let publications =
            vec![(topic(0), i64::MAX, text(MAX_PUBLICATION_BYTES)); MAX_PUBLICATIONS];
        let problem = Some(crate::clipped("\u{1}".repeat(10_000)));
        let answer = Answer { epoch: u64::MAX, applied: i64::MAX, problem, publications };
        assert_eq!(answer.padded().len(), MAX_ANSWER_BYTES);
    }
}
