//! A backing for tests: SQLite in memory, with a count of what was asked of it.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use standby_vault::rusqlite::Connection;

use crate::{
    account::{Backing, Trouble},
    freshness::Freshness,
    locked, rows,
};

pub(crate) struct InMemory {
    pub(crate) db: Mutex<Connection>,
    pub(crate) confirmations: AtomicUsize,
    freshness: Freshness,
}

impl InMemory {
    pub(crate) fn new() -> Arc<Self> {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(&rows::TABLES.concat()).unwrap();
        Arc::new(Self { db: db.into(), confirmations: 0.into(), freshness: Freshness::default() })
    }

    pub(crate) fn rows_changed(&self) -> u64 {
        locked(&self.db).total_changes()
    }
}

impl Backing for InMemory {
    fn commit(&self, change: &mut dyn FnMut(&Connection) -> Result<(), Trouble>) -> io::Result<()> {
        change(&locked(&self.db)).map_err(|trouble| io::Error::other(format!("{trouble:?}")))
    }

    fn freshness(&self) -> &Freshness {
        &self.freshness
    }

    fn confirm(&self, arrival: u64) -> io::Result<()> {
        self.freshness.demand(arrival, || Ok(_ = self.confirmations.fetch_add(1, SeqCst)))
    }
}
