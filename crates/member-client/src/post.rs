//! An address at which a member is kept running. Each one that it starts is a new member.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::{Host, Status};

const WATCH_EVERY: Duration = Duration::from_millis(20);

pub struct Post {
    start: Box<dyn Fn() -> Result<Arc<Host>> + Send + Sync>,
    host: Mutex<Arc<Host>>,
}

impl Post {
    pub fn open(
        start: impl Fn() -> Result<Arc<Host>> + Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { host: start()?.into(), start: Box::new(start) }))
    }

    pub fn host(&self) -> Arc<Host> {
        self.host.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn status(&self) -> Option<Status> {
        self.host().status()
    }

    /// Replaces each member that exits. It returns only if one could not start.
    pub async fn keep(&self) -> Result<()> {
        loop {
            let (host, mut has_answered) = (self.host(), false);
            let exit = loop {
                has_answered |= host.status().is_some();
                match host.exit() {
                    Some(exit) => break exit,
                    None => sleep(WATCH_EVERY).await,
                }
            };
            let has_failed = exit.code().is_some_and(|code| code != 0);
            ensure!(
                has_answered || !has_failed,
                "the member could not start ({exit}): see its log"
            );
            if !exit.success() {
                tracing::warn!("a member of the authority's group ended ({exit}), and is replaced");
            }
            let next = tokio::task::block_in_place(&self.start)?;
            *self.host.lock().unwrap_or_else(PoisonError::into_inner) = next;
        }
    }

    /// Asks the member to leave, and waits until it has. [`Self::keep`] must have been stopped.
    pub async fn vacate(&self) {
        let host = self.host();
        let mut has_heard = false;
        while host.exit().is_none() {
            // One that is still starting, or is too busy, is asked again.
            if !has_heard {
                let asked = host.clone();
                let answer = tokio::task::spawn_blocking(move || asked.leave()).await;
                has_heard = matches!(answer, Ok(Ok(())));
            }
            sleep(WATCH_EVERY).await;
        }
    }
}
