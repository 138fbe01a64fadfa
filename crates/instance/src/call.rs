//! A connection from a user's instance to a service's, through a router like any client's.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use rustls::pki_types::ServerName;
use standby_pki::tls;
use standby_proto::{
    UserName,
    authority::{Call, Reason, Refusal, Reply},
    sharing::{Charter, Pass},
};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::lease::{Lease, unexpected};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The way to one service, for the next few minutes.
pub struct Way {
    pub charter: Charter,
    /// The authority's time, in Unix seconds.
    pub now: u64,
    pub host: String,
    routers: Vec<SocketAddr>,
    tls: TlsConnector,
}

impl Lease {
    /// It blocks, on the authority and on the routers' names.
    pub fn way_to(&self, service: &UserName) -> Result<Way, Refusal> {
        let Reply::Pass(pass) = self.call(Call::Pass { service: service.clone() })? else {
            return Err(unexpected());
        };
        if self.routers.is_empty() {
            let cause = "no service can be reached until the owner gives the wrappers `--router`";
            return Err(Reason::Invalid.because(cause));
        }
        let tls = tls::to_service(&self.key, &pass, &self.app);
        let tls = tls.map_err(|error| Reason::Failed.because(error))?.into();
        let mut routers =
            Vec::from_iter(self.routers.iter().flat_map(|it| it.to_socket_addrs()).flatten());
        let first = usize::from(standby_proto::random_bytes::<1>()[0]).checked_rem(routers.len());
        routers.rotate_left(first.unwrap_or(0));
        let (Pass { charter, now, .. }, domain) = (pass, &self.grant().admission.domain);
        Ok(Way { charter, now, host: domain.host_of(service), routers, tls })
    }
}

impl Way {
    /// Whoever answers is an admitted instance of this application, and so is bound to the service:
    /// an instance finishes a handshake only for the account that the client's certificate names.
    pub async fn connect(&self) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
        let mut failure = io::Error::other("no router's name can be found");
        for router in &self.routers {
            match timeout(CONNECT_TIMEOUT, TcpStream::connect(router))
                .await
                .unwrap_or_else(|it| Err(it.into()))
            {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    return self.tls.connect(name, stream).await;
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}
