//! One client connection, from its hello to the end of its handshake.

use std::{sync::Arc, time::Duration};

use standby_pki::{Client, tls};
use standby_proto::{Der, UserName};
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    time::{Instant, timeout_at},
};
use tokio_rustls::StartHandshake;

use crate::{lease::Lease, records, task::erased, wire::Wire};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

pub type TlsStream = tokio_rustls::server::TlsStream<Wire>;

/// A connection that has had no byte in reply.
pub struct Hello {
    handshake: StartHandshake<Wire>,
    records: Vec<u8>,
    /// By when its user must have proved themselves.
    pub deadline: Instant,
}

pub struct Authenticated {
    pub stream: TlsStream,
    pub peer: Arc<Peer>,
}

/// A client whose handshake has finished.
pub struct Peer {
    pub client: Client,
    pub chain: Vec<Der>,
}

impl Hello {
    pub(crate) async fn read(mut stream: Wire) -> Option<Self> {
        let deadline = Instant::now() + HANDSHAKE_TIMEOUT;
        match timeout_at(deadline, records::read_hello(&mut stream)).await.ok()? {
            Ok((accepted, records)) => {
                let handshake = StartHandshake::from_parts(accepted, stream);
                Some(Self { handshake, records, deadline })
            }
            Err(alert) => {
                stream.write_all(&alert).await.ok()?;
                stream.linger().await;
                None
            }
        }
    }

    /// Only the authority says what the domain is, so without a lease any will do.
    pub(crate) fn names(&self, lease: Option<&Lease>, user: &UserName) -> bool {
        let hello = self.handshake.client_hello();
        let named = hello.server_name().and_then(|host| match lease {
            Some(lease) => lease.grant().admission.domain.user_of(host),
            None => host.split('.').next()?.parse().ok(),
        });
        named.as_ref() == Some(user)
    }

    pub fn offers(&self, protocol: &[u8]) -> bool {
        self.handshake.client_hello().alpn().is_some_and(|mut all| all.any(|it| it == protocol))
    }

    /// Resolves once `user` has proved their key, or with `None` if that does not happen. ALPN
    /// offers `protocols`, or else HTTP/1.
    pub async fn answer(
        self,
        lease: &Lease,
        user: UserName,
        protocols: Option<Vec<Vec<u8>>>,
    ) -> Option<Authenticated> {
        drop(self.records);
        let groups = self.handshake.client_hello().named_groups().unwrap_or_default();
        let mut config =
            tls::instance(&lease.key, lease.chain(), lease.clients.clone(), user, groups);
        if let Some(protocols) = protocols {
            Arc::get_mut(&mut config)?.alpn_protocols = protocols;
        }
        let handshake = self.handshake.into_stream(config).into_fallible();
        let stream = match timeout_at(self.deadline, handshake).await.ok()? {
            Ok(stream) => stream,
            Err((_, stream)) => {
                // Apart, so that the reservation ends now and the client still sees the alert.
                tokio::spawn(erased(stream.linger()));
                return None;
            }
        };
        let certs = stream.get_ref().1.peer_certificates()?;
        let client = Client::named_by(certs.first()?).ok()?;
        let chain = certs.iter().map(|cert| cert.to_vec().into()).collect();
        Some(Authenticated { stream, peer: Arc::new(Peer { client, chain }) })
    }

    /// The hello and the rest of the connection, for somebody else to answer.
    pub fn hand_over(self) -> (Vec<u8>, TcpStream) {
        (self.records, self.handshake.io.into_tcp())
    }
}
