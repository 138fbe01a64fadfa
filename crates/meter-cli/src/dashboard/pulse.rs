//! Asks the service each second, while a page is open, whether it is there and the readings are the same.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use serde::Serialize;
use standby_client::{Error, ErrorCode, Session};
use standby_meter_client::MeterSession;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use crate::extent::END_OF_TIME;

const PERIOD: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(3);
/// The page takes a longer silence for a dashboard that hangs.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Pulse {
    feed: watch::Sender<Feed>,
    wanted: Notify,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Feed {
    /// Rises with each piece of news.
    version: u64,
    problem: Option<Problem>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Problem {
    message: String,
    /// The account is erased, or this profile's key or certificate opens it no more.
    is_final: bool,
    #[serde(skip)]
    pub(super) status: StatusCode,
}

impl Pulse {
    /// Runs until it is dropped.
    pub(super) async fn keep(&self, session: &mut Session) -> Result<()> {
        let mut last = None;
        loop {
            self.wanted.notified().await;
            let found = match timeout(DEADLINE, fingerprint(session)).await {
                Ok(found) => found.map_err(|error| Problem::of(&error)),
                Err(_) => Err(Problem::saying("The service does not answer.")),
            };
            if last.as_ref() != Some(&found) {
                let problem = last.insert(found).clone().err();
                self.feed.send_modify(|feed| *feed = Feed { version: feed.version + 1, problem });
            }
            sleep(PERIOD).await;
        }
    }

    /// Answers once there is news after the version `seen`, or in a moment anyway.
    pub(super) async fn after(&self, seen: u64) -> Feed {
        self.wanted.notify_one();
        let mut feed = self.feed.subscribe();
        let _ = timeout(LONGEST_WAIT, feed.wait_for(|feed| feed.version != seen)).await;
        feed.borrow().clone()
    }

    /// Waits for the next failure.
    pub(super) async fn fails(&self) -> Problem {
        let mut feed = self.feed.subscribe();
        loop {
            let _ = feed.changed().await;
            if let Some(problem) = feed.borrow().problem.clone() {
                return problem;
            }
        }
    }
}

impl Problem {
    pub(super) fn saying(message: &str) -> Self {
        Self { message: message.into(), is_final: false, status: StatusCode::BAD_GATEWAY }
    }

    pub(super) fn of(error: &anyhow::Error) -> Self {
        let code = error.downcast_ref().and_then(Error::code);
        let is_final = matches!(code, Some(ErrorCode::Forbidden | ErrorCode::WrongKey));
        let status = if code.is_some_and(|it| it.status() < 500) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::BAD_GATEWAY
        };
        Self { message: format!("{error:#}"), is_final, status }
    }
}

/// A new value at an old time changes the totals, and nothing else.
async fn fingerprint(session: &mut Session) -> Result<String> {
    Ok(serde_json::to_string(&session.buckets(&[0, END_OF_TIME], None).await?)?)
}
