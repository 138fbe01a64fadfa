//! One client connection: its hello, its handshake, then HTTP.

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
use standby_pki::{Client, tls};
use standby_proto::UserName;
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    sync::watch,
    time::{Instant, timeout, timeout_at},
};
use tokio_rustls::{StartHandshake, server::TlsStream};

use crate::{
    dispatch::Service,
    hello,
    instance::{Instance, Peer},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// The least time that a connection may be quiet. It gets a session's idle timeout if that is more.
const QUIET_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Closing on a client that is still sending would reset the connection, and lose the reply.
const LINGER: Duration = Duration::from_secs(5);

pub(crate) struct Hello {
    handshake: StartHandshake<TcpStream>,
    deadline: Instant,
}

pub(crate) struct Authenticated {
    stream: TlsStream<TcpStream>,
    peer: Arc<Peer>,
}

pub(crate) async fn read_hello(mut stream: TcpStream) -> Option<Hello> {
    stream.set_nodelay(true).ok()?;
    let deadline = Instant::now() + HANDSHAKE_TIMEOUT;
    match timeout_at(deadline, hello::read(&mut stream)).await.ok()? {
        Ok(accepted) => {
            Some(Hello { handshake: StartHandshake::from_parts(accepted, stream), deadline })
        }
        Err(alert) => {
            stream.write_all(&alert).await.ok()?;
            linger(stream).await;
            None
        }
    }
}

impl Hello {
    pub(crate) fn names(&self, instance: &Instance, user: &UserName) -> bool {
        let domain = &instance.lease.grant().admission.domain;
        let hello = self.handshake.client_hello();
        hello.server_name().and_then(|host| domain.user_of(host)).as_ref() == Some(user)
    }

    /// Resolves once `user` has proved their key, or with `None` if that does not happen.
    pub(crate) fn answer(
        self,
        instance: &Instance,
        user: UserName,
    ) -> impl Future<Output = Option<Authenticated>> + use<> {
        let lease = &instance.lease;
        let config = tls::instance(&lease.key, lease.chain(), instance.clients.clone(), user);
        async move {
            let handshake = self.handshake.into_stream(config).into_fallible();
            let stream = match timeout_at(self.deadline, handshake).await.ok()? {
                Ok(stream) => stream,
                Err((_, stream)) => {
                    // Apart, so that the reservation ends now and the client still sees the alert.
                    tokio::spawn(linger(stream));
                    return None;
                }
            };
            let certs = stream.get_ref().1.peer_certificates()?;
            let client = Client::named_by(certs.first()?).ok()?;
            let chain = certs.iter().map(|cert| cert.to_vec().into()).collect();
            Some(Authenticated { stream, peer: Arc::new(Peer { client, chain }) })
        }
    }
}

impl Authenticated {
    pub(crate) async fn serve(mut self, service: Arc<Service>, mut wind_down: watch::Receiver<()>) {
        let (used, unread) = (&AtomicBool::new(false), &AtomicBool::new(false));
        {
            let (service, peer) = (&service, &self.peer);
            let answer = service_fn(move |request| async move {
                used.store(true, Ordering::Relaxed);
                let (response, read_whole) = service.answer(peer, request).await;
                unread.store(!read_whole, Ordering::Relaxed);
                Ok::<_, Infallible>(response)
            });
            let mut connection = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(service.instance.sessions.idle_timeout.max(QUIET_TIMEOUT))
                    .max_buf_size(MAX_HEAD_BYTES)
                    .half_close(true)
                    .serve_connection(TokioIo::new(&mut self.stream), answer)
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
            linger(self.stream.into_inner().0).await;
        }
    }
}

async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
