//! When a user's instance calls its services: after a login or a commit, beside the user's requests
//! and never in their way. The instance stays for one last round after the last logout.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use standby_proto::{UserName, api::ErrorCode};
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::{call, shares};
use crate::{error::Error, instance::Instance};

/// Lets a short session finish first, and several writes share a call.
const PAUSE: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// Also how often a long session asks what has been published.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Courier {
    state: Mutex<State>,
    wake: Notify,
    /// The number of the last round that has ended.
    finished: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    /// Whether the user has ever shared, if that is known.
    has_shares: Option<bool>,
    wanted_since: Option<Instant>,
    is_urgent: bool,
    begun: u64,
    /// Why the last call to each service failed.
    problems: BTreeMap<UserName, String>,
}

impl State {
    fn due(&self) -> Option<Instant> {
        let since = self.wanted_since.filter(|_| self.has_shares != Some(false))?;
        Some(if self.is_urgent { since } else { since + PAUSE })
    }
}

impl Courier {
    /// Asks for a round.
    pub(crate) fn want(&self) {
        self.state().wanted_since.get_or_insert_with(Instant::now);
        self.wake.notify_one();
    }

    /// Resolves once a round that begins after this call has ended.
    pub(crate) fn round(&self) -> impl Future<Output = ()> + Send + use<> {
        let (mut finished, mut state) = (self.finished.subscribe(), self.state());
        (state.has_shares, state.is_urgent) = (None, true);
        let awaited = state.begun + 1;
        drop(state);
        self.want();
        async move { drop(finished.wait_for(|finished| *finished >= awaited).await.map(drop)) }
    }

    /// Whether an instance that nobody is logged in to may leave. If not, it hurries.
    pub(crate) fn lets_go(&self) -> bool {
        let mut state = self.state();
        if state.due().is_some() {
            state.is_urgent = true;
            self.wake.notify_one();
            return false;
        }
        state.begun == *self.finished.borrow()
    }

    /// Takes the answer of `has_shares`, if a round is waiting for it.
    pub(crate) fn learn(&self, has_shares: impl FnOnce() -> Option<bool>) {
        let mut state = self.state();
        if state.has_shares.is_none() && state.wanted_since.is_some() && !state.is_urgent {
            state.has_shares = has_shares();
        }
    }

    /// What it knew of the shares may be out of date.
    pub(crate) fn forget(&self) {
        self.state().has_shares = None;
    }

    pub(crate) fn problem(&self, service: &UserName) -> Option<String> {
        self.state().problems.get(service).cloned()
    }

    /// Waits for a round to be due, or until `at_the_latest`, and returns its number.
    async fn begin(&self, at_the_latest: Option<Instant>) -> u64 {
        loop {
            let due = self.state().due().into_iter().chain(at_the_latest).min();
            match due {
                Some(due) if due <= Instant::now() => break,
                Some(due) => drop(timeout_at(due, self.wake.notified()).await),
                None => self.wake.notified().await,
            }
        }
        let mut state = self.state();
        (state.wanted_since, state.is_urgent) = (None, false);
        state.begun += 1;
        state.begun
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The courier's task, for as long as the instance lives. Each service has a call of its own, so
/// that a slow one does not hold up another's messages.
pub(crate) async fn run_errands(instance: Arc<Instance>) {
    let (courier, mut calls) = (&instance.courier, JoinSet::new());
    // For each service that is being called, whether it has been wanted again since.
    let mut calling = BTreeMap::new();
    let (mut round, mut retry, mut again) = (0, FIRST_RETRY, None);
    loop {
        let wanted = tokio::select! {
            number = courier.begin(again) => {
                round = number;
                let services = shared_with(&instance).await;
                // Not if the vault is closed, or the user shares with nobody.
                let goes_on = services.as_ref().map_or_else(|it| it.api.code != ErrorCode::NoSession, |it| !it.is_empty());
                again = goes_on.then(|| Instant::now() + LONGEST_WAIT);
                services.unwrap_or_default()
            }
            Some(Ok((service, outcome))) = calls.join_next() => {
                let is_wanted = calling.remove(&service) == Some(true);
                if let Err(problem) = outcome {
                    again = again.map(|again: Instant| again.min(Instant::now() + retry));
                    retry = (retry * 2).min(LONGEST_WAIT);
                    courier.state().problems.insert(service, problem);
                    Vec::new()
                } else {
                    let problems = &mut courier.state().problems;
                    problems.remove(&service);
                    retry = if problems.is_empty() { FIRST_RETRY } else { retry };
                    Vec::from_iter(is_wanted.then_some(service))
                }
            }
        };
        for service in wanted {
            if !*calling.entry(service.clone()).and_modify(|again| *again = true).or_insert(false) {
                let instance = instance.clone();
                calls
                    .spawn(async move { (service.clone(), call::make(&instance, &service).await) });
            }
        }
        if calling.is_empty() {
            courier.finished.send_replace(round);
            instance.changed.notify_one();
        }
    }
}

async fn shared_with(instance: &Arc<Instance>) -> Result<Vec<UserName>, Error> {
    call::with_vault(instance, |vault, account| {
        let all = vault.peek(shares::all)?.into_iter().filter(|it| it.is_active(account.epoch));
        Ok(all.map(|it| it.share.service.name().clone()).collect())
    })
    .await
}
