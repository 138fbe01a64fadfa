//! The experiments. Each panics on a failed operation or a wrong answer.

mod admissions;
mod crowd;
mod group;
mod heads;
mod idle;
mod key_exchange;
mod login;
mod meters;
mod pool;
mod programs;
mod proxies;
mod release;
mod savings;
mod scale;
mod session_table;
mod sharing;
mod slow_store;
mod sql;
mod start;
mod storage;
mod strategies;
mod vault;

pub(crate) use self::proxies::bare_relay;
use crate::{bench::Bench, report::Report};

type Experiment = fn(&Bench, &mut Report);

/// Those that make many files or sockets come last, since the kernel is busy with them afterwards.
pub(crate) const ALL: &[(&str, Experiment)] = &[
    ("start", start::run),
    ("release", release::run),
    ("login", login::run),
    ("key-exchange", key_exchange::run),
    ("savings", savings::run),
    ("idle", idle::run),
    ("strategies", strategies::run),
    ("meters", meters::run),
    ("sharing", sharing::run),
    ("pool", pool::run),
    ("admissions", admissions::run),
    ("heads", heads::run),
    ("group", group::run),
    ("core", session_table::run),
    ("storage", storage::run),
    ("slow-store", slow_store::run),
    ("sql", sql::run),
    ("programs", programs::run),
    ("vault", vault::run),
    ("proxies", proxies::run),
    ("crowd", crowd::run),
    ("scale", scale::run),
];
