//! One TLS connection to the user's instance, through the router.

use std::{fs::File, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, header, response};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, pki_types::CertificateDer};
use standby_proto::{
    Secret,
    api::{IDEMPOTENCY_KEY, RECEIPT_HEADER},
    storage::Receipt,
};
use tokio::{net::TcpStream, task::JoinHandle, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{Error, Profile, file_body::FileBody, socket};

/// Longer than the router keeps a connection in its queue.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(40);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
/// A request gets more time for each of these in its body.
const SLOWEST_BYTES_PER_SECOND: u64 = 10_000;
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(crate) static NO_BODY: Bytes = Bytes::new();

pub(crate) struct Connection {
    pub(crate) certificate: CertificateDer<'static>,
    /// It has passed the check of the profile's pins.
    pub(crate) is_pinned: bool,
    /// From the header of the last reply.
    pub(crate) receipt: Option<Receipt>,
    /// That of the last reply, if it was a success.
    pub(crate) head: Option<response::Parts>,
    /// Some of the last request may have left.
    pub(crate) has_sent: bool,
    host: String,
    sender: http1::SendRequest<Either<Full<Bytes>, FileBody>>,
    driver: JoinHandle<hyper::Result<()>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    pub(crate) body: &'a Bytes,
    /// Sent in place of `body`.
    pub(crate) file: Option<&'a File>,
    /// The id of the last event seen.
    pub(crate) after: Option<u64>,
    pub(crate) idempotency_key: Option<&'a str>,
    pub(crate) headers: Option<&'a HeaderMap>,
    /// What the reply may take beyond the usual.
    pub(crate) work_time: Duration,
}

impl<'a> Call<'a> {
    pub(crate) fn new(method: &'a Method, path: &'a str, body: &'a Bytes) -> Self {
        Self {
            method,
            path,
            body,
            file: None,
            after: None,
            idempotency_key: None,
            headers: None,
            work_time: Duration::ZERO,
        }
    }
}

impl Connection {
    pub(crate) async fn open(profile: &Profile, tls: Arc<ClientConfig>) -> Result<Self, Error> {
        let mut tls = Arc::unwrap_or_clone(tls);
        tls.alpn_protocols.push(standby_proto::api::OWN_PROTOCOL.into());
        let (stream, host) = (dial(profile, tls.into()).await?, profile.host());
        let certificates = stream.get_ref().1.peer_certificates();
        let certificate =
            certificates.and_then(<[_]>::first).expect("a server has a certificate").clone();
        let (sender, driver) =
            within(HANDSHAKE_TIMEOUT, http1::handshake(TokioIo::new(stream))).await?;
        let driver = tokio::spawn(driver);
        Ok(Self {
            certificate,
            is_pinned: false,
            receipt: None,
            head: None,
            has_sent: false,
            host,
            sender,
            driver,
        })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// The body of a successful reply, yet to be read.
    pub(crate) async fn send(
        &mut self,
        call: Call<'_>,
        token: Option<&Secret>,
    ) -> Result<Incoming, Error> {
        let mut request =
            Request::builder().method(call.method).uri(call.path).header(header::HOST, &self.host);
        for (name, value) in call.headers.into_iter().flatten() {
            request = request.header(name, value);
        }
        if let Some(token) = token {
            request =
                request.header(header::AUTHORIZATION, format!("Bearer {}", *token.expose_hex()));
        }
        if let Some(id) = call.after {
            request = request.header("last-event-id", id);
        }
        if let Some(key) = call.idempotency_key {
            request = request.header(IDEMPOTENCY_KEY, key);
        }
        let body = match call.file {
            Some(file) => Either::Right(
                FileBody::new(file)
                    .map_err(|it| Error::Invalid(format!("cannot read the file: {it}")))?,
            ),
            None => Either::Left(Full::new(call.body.clone())),
        };
        let len = hyper::body::Body::size_hint(&body).lower();
        let request = request.body(body);
        let request =
            request.map_err(|error| Error::Invalid(format!("not a valid request: {error}")))?;
        let patience =
            ANSWER_TIMEOUT + call.work_time + Duration::from_secs(len / SLOWEST_BYTES_PER_SECOND);
        self.has_sent = false;
        let exchange = async {
            self.sender.ready().await?;
            self.has_sent = true;
            self.sender.try_send_request(request).await.map_err(|mut failure| {
                self.has_sent = failure.take_message().is_none();
                failure.into_error()
            })
        };
        let response = match timeout(patience, exchange).await.map_err(|_| late())? {
            Ok(response) => response,
            Err(error) => return Err(self.explain(&error).await),
        };
        let (status, receipt) = (response.status(), response.headers().get(RECEIPT_HEADER));
        self.receipt = receipt.and_then(|receipt| receipt.to_str().ok()?.parse().ok());
        if status.is_success() {
            let (head, body) = response.into_parts();
            self.head = Some(head);
            return Ok(body);
        }
        Err(Error::answered(status, &whole(response.into_body()).await?))
    }

    /// In TLS 1.3 a refusal of the client's certificate comes after the handshake. If it comes before
    /// the request goes, only the connection's own task has seen it.
    async fn explain(&mut self, error: &hyper::Error) -> Error {
        match timeout(Duration::from_millis(100), &mut self.driver).await {
            Ok(Ok(Err(cause))) if error.is_canceled() || error.is_closed() => {
                Error::transport(&cause)
            }
            _ => Error::transport(error),
        }
    }
}

pub(crate) async fn dial(
    profile: &Profile,
    tls: Arc<ClientConfig>,
) -> Result<TlsStream<TcpStream>, Error> {
    let (address, host) = (&profile.settings().address, profile.host());
    let stream = socket::connect(address)
        .await
        .map_err(|cause| Error::Unreachable { address: address.clone(), cause })?;
    let name =
        host.clone().try_into().map_err(|_| Error::Invalid(format!("{host} is no DNS name")))?;
    within(HANDSHAKE_TIMEOUT, TlsConnector::from(tls).connect(name, stream)).await
}

pub(crate) async fn whole(body: Incoming) -> Result<Bytes, Error> {
    match timeout(ANSWER_TIMEOUT, Limited::new(body, MAX_REPLY_BYTES).collect())
        .await
        .map_err(|_| late())?
    {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<hyper::Error>() => Err(Error::transport(&*error)),
        Err(_) => Err(Error::Invalid("the reply is over the limit of 64 MiB".into())),
    }
}

/// The next piece of a streamed reply, or `None` at its proper end.
pub(crate) async fn next_chunk(body: &mut Incoming) -> Result<Option<Bytes>, Error> {
    let frame = within(ANSWER_TIMEOUT, async { body.frame().await.transpose() }).await?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn within<T, E: std::error::Error + 'static>(
    patience: Duration,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    timeout(patience, step).await.map_err(|_| late())?.map_err(|error| Error::transport(&error))
}

fn late() -> Error {
    Error::Interrupted("the service did not answer in time".into())
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}
