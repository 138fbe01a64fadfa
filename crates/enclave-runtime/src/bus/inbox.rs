//! A service's side of an exchange: each message takes effect once, in its sender's order.

use std::sync::Arc;

use standby_proto::UserName;
use standby_vault::{
    Vault,
    rusqlite::{Connection, OptionalExtension},
};

use super::{
    Bus, Message, ServiceKind, by_itself, topics,
    wire::{Answer, MAX_MESSAGE_BYTES, Parcel, Stream},
};
use crate::{account::Account, clipped, error::Error, instance::Instance};

const DAY: i64 = 24 * 3600;
/// What one user's messages may add up to in a day, or a hundredth of the quota if that is less.
const MAX_DAILY_BYTES: u64 = 4 << 20;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS _standby_app_service(id INTEGER PRIMARY KEY, epoch INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS _standby_app_senders(
        user TEXT PRIMARY KEY, epoch INTEGER NOT NULL, version INTEGER NOT NULL,
        applied INTEGER NOT NULL, day INTEGER NOT NULL, bytes INTEGER NOT NULL) WITHOUT ROWID";

/// How far one user has come.
#[derive(Default)]
struct Sender {
    stream: Stream,
    applied: i64,
    day: i64,
    /// Of that day's messages.
    bytes: i64,
}

/// Before anybody uses a vault that has just been opened: tells a service if its epoch has changed.
pub(crate) fn open(
    instance: &Instance,
    vault: &mut Vault,
    account: &Arc<Account>,
) -> Result<(), Error> {
    let Some(service) = &account.service else { return Ok(()) };
    let stored = vault.peek(|db| -> Result<Option<i64>, Error> {
        let select =
            || db.query_row("SELECT epoch FROM _standby_app_service", [], |row| row.get(0));
        Ok(db.table_exists(Some("main"), "_standby_app_service")?.then(select).transpose()?)
    })?;
    if stored == Some(account.epoch.cast_signed()) {
        return Ok(());
    }
    let kind = instance.app.kind(service.kind())?;
    let settle = |db: &Connection| {
        [SCHEMA, topics::SCHEMA].into_iter().try_for_each(|schema| db.execute_batch(schema))?;
        db.execute(
            "REPLACE INTO _standby_app_service VALUES (0, ?)",
            [account.epoch.cast_signed()],
        )?;
        // An empty vault may be the first, or may stand where an erased or a lost one stood.
        match stored.is_some() || account.epoch > service.charter.epoch {
            true => kind.restored(&Bus::new(db, account.clone())),
            false => Ok(()),
        }
    };
    vault.write(settle).map(drop)
}

/// It writes nothing if the parcel has no message.
pub(super) fn take(
    bus: &Bus,
    kind: &dyn ServiceKind,
    user: &UserName,
    parcel: Parcel,
) -> Result<Answer, Error> {
    let Parcel { charter, stream, messages, epoch, mut cursors } = parcel;
    let mut answer =
        Answer { epoch: bus.account.epoch, applied: 0, problem: None, publications: Vec::new() };
    let mut sender = Sender::of(bus.db, user)?;
    if charter != bus.service()?.charter.digest() || stream < sender.stream {
        answer.problem = Some(
            "the service has a later consent of this user's, or another charter: share again"
                .into(),
        );
        return Ok(answer);
    }
    if stream > sender.stream {
        (sender.stream, sender.applied) = (stream, 0);
    }
    if bus.now() / DAY > sender.day {
        (sender.day, sender.bytes) = (bus.now() / DAY, 0);
    }
    let most = (bus.account.quota.unwrap_or(u64::MAX) / 100)
        .clamp(MAX_MESSAGE_BYTES as u64, MAX_DAILY_BYTES);
    for (number, body) in &messages {
        let bytes = sender.bytes + body.get().len() as i64;
        if *number <= sender.applied {
            continue;
        }
        if bytes > most.cast_signed() {
            answer.problem = Some(format!(
                "the service takes {most} bytes a day from each user: the rest goes tomorrow"
            ));
            break;
        }
        if let Err(error) = by_itself(bus.db, || kind.receive(bus, user, &Message(body)))? {
            answer.problem =
                Some(clipped(format!("the service did not take a message: {}", error.api.message)));
            break;
        }
        (sender.applied, sender.bytes) = (*number, bytes);
    }
    if !messages.is_empty() {
        sender.store(bus.db, user)?;
    }
    if epoch != Some(answer.epoch) {
        cursors.values_mut().for_each(|cursor| *cursor = 0);
    }
    Ok(Answer { applied: sender.applied, publications: topics::after(bus.db, &cursors)?, ..answer })
}

impl Sender {
    fn of(db: &Connection, user: &UserName) -> Result<Self, Error> {
        let mut select = db.prepare_cached(
            "SELECT epoch, version, applied, day, bytes FROM _standby_app_senders WHERE user = ?",
        )?;
        let found = select.query_row([user.as_str()], |row| {
            let (epoch, version, applied, day, bytes): (i64, i64, _, _, _) = row.try_into()?;
            Ok(Self {
                stream: (epoch.cast_unsigned(), version.cast_unsigned()),
                applied,
                day,
                bytes,
            })
        });
        Ok(found.optional()?.unwrap_or_default())
    }

    fn store(&self, db: &Connection, user: &UserName) -> Result<(), Error> {
        let Self { stream: (epoch, version), applied, day, bytes } = self;
        let mut replace =
            db.prepare_cached("REPLACE INTO _standby_app_senders VALUES (?, ?, ?, ?, ?, ?)")?;
        replace.execute((
            user.as_str(),
            epoch.cast_signed(),
            version.cast_signed(),
            applied,
            day,
            bytes,
        ))?;
        Ok(())
    }
}
