//! The owner's changes to one account. Each is conditional on its epoch, so one that is late or
//! repeated does nothing. Whatever could move a head backwards moves it to a new generation.

use standby_proto::{
    authority::{Reason, Refusal},
    operator::{Account, Outcome},
    orders::{Change, Install, Mark, Placed, Record},
    storage::{Contents, Generation, Head},
};

use super::{
    accounts,
    context::{Context, app},
    epochs, first_release, upgrade,
};
use crate::{
    records,
    state::{Transaction, transact},
};

pub(super) fn apply(
    context: &Context,
    account: &Account,
    over: Option<u64>,
    change: Change,
) -> Result<Outcome, Refusal> {
    transact(context.state, |state| {
        let key = accounts::key(context, state, account)?;
        let old = accounts::get(state, &key)?;
        if !matches!(change, Change::Erase | Change::Reopen) {
            upgrade::require(state)?;
        }
        let new = match (change.clone(), old) {
            (Change::Install(install), Some(old)) if has_installed(&old, &install) => Some(old),
            _ if old.map(|old| old.now.head.epoch) != over => None,
            (Change::Erase, _) => Some(erase(context, state, account, old)?),
            (Change::Reopen, _) => Some(reopen(context, state, account, old)?),
            (Change::Install(install), _) => put_in_place(context, state, account, old, *install)?,
            (Change::Renew { epoch }, Some(mut record))
                if epoch > record.now.head.epoch && !record.is_erased() =>
            {
                check_given(state, epoch)?;
                record.now.head.epoch = epoch;
                Some(record)
            }
            (Change::Fence { version }, Some(mut record))
                if record.now.head.version == version && record.now.head.root().is_some() =>
            {
                record.now.head.version += 1;
                Some(record)
            }
            (Change::Forget { grace }, Some(record)) => {
                let is_due = |mark: Mark| context.now.as_secs().saturating_sub(mark.at) >= grace;
                record.mark.is_none_or(is_due).then_some(Record { mark: None, ..record })
            }
            (Change::Recall(record), _)
                if old.is_none_or(|old| old.now.head.stamp() < record.now.head.stamp()) =>
            {
                epochs::hand_out_from(state, record.now.head.epoch.max(record.now.generation.0))?;
                Some(*record)
            }
            _ => None,
        };
        if let Some(new) = new.filter(|new| Some(*new) != old) {
            accounts::put(state, &key, new);
        }
        Ok(Outcome::Changed { is_applied: new.is_some(), record: new.or(old).map(Box::new) })
    })
}

/// [`Change::Erase`] or [`Change::Reopen`] as the first release asks for them, with no condition.
pub(super) fn set_erased(
    context: &Context,
    account: &Account,
    erased: bool,
) -> Result<Head, Refusal> {
    transact(context.state, |state| {
        let key = accounts::key(context, state, account)?;
        let old = accounts::get(state, &key)?;
        let new = match erased {
            // It would delete only the first generation.
            true if state.is_upgraded()? => return Err(first_release::outdated()),
            true => erase(context, state, account, old)?,
            false => reopen(context, state, account, old)?,
        };
        accounts::put(state, &key, new);
        Ok(new.now.head)
    })
}

fn erase(
    context: &Context,
    state: &mut Transaction,
    account: &Account,
    old: Option<Record>,
) -> Result<Record, Refusal> {
    app(&*context.policy_in(state)?, &account.app)?;
    let old = old.map_or_else(|| accounts::blank(state), Ok)?;
    let now = afresh(context, state, old.now, Contents::Erased)?;
    Ok(Record { now, erased: Some(now.head.stamp()), mark: None })
}

fn reopen(
    context: &Context,
    state: &mut Transaction,
    account: &Account,
    old: Option<Record>,
) -> Result<Record, Refusal> {
    app(&*context.policy_in(state)?, &account.app)?;
    let old = accounts::or_blank(state, old)?;
    match old.now.head.contents {
        Contents::Erased => {
            Ok(Record { now: afresh(context, state, old.now, Contents::Empty)?, ..old })
        }
        Contents::Empty => Ok(old),
        Contents::Database(_) => {
            Err(Reason::Invalid.because(format!("{} is not erased", account.user)))
        }
    }
}

/// The version goes on, so that no old head matches again even before the store is upgraded.
fn afresh(
    context: &Context,
    state: &mut Transaction,
    old: Placed,
    contents: Contents,
) -> Result<Placed, Refusal> {
    let mut new = Placed {
        head: Head { version: old.head.version + 1, contents, ..old.head },
        bytes: None,
        ..old
    };
    if state.is_upgraded()? {
        new.head.epoch = epochs::hand_out(context, state, old.head.epoch)?;
        new.generation = Generation(new.head.epoch);
    }
    Ok(new)
}

/// The answer to this very change was lost.
fn has_installed(record: &Record, install: &Install) -> bool {
    record.now.head.epoch == install.new.head.epoch
        && record.mark.is_some_and(|mark| mark.order == install.order)
}

fn put_in_place(
    context: &Context,
    state: &mut Transaction,
    account: &Account,
    old: Option<Record>,
    Install { order, is_recovery, mut new, only_at, found, erased }: Install,
) -> Result<Option<Record>, Refusal> {
    let epoch = new.head.epoch;
    check_given(state, epoch)?;
    if new.generation.0 != epoch && (old.is_some() || new.generation.0 > epoch) {
        return Err(Reason::Invalid.because("a head is replaced only into its epoch's generation"));
    }
    let erased = erased.max(old.and_then(|old| old.erased));
    if new.head.root().is_some_and(|root| Some(root.blob.stamp()) <= erased) {
        return Ok(None);
    }
    if let Some(old @ Record { now: Placed { head, generation, .. }, .. }) = old {
        // Only a recovery has looked at this very head, and found an account reopened since.
        let stands = only_at.map_or(old.is_erased(), |version| version != head.version);
        if stands || epoch <= head.epoch.max(generation.0) {
            return Ok(None);
        }
        new.head.version = new.head.version.max(head.version);
    }
    if state.get::<serde::de::IgnoredAny>(&records::user(&account.user))?.is_none() {
        state.delete(records::KNOWS_EVERYONE);
    }
    let replaced =
        old.map(|old| old.now).or(found).filter(|it| it.head.contents != Contents::Erased);
    let mark = Mark { order, at: context.now.as_secs(), is_recovery, replaced };
    Ok(Some(Record {
        now: new,
        erased,
        mark: Some(mark).filter(|_| new.head.contents != Contents::Erased),
    }))
}

/// An order that began before the heads were lost knows nothing of what has happened since.
fn check_given(state: &mut Transaction, epoch: u64) -> Result<(), Refusal> {
    if !(state.peek(records::EPOCH)?..=state.peek(records::EPOCH_GIVEN)?).contains(&Some(epoch)) {
        return Err(
            Reason::Invalid.because("the authority has lost its state meanwhile: run this again")
        );
    }
    Ok(())
}
