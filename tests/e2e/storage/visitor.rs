//! A client that persists through failures, and one that writes without a pause.

use std::{
    fs,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
};

use serde_json::{Value, json};
use standby_client::Profile;
use standby_testkit::{Raw, Response, wait_for, wait_until};

use crate::{AVERAGE, readings};

pub(super) const METRICS: &str = "/v1/metrics";

pub(super) struct Visitor {
    profile: Profile,
    session: Option<Raw>,
}

impl Visitor {
    pub(super) fn new(profile: Profile) -> Self {
        Self { profile, session: None }
    }

    #[track_caller]
    pub(super) fn write(&mut self, minutes: Range<i64>, power: f64) -> Value {
        self.persist("POST", METRICS, &readings(minutes, power).to_string()).ok()
    }

    /// The count and the mean power of all readings.
    #[track_caller]
    pub(super) fn average(&mut self) -> (i64, f64) {
        let average = self.persist("GET", AVERAGE, "").ok();
        (average["count"].as_i64().unwrap(), average["power"].as_f64().unwrap_or_default())
    }

    /// One attempt. `None` if the connection broke.
    pub(super) fn attempt(&mut self, method: &str, path: &str, body: &str) -> Option<Response> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => match self.log_in(None)? {
                (session, Response { status: 200, .. }) => session,
                (_, refusal) => return Some(refusal),
            },
        };
        let response = session.request(method, path, body.as_bytes()).ok()?;
        self.session = Some(session).filter(|_| response.status == 200);
        Some(response)
    }

    /// The first answer that is not worth a retry.
    #[track_caller]
    pub(super) fn persist(&mut self, method: &str, path: &str, body: &str) -> Response {
        wait_for("a lasting answer", || self.attempt(method, path, body).filter(is_lasting))
    }

    #[track_caller]
    pub(super) fn show(&self, receipt: &Value) -> Response {
        wait_for("a lasting answer", || Some(self.log_in(Some(receipt))?.1).filter(is_lasting))
    }

    pub(super) fn leave(&mut self) {
        if let Some(mut session) = self.session.take() {
            _ = session.request("POST", "/v1/logout", b"");
        }
    }

    fn log_in(&self, receipt: Option<&Value>) -> Option<(Raw, Response)> {
        let key = fs::read_to_string(self.profile.file(Profile::DATA_KEY)).unwrap();
        let login = json!({ "key": key.trim(), "receipt": receipt }).to_string();
        let mut session = Raw::connect(&self.profile);
        let response = session.request("POST", "/v1/login", login.as_bytes()).ok()?;
        session.token = response.json["token"].as_str().map(str::to_owned);
        Some((session, response))
    }
}

fn is_lasting(response: &Response) -> bool {
    !matches!(response.json["error"].as_str(), Some("unavailable" | "superseded" | "no_session"))
}

/// Appends batches of readings, each sent until it is acknowledged.
pub(super) struct Writer {
    acknowledged: Arc<AtomicI64>,
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Writer {
    pub(super) const BATCH: i64 = 50;

    pub(super) fn start(profile: Profile) -> Self {
        let (acknowledged, stop) = (Arc::<AtomicI64>::default(), Arc::<AtomicBool>::default());
        let (count, stopped) = (acknowledged.clone(), stop.clone());
        let thread = thread::spawn(move || {
            let mut visitor = Visitor::new(profile);
            while !stopped.load(SeqCst) {
                let next = count.load(SeqCst);
                let batch = readings(next..next + Self::BATCH, 1.0).to_string();
                let answer = visitor.persist("POST", METRICS, &batch);
                if answer.json["error"] == "forbidden" {
                    return;
                }
                answer.ok();
                count.fetch_add(Self::BATCH, SeqCst);
            }
            visitor.leave();
        });
        Self { acknowledged, stop, thread }
    }

    /// Waits for two more batches, and returns how many readings have been acknowledged.
    pub(super) fn progress(&self) -> i64 {
        let goal = self.acknowledged.load(SeqCst) + 2 * Self::BATCH;
        wait_until("more writes", || {
            assert!(!self.thread.is_finished(), "the writer was refused");
            self.acknowledged.load(SeqCst) >= goal
        });
        self.acknowledged.load(SeqCst)
    }

    pub(super) fn is_locked_out(&self) -> bool {
        self.thread.is_finished()
    }

    pub(super) fn stop(self) -> i64 {
        self.stop.store(true, SeqCst);
        self.thread.join().unwrap();
        self.acknowledged.load(SeqCst)
    }
}
