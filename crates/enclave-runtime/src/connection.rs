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
use standby_instance::{Authenticated, Hello, Lease, Presence, linger};
use standby_proto::{UserName, instance::Report};
use tokio::{
    sync::{Notify, watch},
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

use crate::dispatch::Service;

/// The least time that a connection may be quiet. It gets a session's idle timeout if that is more.
const QUIET_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: usize = 64 << 10;
const TIME_TO_CLOSE_VAULT: Duration = Duration::from_secs(1);

impl standby_instance::Service for Service {
    type Client = Authenticated;

    fn lease(&self) -> Option<&Arc<Lease>> {
        Some(&self.instance.lease)
    }

    fn changed(&self) -> &Notify {
        &self.instance.changed
    }

    async fn answer(self: Arc<Self>, hello: Hello, user: UserName) -> Option<Authenticated> {
        hello.answer(&self.instance.lease, user, None).await
    }

    async fn serve(self: Arc<Self>, mut client: Authenticated, mut wind_down: watch::Receiver<()>) {
        let (used, unread) = (&AtomicBool::new(false), &AtomicBool::new(false));
        {
            let (service, peer) = (&*self, &client.peer);
            let answer = service_fn(move |request| async move {
                used.store(true, Ordering::Relaxed);
                let (response, read_whole) = service.respond(peer, request).await;
                unread.store(!read_whole, Ordering::Relaxed);
                Ok::<_, Infallible>(response)
            });
            let mut connection = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(service.instance.sessions.idle_timeout.max(QUIET_TIMEOUT))
                    .max_buf_size(MAX_HEAD_BYTES)
                    .half_close(true)
                    .serve_connection(TokioIo::new(&mut client.stream), answer)
            );
            loop {
                tokio::select! {
                    _ = &mut connection => break,
                    // A connection that has asked nothing yet is probably about to log in.
                    Ok(()) = wind_down.changed() => {
                        if used.load(Ordering::Relaxed) || service.instance.is_ending() {
                            connection.as_mut().graceful_shutdown();
                        }
                    }
                }
            }
        }
        if unread.load(Ordering::Relaxed) {
            linger(client.stream.into_inner().0).await;
        }
    }

    fn presence(&self) -> Presence {
        match self.instance.sessions.expire() {
            Some(expiry) => Presence::Session(expiry),
            None if self.instance.sessions.is_deserted() => Presence::Deserted,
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

impl Service {
    fn close_vault(self: Arc<Self>) -> JoinHandle<()> {
        spawn_blocking(move || self.instance.close_vault())
    }
}
