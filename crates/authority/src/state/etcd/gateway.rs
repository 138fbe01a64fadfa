//! Calls to etcd's JSON gateway, at whichever member answers.
//!
//! The libraries for etcd, `etcd-client` and `etcd-rs`, use gRPC and need `protoc` to build.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use rustls::{
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use standby_pki::{Key, issue::key_pem, read_chain};
use ureq::{
    Agent,
    http::{StatusCode, Uri},
    tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig},
    unversioned::transport::DefaultConnector,
};

use super::{EtcdConfig, messages::Problem, resolver::OneHost};
use crate::{Error, state::Failure};

/// A member whose leader has died says nothing for 7 s, though an election takes about one.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(if cfg!(test) { 30_000 } else { 1_500 });
/// No attempt starts later than this, so a failure is known before an instance stops waiting.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE_AFTER_EVERY_MEMBER_FAILED: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: u64 = 16 << 20;
/// More than the server has requests in progress.
const KEPT_CONNECTIONS: usize = 64;

pub(super) struct Gateway {
    members: Vec<Member>,
    /// Counts failures, so it names the member in use once it is reduced to their number.
    current: AtomicUsize,
}

struct Member {
    url: String,
    agent: Agent,
}

enum Fault {
    /// Any member would say the same.
    Refused(String),
    Unanswered(String),
}

pub(super) struct Answer<T> {
    pub(super) reply: T,
    /// An earlier copy of the request went unanswered, and may yet take effect.
    pub(super) resent: bool,
}

impl Gateway {
    pub(super) fn new(config: &EtcdConfig) -> Result<Self, Error> {
        if config.endpoints.is_empty() {
            return Err(Error::Invalid("etcd needs the address of one member at least".into()));
        }
        let tls = tls(config)?;
        let members = config.endpoints.iter().map(|url| Member::new(url, tls.clone()));
        let first = usize::from(standby_proto::random_bytes::<1>()[0]);
        Ok(Self { members: members.collect::<Result<_, _>>()?, current: first.into() })
    }

    /// Sends `request` unchanged until a member answers it.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        request: &Value,
    ) -> Result<Answer<T>, Failure> {
        let (started, request) = (Instant::now(), request.to_string());
        let mut failures = 0;
        loop {
            let current = self.current.load(Relaxed);
            let member = &self.members[current % self.members.len()];
            let failure = |cause| Failure::Unavailable(format!("etcd at {}: {cause}", member.url));
            let cause = match member.call(path, &request) {
                Ok(reply) => return Ok(Answer { reply, resent: failures > 0 }),
                Err(Fault::Refused(cause)) => return Err(failure(cause)),
                Err(Fault::Unanswered(cause)) => cause,
            };
            // Requests that fail together move on by one member, and not by one each.
            let moved = self.current.compare_exchange(current, current + 1, Relaxed, Relaxed);
            if moved.is_ok() && failures == 0 {
                tracing::warn!("etcd at {} does not answer: {cause}", member.url);
            }
            if started.elapsed() >= PATIENCE {
                return Err(failure(cause));
            }
            failures += 1;
            if failures % self.members.len() == 0 {
                thread::sleep(PAUSE_AFTER_EVERY_MEMBER_FAILED);
            }
        }
    }

    #[cfg(test)]
    pub(super) fn prefer_first_member(&self) {
        self.current.store(0, Relaxed);
    }
}

impl Member {
    fn new(url: &str, tls: TlsConfig) -> Result<Self, Error> {
        let url = url.trim().trim_end_matches('/');
        let is_whole = |uri: Uri| {
            let authority = uri.authority().filter(|it| !it.as_str().contains('@'));
            authority.is_some_and(|it| it.port().is_some() && url == format!("https://{it}"))
        };
        if !url.parse().is_ok_and(is_whole) {
            return Err(Error::Invalid("each address of etcd must be https://HOST:PORT".into()));
        }
        let config = Agent::config_builder()
            .tls_config(tls)
            .timeout_global(Some(ANSWER_TIMEOUT))
            .http_status_as_error(false)
            .max_idle_connections(KEPT_CONNECTIONS)
            .max_idle_connections_per_host(KEPT_CONNECTIONS)
            .max_redirects(0)
            .proxy(None);
        let agent = Agent::with_parts(config.build(), DefaultConnector::new(), OneHost::default());
        Ok(Self { url: url.to_owned(), agent })
    }

    fn call<T: DeserializeOwned>(&self, path: &str, request: &str) -> Result<T, Fault> {
        let unanswered = |error: ureq::Error| Fault::Unanswered(error.to_string());
        // Without this header, a member that is cut off from the others holds the request.
        let post = self.agent.post(format!("{}/v3/{path}", self.url));
        let post = post.header("Grpc-Metadata-hasleader", "true");
        let mut reply = post.send(request).map_err(unanswered)?;
        let body = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let (status, body) = (reply.status(), body.map_err(unanswered)?);
        if status == StatusCode::OK {
            let strange = |_| Fault::Unanswered("the answer is not etcd's".into());
            return serde_json::from_slice(&body).map_err(strange);
        }
        let Ok(Problem { message }) = serde_json::from_slice(&body) else {
            let cause = format!("{status}: it needs its JSON gateway on, and its own auth off");
            return Err(Fault::Unanswered(cause));
        };
        let message = format!("{:.300}", message.escape_debug().to_string());
        match status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
            true => Err(Fault::Unanswered(message)),
            false => Err(Fault::Refused(message)),
        }
    }
}

fn tls(config: &EtcdConfig) -> Result<TlsConfig, Error> {
    let (chain, key) = (read_chain(&config.cert)?, key_pem(&Key::read(&config.key)?));
    // ureq would find this out only on connecting, and panic.
    let der = PrivateKeyDer::from_pem_slice(key.as_bytes()).expect("it was just written");
    CertifiedKey::from_der(chain.clone(), der, &standby_pki::provider()).map_err(|error| {
        let cause = format!("is no X.509 v3 certificate for {}: {error}", config.key.display());
        standby_pki::Error::in_file(&config.cert)(cause)
    })?;
    let key = PrivateKey::from_pem(key.as_bytes()).expect("it was just written");
    let [chain, roots] = [chain, read_chain(&config.ca)?].map(|certs| {
        certs.iter().map(|cert| Certificate::from_der(cert).to_owned()).collect::<Vec<_>>()
    });
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(standby_pki::provider())
        .root_certs(RootCerts::from(roots))
        .client_cert(Some(ClientCert::new_with_certs(&chain, key)))
        .build())
}
