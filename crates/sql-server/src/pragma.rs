//! The pragmas that a connection has for itself, and those that only tune a file on a disk.

use serde::{Deserialize, Serialize};

use crate::{fault::Fault, foreign_keys::Cascade, tokens::tokens};

/// What each answers. Setting it changes nothing, as SQLite has it when it cannot comply.
const TUNING: [(&str, &str); 18] = [
    ("analysis_limit", "0"),
    ("auto_vacuum", "0"),
    ("automatic_index", "1"),
    ("busy_timeout", "20000"),
    ("cache_size", "-2048"),
    ("cache_spill", "1"),
    ("encoding", "'UTF-8'"),
    // Readers and the writer do not wait for each other, which is what a driver wants to know.
    ("journal_mode", "'wal'"),
    ("journal_size_limit", "-1"),
    ("locking_mode", "'normal'"),
    ("mmap_size", "0"),
    ("page_size", "4096"),
    ("read_uncommitted", "0"),
    ("secure_delete", "1"),
    ("synchronous", "2"),
    ("temp_store", "1"),
    ("trusted_schema", "1"),
    ("wal_autocheckpoint", "1000"),
];
/// Those of them that answer when they are set, too.
const ECHOES: [&str; 8] = [
    "analysis_limit",
    "busy_timeout",
    "journal_mode",
    "journal_size_limit",
    "locking_mode",
    "mmap_size",
    "secure_delete",
    "wal_autocheckpoint",
];
/// These change what statements do, so only their default is taken.
const ALWAYS_OFF: [&str; 4] =
    ["case_sensitive_like", "count_changes", "ignore_check_constraints", "recursive_triggers"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) foreign_keys: bool,
    pub(crate) cascade: Cascade,
    pub(crate) legacy_alter_table: bool,
    pub(crate) query_only: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            foreign_keys: true,
            cascade: Cascade::UnlessEverOff,
            legacy_alter_table: false,
            query_only: false,
        }
    }
}

/// In lower case, and without quotes.
pub(crate) struct Pragma {
    name: String,
    value: Option<String>,
}

pub(crate) enum Answer {
    /// It runs as it is, if the vault allows that.
    SQLite,
    Query(String),
    Nothing,
}

impl Pragma {
    pub(crate) fn of(sql: &str) -> Option<Self> {
        let mut tokens = tokens(sql).filter(|token| token.text != ";");
        tokens.next().filter(|first| first.is_any(&["PRAGMA"]))?;
        let bare = |text: &str| text.trim_matches(['"', '\'', '`', '[', ']']).to_ascii_lowercase();
        let words = Vec::from_iter(tokens.take(8).map(|token| bare(token.text)));
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let (name, value) = match words.strip_prefix(&["main", "."]).unwrap_or(&words) {
            [name] => (name, None),
            [name, "=", value @ ..] | [name, "(", value @ .., ")"] => (name, Some(value.concat())),
            _ => return None,
        };
        Some(Self { name: (*name).into(), value })
    }

    /// Names it in the vault's refusal, which says only that it is not authorized.
    pub(crate) fn explain(&self, fault: Fault) -> Fault {
        let denied = Some(rusqlite::ErrorCode::AuthorizationForStatementDenied);
        match fault {
            Fault::Sqlite(error) if error.sqlite_error_code() == denied => {
                let cause = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_AUTH);
                let message =
                    format!("PRAGMA {} is not known, or not allowed in this form", self.name);
                rusqlite::Error::SqliteFailure(cause, Some(message)).into()
            }
            other => other,
        }
    }

    /// Whether it changes the database.
    pub(crate) fn writes(&self) -> bool {
        self.value.is_some() && ["user_version", "application_id"].contains(&&*self.name)
            || self.sets_foreign_keys() == Some(false)
    }

    pub(crate) fn sets_foreign_keys(&self) -> Option<bool> {
        self.switch().filter(|_| self.name == "foreign_keys")
    }

    pub(crate) fn sets_deferral(&self) -> Option<bool> {
        self.switch().filter(|_| self.name == "defer_foreign_keys")
    }

    pub(crate) fn apply(&self, settings: &mut Settings) -> Result<(), Fault> {
        if let Some(setting) = self.setting(settings).filter(|_| self.value.is_some()) {
            // SQLite would take any other word for OFF.
            let unclear = || Fault::Refused(format!("{} takes ON or OFF", self.name));
            *setting = self.switch().ok_or_else(unclear)?;
        }
        if self.sets_foreign_keys() == Some(true) {
            settings.cascade = Cascade::UnlessOff;
        }
        Ok(())
    }

    pub(crate) fn answer(&self, settings: &Settings) -> Answer {
        let (name, is_set) = (&*self.name, self.value.is_some());
        let report = |value: &str| Answer::Query(format!("SELECT {value} AS {name}"));
        let tuning = TUNING.iter().find(|(known, _)| *known == name);
        match (self.setting(&mut { *settings }), tuning) {
            (Some(setting), _) if !is_set => report(if *setting { "1" } else { "0" }),
            (_, Some((_, value))) if !is_set || ECHOES.contains(&name) => report(value),
            (Some(_), _) | (_, Some(_)) => Answer::Nothing,
            _ if ALWAYS_OFF.contains(&name) && !is_set => report("0"),
            _ if ALWAYS_OFF.contains(&name) && self.switch() == Some(false) => Answer::Nothing,
            // It lasts to the commit, since SQLite would forget the violations so far.
            _ if self.sets_deferral() == Some(false) => Answer::Nothing,
            _ if ["optimize", "shrink_memory", "incremental_vacuum"].contains(&name) => {
                Answer::Nothing
            }
            _ if name == "wal_checkpoint" => {
                Answer::Query("SELECT 0 AS busy, 0 AS log, 0 AS checkpointed".into())
            }
            _ => Answer::SQLite,
        }
    }

    fn setting<'a>(&self, settings: &'a mut Settings) -> Option<&'a mut bool> {
        match &*self.name {
            "foreign_keys" => Some(&mut settings.foreign_keys),
            "legacy_alter_table" => Some(&mut settings.legacy_alter_table),
            "query_only" => Some(&mut settings.query_only),
            _ => None,
        }
    }

    fn switch(&self) -> Option<bool> {
        match self.value.as_deref()? {
            "1" | "on" | "true" | "yes" => Some(true),
            "0" | "off" | "false" | "no" => Some(false),
            _ => None,
        }
    }
}
