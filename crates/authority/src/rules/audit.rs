//! Who gave which order. An entry is written before its order is obeyed, so none goes unrecorded.

use standby_pki::Client;
use standby_proto::{
    authority::Refusal,
    operator::{Command, LeaseChange, OperatorCommand, OwnerCommand, Revocation, Scope},
    orders::Change,
    people::AuditEntry,
};

use super::context::Context;
use crate::{
    records,
    state::{Transaction, scan, transact},
};

/// One more takes the place of the oldest.
const MAX_ENTRIES: u64 = 100_000;
/// Room for a whole page of names.
const MAX_TEXT_BYTES: usize = 64 << 10;
const ENTRIES_IN_A_PAGE: usize = 50;

/// Its name and its subject. `None` for a question, or for one step of an order.
pub(super) fn describe(command: &Command) -> Option<(&str, String)> {
    Some(match command {
        Command::UploadPolicy(_) => return None,
        Command::Operator(command) => match command {
            OperatorCommand::Enrol(all) => {
                ("user enrol", list(all.iter().map(|it| format!("{} ({})", it.user, it.role))))
            }
            OperatorCommand::Introduce(chains) => {
                let clients =
                    chains.iter().filter_map(|it| Client::named_by(&it.first()?[..].into()).ok());
                ("user add", list(clients.map(|it| format!("{} ({})", it.user, it.role))))
            }
            OperatorCommand::Revoke(all) | OperatorCommand::RevokeAt { revocations: all, .. } => {
                ("user revoke", list(all.iter().map(revocation)))
            }
            OperatorCommand::ChangeLease { lease, change } => match change {
                LeaseChange::Suspend => ("lease suspend", lease.to_string()),
                LeaseChange::Resume => ("lease resume", lease.to_string()),
                LeaseChange::Terminate => ("lease terminate", lease.to_string()),
            },
            OperatorCommand::Note { order, subject } => (order, subject.clone()),
            _ => return None,
        },
        Command::Owner(command) => match command {
            OwnerCommand::Start | OwnerCommand::BeginEpoch { replaces: None, .. } => {
                ("store start", String::new())
            }
            OwnerCommand::Upgrade { .. } => ("store upgrade", String::new()),
            OwnerCommand::Freeze { .. } => {
                ("store restore or recover", "by the first release".into())
            }
            OwnerCommand::Begin { name, subject, .. } => (name, subject.clone()),
            OwnerCommand::Erase(account)
            | OwnerCommand::Change { account, change: Change::Erase, .. } => {
                ("user erase", account.to_string())
            }
            OwnerCommand::Reopen(account)
            | OwnerCommand::Change { account, change: Change::Reopen, .. } => {
                ("user reopen", account.to_string())
            }
            _ => return None,
        },
    })
}

fn revocation(Revocation { user, scope }: &Revocation) -> String {
    match scope {
        Scope::All => user.to_string(),
        Scope::Role(role) => format!("{user} ({role})"),
        Scope::Enrolment(_) => format!("{user} (one certificate)"),
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// Returns the entry's number.
pub(super) fn enter(
    context: &Context,
    state: &mut Transaction,
    who: &str,
    (order, subject): (&str, &str),
    outcome: Option<&str>,
) -> Result<u64, Refusal> {
    let number = state.get::<u64>(records::AUDIT_NEXT)?.unwrap_or(0);
    let cut = |text: &str| text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
    let (time, outcome) = (context.now.as_secs(), outcome.map(cut));
    let entry = AuditEntry {
        number,
        time,
        who: who.into(),
        order: cut(order),
        subject: cut(subject),
        outcome,
    };
    state.put(&key(number), &entry);
    state.put(records::AUDIT_NEXT, &(number + 1));
    Ok(number)
}

pub(super) const DONE: &str = "done";

pub(super) fn conclude(
    state: &mut Transaction,
    number: u64,
    refusal: Option<&Refusal>,
) -> Result<(), Refusal> {
    if let Some(entry) = state.get::<AuditEntry>(&key(number))?.filter(|it| it.number == number) {
        let outcome = Some(refusal.map_or(DONE.into(), |it| it.message.clone()));
        state.put(&key(number), &AuditEntry { outcome, ..entry });
    }
    Ok(())
}

/// The order stands whether or not this can be written.
pub(super) fn try_to_conclude(context: &Context, number: u64, refusal: Option<&Refusal>) {
    _ = transact(context.state, |state| {
        state.expendable();
        conclude(state, number, refusal)
    });
}

pub(super) fn page(context: &Context, after: Option<u64>) -> Result<Vec<AuditEntry>, Refusal> {
    let after = after.map(slot).unwrap_or_default();
    let entries = scan(context.state, records::AUDIT, &after, ENTRIES_IN_A_PAGE)?;
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

/// `None` once a later one has taken its place.
pub(super) fn get(state: &mut Transaction, number: u64) -> Result<Option<AuditEntry>, Refusal> {
    Ok(state.peek::<AuditEntry>(&key(number))?.filter(|it| it.number == number))
}

fn key(number: u64) -> String {
    records::AUDIT.to_owned() + &slot(number)
}

fn slot(number: u64) -> String {
    format!("{:06}", number % MAX_ENTRIES)
}
