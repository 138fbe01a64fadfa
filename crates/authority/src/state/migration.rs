//! Moving the state out of its file.

use std::path::Path;

use super::{Change, Entry, Failure, MAX_KEYS, Sqlite, State};
use crate::{
    Error,
    records::{EPOCH, POLICY},
};

/// An authority serves nobody without these, so they go last and together.
const LAST: [&str; 2] = [POLICY, EPOCH];

/// Returns how many records it moved. The file serves no authority once this has begun, since two
/// live copies would fork every history. A move that fails can be run again.
pub(crate) fn migrate(file: &Path, to: &dyn State) -> Result<usize, Error> {
    let failed = |failure: Failure| Error::Invalid(failure.to_string());
    let in_use = || Error::Invalid("etcd already holds a policy or heads under this prefix".into());
    let write = |entries: Vec<Entry>| {
        let change = Change {
            expect: LAST.map(|key| (key.to_owned(), None)).into(),
            writes: entries.into_iter().map(|(key, value)| (key, Some(value))).collect(),
            expendable: false,
        };
        to.commit(&change).map_err(failed)?.then_some(()).ok_or_else(in_use)
    };
    if !file.exists() {
        return Err(standby_pki::Error::in_file(file)("there is no such state to move").into());
    }
    if to.get(&LAST).map_err(failed)?.iter().any(Option::is_some) {
        return Err(in_use());
    }
    let retired = Sqlite::retire(file).map_err(standby_pki::Error::in_file(file))?;
    let (mut after, mut last, mut moved) = (String::new(), Vec::new(), 0);
    loop {
        let mut page = retired.page(&after, MAX_KEYS).map_err(failed)?;
        let Some((key, _)) = page.last() else { return write(last).map(|()| moved) };
        (after, moved) = (key.clone(), moved + page.len());
        last.extend(page.extract_if(.., |(key, _)| LAST.contains(&key.as_str())));
        write(page)?;
    }
}
