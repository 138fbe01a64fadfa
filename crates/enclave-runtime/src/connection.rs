//! A client's connection: HTTP after its handshake, and what that means for the instance's life.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use standby_instance::{Authenticated, Charge, Hello, Lease, Presence, Share};
use standby_proto::{UserName, api::ApiError, instance::Report};
use tokio::{
    sync::{Notify, watch},
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

use crate::{
    allowance::Allowance,
    dispatch::{Switchboard, close_after},
    stream::{MAX_HEAD_BYTES, Stream},
};

/// The least time that a connection may be quiet. It gets a session's idle timeout if that is more.
const QUIET_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a connection that will not be served has to ask something, and so learn why.
const TIME_TO_BE_REFUSED: Duration = Duration::from_secs(2);
/// The same, while several others wait. It is enough for a request that came with the handshake.
const TIME_IN_A_CROWD: Duration = Duration::from_millis(20);
const TIME_TO_CLOSE_VAULT: Duration = Duration::from_secs(1);

impl standby_instance::Occupant for Switchboard {
    type Client = Authenticated;

    fn lease(&self) -> Option<&Arc<Lease>> {
        Some(&self.instance.lease)
    }

    fn changed(&self) -> &Notify {
        &self.instance.changed
    }

    fn strangers(&self) -> Option<&Share> {
        Some(&self.instance.allowances.strangers)
    }

    async fn answer(self: Arc<Self>, hello: Hello, user: UserName) -> Option<Authenticated> {
        hello.answer(&self.instance.lease, user, None).await
    }

    async fn serve(self: Arc<Self>, mut client: Authenticated, wind_down: watch::Receiver<()>) {
        let Some(handshake) = client.stream.get_mut().0.settle() else { return };
        let allowance = self.instance.allowance(&client.peer.client.role);
        let has_unread = match allowance.clone().and_then(|it| Ok((it, it.connection()?))) {
            Ok((allowance, (_place, charge))) => {
                drop(handshake);
                self.converse(&mut client, Ok(allowance), charge, wind_down).await
            }
            Err(refusal) => {
                let place = allowance.map(|allowance| allowance.refusal());
                let patience =
                    if matches!(place, Ok(None)) { TIME_IN_A_CROWD } else { TIME_TO_BE_REFUSED };
                let refusing = self.converse(&mut client, Err(&refusal), handshake, wind_down);
                timeout(patience, refusing).await.unwrap_or(false)
            }
        };
        if has_unread {
            let lingering = client.stream.into_inner().0.linger();
            lingering.await;
        }
    }

    fn presence(&self) -> Presence {
        match self.instance.sessions.expire() {
            Some(expiry) => Presence::Session(expiry),
            None if self.instance.sessions.is_deserted() && self.instance.courier.lets_go() => {
                Presence::Deserted
            }
            None => Presence::Visit,
        }
    }

    fn reports(&self) -> Vec<Report> {
        let commits = self.instance.commits.lock();
        commits.map(|mut commits| std::mem::take(&mut *commits)).unwrap_or_default()
    }

    fn rest(self: Arc<Self>) {
        self.close_vault();
    }

    fn end(&self) {
        self.instance.end();
    }

    fn is_ending(&self) -> bool {
        self.instance.is_ending()
    }

    async fn finish(self: Arc<Self>, is_orphan: bool) {
        if !is_orphan {
            let _ = timeout(TIME_TO_CLOSE_VAULT, self.close_vault()).await;
        }
    }
}

impl Switchboard {
    /// Answers requests until the connection ends. Returns whether the last was not read to its end.
    async fn converse(
        &self,
        Authenticated { stream, peer }: &mut Authenticated,
        allowance: Result<&Arc<Allowance>, &ApiError>,
        mut charge: Charge,
        mut wind_down: watch::Receiver<()>,
    ) -> bool {
        let [used, unread, is_answering, is_unwanted] = &<[AtomicBool; 4]>::default();
        let (peer, sessions) = (&*peer, &self.instance.sessions);
        let answer = service_fn(move |request| {
            used.store(true, Ordering::Relaxed);
            is_answering.store(true, Ordering::Relaxed);
            async move {
                let (mut response, read_whole) = self.respond((peer, allowance), request).await;
                if is_unwanted.swap(false, Ordering::Relaxed) && sessions.is_deserted() {
                    close_after(&mut response);
                }
                is_answering.store(false, Ordering::Relaxed);
                unread.store(!read_whole, Ordering::Relaxed);
                Ok::<_, Infallible>(response)
            }
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.instance.sessions.idle_timeout.max(QUIET_TIMEOUT))
                .max_buf_size(MAX_HEAD_BYTES)
                .half_close(true)
                .serve_connection(
                    TokioIo::new(Stream::new(stream, &mut charge, is_answering)),
                    answer
                )
        );
        loop {
            tokio::select! {
                _ = &mut connection => return unread.load(Ordering::Relaxed),
                // A request in progress may be a login, and so may the first of a new connection.
                Ok(()) = wind_down.changed() => {
                    let is_busy = is_answering.load(Ordering::Relaxed);
                    is_unwanted.store(is_busy, Ordering::Relaxed);
                    let is_idle = used.load(Ordering::Relaxed) && !is_busy;
                    if self.instance.is_ending() || (is_idle && sessions.is_deserted()) {
                        connection.as_mut().graceful_shutdown();
                    }
                }
            }
        }
    }

    fn close_vault(self: Arc<Self>) -> JoinHandle<()> {
        spawn_blocking(move || self.instance.close_vault())
    }
}
