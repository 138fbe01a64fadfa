//! Limits on a request's time and on the size of what it makes.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use standby_enclave_runtime::rusqlite::{self, Connection, InterruptHandle, limits::Limit};
use tokio::{task::JoinHandle, time::sleep};

pub(crate) const MAX_TIME: Duration = Duration::from_secs(10);
pub(crate) const MAX_VALUE_BYTES: i32 = 4 << 20;
pub(crate) const MAX_RESULT_BYTES: usize = 8 << 20;
const SMALL_RESULT_BYTES: usize = 512 << 10;
/// Room for the brackets that end a reply, which do not count.
const CLOSING_BYTES: usize = 8;

/// All but the first bound recursion, which with SQLite's defaults overflows a handler's stack.
const SQLITE_LIMITS: [(Limit, i32); 4] = [
    (Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES),
    (Limit::SQLITE_LIMIT_EXPR_DEPTH, 500),
    (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 2000),
    (Limit::SQLITE_LIMIT_TRIGGER_DEPTH, 100),
];

/// SQLite does not look for an interrupt inside one call of a function, such as a huge `instr`.
const EXIT_AFTER: Duration = Duration::from_secs(60);
/// An interrupt that falls between two statements is forgotten.
const INTERRUPT_EVERY: Duration = Duration::from_millis(10);

/// In force until it is dropped, so that the vault's own statements are not held to it.
pub(crate) struct Limits<'a> {
    db: &'a Connection,
    started: Instant,
    before: Vec<(Limit, i32)>,
    interrupt: Arc<Mutex<Option<InterruptHandle>>>,
    watchdog: JoinHandle<()>,
}

impl<'a> Limits<'a> {
    pub(crate) fn impose(db: &'a Connection) -> rusqlite::Result<Self> {
        let before = SQLITE_LIMITS
            .into_iter()
            .map(|(limit, value)| Ok((limit, db.set_limit(limit, value)?)));
        let before = before.collect::<rusqlite::Result<_>>()?;
        let interrupt = Arc::new(Mutex::new(Some(db.get_interrupt_handle())));
        let started = Instant::now();
        // A task and not a thread, of which an enclave has few.
        let watchdog = tokio::spawn(watch(interrupt.clone(), started));
        Ok(Self { db, started, before, interrupt, watchdog })
    }

    pub(crate) fn is_late(&self) -> bool {
        self.started.elapsed() >= MAX_TIME
    }
}

impl Drop for Limits<'_> {
    fn drop(&mut self) {
        // Aborting alone would leave a last interrupt free to hit the commit.
        if let Ok(mut interrupt) = self.interrupt.lock() {
            *interrupt = None;
        }
        self.watchdog.abort();
        for (limit, value) in self.before.drain(..) {
            let _ = self.db.set_limit(limit, value);
        }
    }
}

async fn watch(interrupt: Arc<Mutex<Option<InterruptHandle>>>, started: Instant) {
    sleep(MAX_TIME).await;
    loop {
        match interrupt.lock().as_deref() {
            Ok(Some(_)) if started.elapsed() > EXIT_AFTER => {
                eprintln!("a statement could not be interrupted, so its instance ends");
                std::process::exit(1)
            }
            Ok(Some(handle)) => handle.interrupt(),
            _ => return,
        }
        sleep(INTERRUPT_EVERY).await;
    }
}

/// A reply in the making. Writing fails only past [`MAX_RESULT_BYTES`].
#[derive(Default)]
pub(crate) struct Output(pub(crate) Vec<u8>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_RESULT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if self.0.len() + bytes.len() > self.0.capacity().max(SMALL_RESULT_BYTES) {
            // In one step, since under Gramine each step holds the reply twice.
            self.0.reserve_exact(MAX_RESULT_BYTES + CLOSING_BYTES - self.0.len());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
