//! A connection's first bytes: perhaps a PROXY header, and then the hello.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ipnet::IpNet;
use standby_proto::{Domain, UserName};

use crate::{config::Config, hello::HelloReader, proxy, rejection::Rejection};

/// Four times a browser's hello with a post-quantum key share.
pub(super) const USUAL_HELLO: usize = 8 << 10;
/// A hello at a byte a record is 384 KiB, so only so many larger ones are held at once.
const MAX_LARGE_HELLOS: usize = 128;

/// What one thread needs to know to hear a greeting.
#[derive(Clone)]
pub(super) struct Rules {
    domain: Domain,
    trusted_proxies: Vec<IpNet>,
    /// Each large hello has a clone, which counts them however they end.
    large: Arc<()>,
    max_large: usize,
    pub(super) deadline: Duration,
    /// This thread's share.
    pub(super) max_pending: usize,
}

impl Rules {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            domain: config.domain.clone(),
            trusted_proxies: config.trusted_proxies.clone(),
            large: Arc::new(()),
            max_large: MAX_LARGE_HELLOS + config.threads,
            deadline: config.limits.hello_deadline,
            max_pending: config.limits.pending_hellos.div_ceil(config.threads),
        }
    }
}

/// What the client has sent, kept until an instance has answered it.
#[derive(Default)]
pub(super) struct Hello {
    pub(super) bytes: Vec<u8>,
    large: Option<Arc<()>>,
}

pub(super) struct Greeting {
    pub(super) hello: Hello,
    /// The peer, or the client for whom a proxy speaks.
    pub(super) client: IpAddr,
    awaits_header: bool,
    reader: HelloReader,
}

impl Greeting {
    pub(super) fn new(peer: IpAddr, rules: &Rules) -> Self {
        let client = peer.to_canonical();
        let awaits_header = rules.trusted_proxies.iter().any(|network| network.contains(&client));
        Self { hello: Hello::default(), client, awaits_header, reader: HelloReader::default() }
    }

    /// Takes the next bytes. `None` means that more are needed.
    pub(super) fn hear(
        &mut self,
        bytes: &[u8],
        rules: &Rules,
    ) -> Result<Option<UserName>, Rejection> {
        let Hello { bytes: received, large } = &mut self.hello;
        received.extend_from_slice(bytes);
        if self.awaits_header {
            let Some(header) = proxy::parse(received)? else { return Ok(None) };
            received.drain(..header.len);
            self.client = header.client.unwrap_or(self.client);
            self.awaits_header = false;
        }
        if received.len() > USUAL_HELLO && large.is_none() {
            if Arc::strong_count(&rules.large) >= rules.max_large {
                return Err(Rejection::TooManyHellos);
            }
            *large = Some(rules.large.clone());
        }
        self.reader.read(received, &rules.domain)
    }
}
