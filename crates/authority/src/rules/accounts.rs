//! Reading and writing the record of an account.

use standby_proto::{
    AppName,
    authority::{Reason, Refusal},
    operator::{Account, PAGE},
    orders::{Placed, Record},
    storage::{Contents, Generation, Head},
};

use super::{context::Context, first_release};
use crate::{
    records::{self, StoredHead},
    state::{Transaction, scan, transact},
};

/// What [`key`] and [`or_blank`] read, to be fetched along with other records.
pub(super) const SHARED: [&str; 3] = [records::EPOCH, records::FREEZE, records::UNSETTLED];

pub(super) fn key(
    context: &Context,
    state: &mut Transaction,
    account: &Account,
) -> Result<String, Refusal> {
    let epoch = state.get(records::EPOCH)?.ok_or_else(no_heads)?;
    first_release::check_not_frozen(context, state)?;
    Ok(records::head(epoch, account))
}

pub(super) fn get(state: &mut Transaction, key: &str) -> Result<Option<Record>, Refusal> {
    Ok(state.get::<StoredHead>(key)?.map(Record::from))
}

pub(super) fn put(state: &mut Transaction, key: &str, record: Record) {
    state.put(key, &StoredHead::from(record));
}

/// Takes an account with no head for one with no data, unless the heads are lost.
pub(super) fn or_blank(state: &mut Transaction, record: Option<Record>) -> Result<Record, Refusal> {
    match record {
        Some(record) => Ok(record),
        None if state.get::<bool>(records::UNSETTLED)?.is_some() => Err(no_heads()),
        None => blank(state),
    }
}

pub(super) fn blank(state: &mut Transaction) -> Result<Record, Refusal> {
    let epoch = state.get(records::EPOCH)?.ok_or_else(no_heads)?;
    let head = Head { epoch, version: 0, contents: Contents::Empty };
    Ok(Record {
        now: Placed { head, generation: Generation::FIRST, bytes: None },
        erased: None,
        mark: None,
    })
}

pub(super) fn no_heads() -> Refusal {
    Reason::NotNow.because(
        "the authority has no heads, and creates nothing until the owner runs `standby store \
         start` for a new store, or `standby store restore` or `recover` for an existing one",
    )
}

pub(super) fn one(context: &Context, account: Account) -> Result<Vec<(Account, Record)>, Refusal> {
    let record = transact(context.state, |state| match state.get(records::EPOCH)? {
        Some(epoch) => get(state, &records::head(epoch, &account)),
        None => Ok(None),
    })?;
    Ok(Vec::from_iter(record.map(|record| (account, record))))
}

pub(super) fn page(
    context: &Context,
    after: Option<&Account>,
) -> Result<Vec<(Account, Record)>, Refusal> {
    let after = after.map(Account::to_string).unwrap_or_default();
    let entry = |(key, head): (String, StoredHead)| {
        let (app, user) = key.split_once('/')?;
        Some((Account { app: app.parse().ok()?, user: user.parse().ok()? }, head.into()))
    };
    Ok(scan_heads(context, "", &after)?.into_iter().filter_map(entry).collect())
}

/// It looks at one page only.
pub(super) fn has_databases(context: &Context, app: &AppName) -> Result<bool, Refusal> {
    let mut heads = scan_heads(context, &format!("{app}/"), "")?.into_iter();
    Ok(heads.any(|(_, head)| Record::from(head).now.head.root().is_some()))
}

fn scan_heads(
    context: &Context,
    below: &str,
    after: &str,
) -> Result<Vec<(String, StoredHead)>, Refusal> {
    let Some(epoch) = transact(context.state, |state| Ok(state.get(records::EPOCH)?))? else {
        return Ok(Vec::new());
    };
    Ok(scan(context.state, &(records::heads(epoch) + below), after, PAGE)?)
}
