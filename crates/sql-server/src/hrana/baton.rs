//! Streams between their requests.
//!
//! A baton holds its stream's settings itself, so a stream outlasts any pause, and its instance too.
//! The instance keeps only what cannot travel: an open transaction, and stored SQL.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{ApiError, ErrorCode};

use super::stream::{Habits, State, Stream};
use crate::writers::Turn;

/// A transaction that sends nothing for this long is rolled back.
pub(super) const MAX_IDLE: Duration = Duration::from_secs(10);
/// Beside the one with a transaction. One more takes the place of the oldest.
const MAX_WITH_TEXTS: usize = 16;

type Id = [u8; 16];
/// The oldest comes first.
type Held = VecDeque<(Id, Stream, Option<Turn>)>;

#[derive(Serialize, Deserialize)]
struct Baton {
    /// New with each reply.
    id: Id,
    is_in_transaction: bool,
    habits: Habits,
}

#[derive(Clone, Default)]
pub(super) struct Streams(Arc<Mutex<Held>>);

impl Streams {
    /// With the right to write, if it has a transaction open.
    pub(super) fn take(&self, baton: Option<&str>) -> Result<(Stream, Option<Turn>), ApiError> {
        let Some(baton) = baton else { return Ok(Default::default()) };
        let Baton { id, is_in_transaction, habits } =
            parse(baton).ok_or_else(|| ErrorCode::BadRequest.because("baton: not one of ours"))?;
        let state = if is_in_transaction { State::Aborted } else { State::Idle };
        Ok(self.remove(id).unwrap_or((Stream { habits, state, ..Stream::default() }, None)))
    }

    /// Returns its next baton.
    pub(super) fn put(&self, stream: Stream, turn: Option<Turn>) -> String {
        let (id, is_in_transaction) = (standby_proto::random_bytes(), !stream.is_autocommit());
        let baton = Baton { id, is_in_transaction, habits: stream.habits };
        let turn = turn.filter(|_| matches!(stream.state, State::Open(_)));
        if turn.is_some() {
            let streams = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(MAX_IDLE).await;
                streams.remove(id);
            });
        }
        if turn.is_some() || !stream.texts.is_empty() {
            let mut held = self.held();
            held.push_back((id, stream, turn));
            let oldest = held.iter().position(|(.., turn)| turn.is_none());
            oldest.filter(|_| held.len() > MAX_WITH_TEXTS + 1).map(|at| held.remove(at));
        }
        BASE64_URL_SAFE_NO_PAD.encode(postcard::to_extend(&baton, Vec::new()).expect("plain data"))
    }

    fn remove(&self, id: Id) -> Option<(Stream, Option<Turn>)> {
        let mut held = self.held();
        let at = held.iter().position(|(other, ..)| *other == id)?;
        held.remove(at).map(|(_, stream, turn)| (stream, turn))
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn is_in_transaction(baton: Option<&str>) -> bool {
    baton.and_then(parse).is_some_and(|baton| baton.is_in_transaction)
}

fn parse(baton: &str) -> Option<Baton> {
    postcard::from_bytes(&BASE64_URL_SAFE_NO_PAD.decode(baton).ok()?).ok()
}
