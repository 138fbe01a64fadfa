//! One simulated user's sessions.

use std::{ops::Range, path::Path, time::Duration};

use standby_client::{Client, Profile, Session};
use standby_meter_client::MeterSession;
use tokio::{sync::watch, time::Instant};

use crate::{
    Error, Operation, Report, Sample, Visit, Work,
    alarms::Alarms,
    history::{History, PER_HOUR},
};

/// A timer can fire a millisecond late, which would count against the service. So requests leave
/// a little early, and one that does is timed from when it left.
const TIMER_SLACK: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct User {
    customer: Client,
    meter: Option<Client>,
    history: History,
    alarms: Alarms,
}

/// Times operations, and tells when the next is due.
pub(crate) struct Clock {
    pub(crate) report: Report,
    pub(crate) start: Instant,
    pub(crate) visit: usize,
    pub(crate) user: String,
    pub(crate) stopped: watch::Receiver<bool>,
}

impl User {
    pub(crate) fn load(dir: &Path) -> Result<Self, Error> {
        let client = |role| {
            Client::new(Profile::load(&dir.join(role))?).map(Client::without_saving_receipts)
        };
        let meter = dir.join("meter").exists().then(|| client("meter")).transpose()?;
        // The customer's login has shown that the address is right, so a first push is retried too.
        let meter = meter.map(|meter| meter.with_patience(PATIENCE));
        let (history, alarms) = (History::new(), Alarms::default());
        Ok(Self { customer: client("customer")?, meter, history, alarms })
    }

    pub(crate) fn name(&self) -> String {
        self.customer.profile().settings().user.to_string()
    }

    pub(crate) fn has_written(&self) -> bool {
        self.history.len + self.alarms.len > 0
    }

    /// Writes an hour of readings, for averages to be asked about.
    pub(crate) async fn prepare(&mut self, clock: &mut Clock) {
        let Some(mut session) = clock.login(&self.customer, Instant::now()).await else { return };
        self.sweep(clock, &mut session).await;
        self.push(clock, &mut session, 1).await;
        clock.logout(session, Instant::now()).await;
    }

    /// Asks about everything that was acknowledged.
    pub(crate) async fn verify(&mut self, clock: &mut Clock) {
        let Some(mut session) = clock.login(&self.customer, Instant::now()).await else { return };
        self.query(clock, &mut session, 0..self.history.len, Instant::now()).await;
        self.sweep(clock, &mut session).await;
        clock.logout(session, Instant::now()).await;
    }

    pub(crate) async fn visit(&mut self, clock: &mut Clock, visit: Visit) {
        let begin = clock.start + visit.at;
        if !clock.wait(begin).await {
            return;
        }
        let client = match (visit.work, &self.meter) {
            (Work::Meter { .. }, Some(meter)) => meter,
            _ => &self.customer,
        };
        let Some(mut session) = clock.login(client, begin).await else { return };
        let end = match visit.work {
            Work::Meter { hours } => {
                self.push(clock, &mut session, hours).await;
                Instant::now()
            }
            Work::Customer { .. } if visit.stay.is_zero() => Instant::now(),
            Work::Customer { interval, write_ratio } => {
                // A random phase, or users who came together would ask together for ever.
                let (mut due, end) =
                    (begin + interval.mul_f64(fastrand::f64()), begin + visit.stay);
                while due < end && clock.wait(due).await {
                    if fastrand::f64() < write_ratio {
                        self.add_alarm(clock, &mut session, due).await;
                    } else {
                        self.query(clock, &mut session, self.history.random_range(), due).await;
                    }
                    due += interval.max(Duration::from_micros(1));
                }
                clock.wait(end).await;
                end
            }
        };
        clock.logout(session, end).await;
    }

    async fn push(&mut self, clock: &mut Clock, session: &mut Session, hours: u32) {
        let readings = self.history.next(u64::from(hours) * PER_HOUR);
        let (due, before) = (Instant::now(), session.retries());
        let result = session.write_readings(&readings).await;
        if clock.record(Operation::LongWrite, due, session.retries() - before, result).is_some() {
            self.history.len += readings.len() as u64;
        }
    }

    async fn add_alarm(&mut self, clock: &mut Clock, session: &mut Session, due: Instant) {
        let (due, before) = (due.min(Instant::now()), session.retries());
        let result = session.write_alarms(&[self.alarms.next()]).await;
        if clock.record(Operation::Write, due, session.retries() - before, result).is_some() {
            self.alarms.len += 1;
        }
    }

    async fn sweep(&mut self, clock: &mut Clock, session: &mut Session) {
        match self.alarms.sweep(session).await {
            Ok(0) => {}
            Ok(lost) => {
                clock.report.wrong += 1;
                clock.report.blame(format!("{}: acknowledged alarms lost: {lost}", clock.user));
            }
            Err(error) => clock.report.blame(format!("{}: removing alarms: {error}", clock.user)),
        }
    }

    async fn query(&self, clock: &mut Clock, session: &mut Session, of: Range<u64>, due: Instant) {
        let (due, before) = (due.min(Instant::now()), session.retries());
        let result = session.average(&self.history.selection(&of)).await;
        let average = clock.record(Operation::QueryAvg, due, session.retries() - before, result);
        if let Some(Err(fault)) = average.map(|average| self.history.check(&of, &average)) {
            clock.report.wrong += 1;
            clock.report.blame(format!("{}: a wrong answer: {fault}", clock.user));
        }
    }
}

impl Clock {
    /// False if the load has been stopped.
    async fn wait(&mut self, due: Instant) -> bool {
        let wake = due - TIMER_SLACK;
        if wake > Instant::now() {
            let stopped = self.stopped.wait_for(|stopped| *stopped);
            let _ = tokio::time::timeout_at(wake, stopped).await;
        }
        !*self.stopped.borrow()
    }

    async fn login(&mut self, client: &Client, due: Instant) -> Option<Session> {
        let due = due.min(Instant::now());
        let result = client.login().await;
        self.record(Operation::Login, due, result.as_ref().map_or(0, Session::retries), result)
    }

    async fn logout(&mut self, session: Session, due: Instant) {
        let due = due.min(Instant::now());
        let result = session.logout().await;
        self.record(Operation::Logout, due, 0, result);
    }

    fn record<T>(
        &mut self,
        operation: Operation,
        due: Instant,
        retries: u64,
        result: Result<T, standby_client::Error>,
    ) -> Option<T> {
        self.report.samples.push(Sample {
            operation,
            visit: self.visit,
            due: due - self.start,
            latency: due.elapsed(),
            retries: retries as u32,
            failed: result.is_err(),
        });
        let blame = |error| self.report.blame(format!("{}: {operation}: {error}", self.user));
        result.map_err(blame).ok()
    }
}
