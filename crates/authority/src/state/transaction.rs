//! Optimistic transactions over typed records.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use standby_proto::authority::{Reason, Refusal};

use super::{Change, Failure, MAX_KEYS, State, Stored};

/// Each lost attempt means that another writer got through, so this many is only ever overload.
const MAX_ATTEMPTS: usize = 100;

/// The record of the whole state's format, which is 1 while it is absent. A release that changes
/// what records mean writes it first. Replicas may be running then, so every read includes it,
/// and every commit expects it unchanged.
pub(super) const MARK: &str = "format";
/// In format 2 each account has an epoch and a generation of its own.
pub(super) const FORMAT: u32 = 2;
/// Takes the place of [`FORMAT`] in a state that has been moved to a group.
pub(super) const MOVED: u32 = u32::MAX;

pub(crate) struct Transaction<'a> {
    state: &'a dyn State,
    fetched: HashMap<String, Option<Stored>>,
    change: Change,
}

/// Runs `work` until its writes commit with nothing that it read having changed.
pub(crate) fn transact<'a, T>(
    state: &'a dyn State,
    mut work: impl FnMut(&mut Transaction<'a>) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    for _ in 0..MAX_ATTEMPTS {
        let mut transaction = Transaction::new(state);
        let result = work(&mut transaction)?;
        transaction.get::<u32>(MARK)?;
        let change = transaction.change;
        debug_assert!(change.expect.len().max(change.writes.len()) <= MAX_KEYS + 1);
        if change.writes.is_empty() || state.commit(&change)? {
            return Ok(result);
        }
    }
    Err(Reason::NotNow.because("the authority is too busy"))
}

impl<'a> Transaction<'a> {
    fn new(state: &'a dyn State) -> Self {
        Self { state, fetched: HashMap::new(), change: Change::default() }
    }

    /// Does not see this transaction's own writes.
    pub(crate) fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Failure> {
        let value = self.peek(key)?;
        let revision = self.fetched[key].as_ref().map(|stored| stored.revision);
        self.change.expect.push((key.to_owned(), revision));
        Ok(value)
    }

    /// Like `get`, but the commit goes ahead even if the record has changed since.
    pub(crate) fn peek<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Failure> {
        self.fetch(&[key])?;
        self.fetched[key].as_ref().map(|stored| decode(self.state, key, &stored.value)).transpose()
    }

    /// Reads ahead, in one round trip, what would take one for each key.
    pub(crate) fn fetch(&mut self, keys: &[impl AsRef<str>]) -> Result<(), Failure> {
        let keys = keys.iter().map(AsRef::as_ref);
        let mut keys: Vec<_> = keys.filter(|key| !self.fetched.contains_key(*key)).collect();
        if !keys.is_empty() {
            keys.retain(|key| *key != MARK);
            keys.push(MARK);
            let found = self.state.get(&keys)?;
            self.fetched.extend(keys.into_iter().map(str::to_owned).zip(found));
            if let Some(format) = self.peek::<u32>(MARK)?.filter(|format| *format > FORMAT) {
                let cause = match format {
                    MOVED => "it has moved to a group of enclaves".into(),
                    _ => format!("it has format {format}, which needs a newer standby"),
                };
                return Err(Failure::Unavailable(cause));
            }
        }
        Ok(())
    }

    pub(crate) fn is_upgraded(&mut self) -> Result<bool, Failure> {
        Ok(self.peek(MARK)? == Some(FORMAT))
    }

    /// From this commit on, a replica of the first release answers nothing.
    pub(crate) fn upgrade(&mut self) {
        self.put(MARK, &FORMAT);
    }

    pub(crate) fn put(&mut self, key: &str, value: &impl Serialize) {
        let value = serde_json::to_vec(value).expect("records are plain data");
        self.change.writes.insert(key.to_owned(), Some(value));
    }

    pub(crate) fn delete(&mut self, key: &str) {
        self.change.writes.insert(key.to_owned(), None);
    }

    /// See [`Change::expendable`].
    pub(crate) fn expendable(&mut self) {
        self.change.expendable = true;
    }
}

/// A page of the records under `prefix`, by the rest of their keys.
pub(crate) fn scan<T: DeserializeOwned>(
    state: &dyn State,
    prefix: &str,
    after: &str,
    limit: usize,
) -> Result<Vec<(String, T)>, Failure> {
    let entries = state.scan(prefix, &format!("{prefix}{after}"), limit)?.into_iter();
    // Afterwards, since the mark only rises.
    Transaction::new(state).fetch(&[MARK])?;
    entries
        .map(|(key, value)| Ok((key[prefix.len()..].to_owned(), decode(state, &key, &value)?)))
        .collect()
}

fn decode<T: DeserializeOwned>(state: &dyn State, key: &str, value: &[u8]) -> Result<T, Failure> {
    let record = serde_json::from_slice(value).map_err(|error| match error.is_data() {
        true => Failure::Unavailable(format!("the record {key} needs a newer standby")),
        false => Failure::Damaged(format!("the record {key} is unreadable")),
    });
    record.inspect_err(|failure| state.note(failure))
}
