//! The authority as a group of enclaves.

mod clock;
mod hostile;
mod members;
mod moves;
mod recovery;
mod refusals;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
};

use standby_client::Profile;
use standby_testkit::{Group, Raw, Signal, is_running, signal, wait_for, wait_until};

use crate::{AVERAGE, readings, standby};

/// With a wrapper, a router and these users.
fn serving(users: &[&str]) -> Group {
    let mut group = Group::start(standby(), &[]);
    group.serve(&[]);
    group.add_users(users);
    group
}

fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    wait_until("the member to end", || !is_running(pid));
}

/// Tries again until the answer is a lasting one. It gives the status of the login, or the count.
fn count(profile: &Profile) -> Result<i64, u16> {
    let key = std::fs::read_to_string(profile.file(Profile::DATA_KEY)).unwrap();
    let login = serde_json::json!({ "key": key.trim() }).to_string();
    wait_for("a lasting answer", || {
        let mut raw = Raw::connect(profile);
        let entered = raw.request("POST", "/v1/login", login.as_bytes()).ok()?;
        match entered.json["error"].as_str() {
            Some("unavailable" | "superseded") => return None,
            Some(_) => return Some(Err(entered.status)),
            None => raw.token = entered.json["token"].as_str().map(Into::into),
        }
        let count = raw.request("GET", AVERAGE, b"").ok()?.json["count"].as_i64()?;
        _ = raw.request("POST", "/v1/logout", b"");
        Some(Ok(count))
    })
}

/// One session that writes and reads without a pause, and takes any failure for a fault.
struct Steady(Arc<(AtomicI64, AtomicBool)>, JoinHandle<()>);

impl Steady {
    fn start(profile: &Profile) -> Self {
        let (shared, mut session) =
            (Arc::<(AtomicI64, AtomicBool)>::default(), Raw::logged_in(profile));
        let own = shared.clone();
        let thread = thread::spawn(move || {
            while !own.1.load(SeqCst) {
                let next = own.0.load(SeqCst);
                session.post("/v1/metrics", &readings(next..next + 1, 1.0)).ok();
                assert_eq!(session.get(AVERAGE).ok()["count"], next + 1);
                own.0.fetch_add(1, SeqCst);
            }
            session.logout();
        });
        Self(shared, thread)
    }

    fn progress(&self) {
        let goal = self.0.0.load(SeqCst) + 3;
        wait_until("more writes", || {
            assert!(!self.1.is_finished(), "an operation failed");
            self.0.0.load(SeqCst) >= goal
        });
    }

    /// How many readings it wrote.
    fn stop(self) -> i64 {
        self.0.1.store(true, SeqCst);
        self.1.join().unwrap();
        self.0.0.load(SeqCst)
    }
}

fn write(profile: &Profile, minutes: std::ops::Range<i64>) {
    count(profile).unwrap();
    let mut session = Raw::logged_in(profile);
    session.post("/v1/metrics", &readings(minutes, 1.0)).ok();
    session.logout();
}
