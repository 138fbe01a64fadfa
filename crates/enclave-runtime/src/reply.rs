//! What a route's handler returns.

use std::{
    io::{self, BufWriter, Write},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{Either, Full};
use hyper::body::Frame;
use serde::Serialize;
use standby_proto::{
    api::{ErrorCode, RECEIPT_HEADER},
    storage::Receipt,
};
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};

use crate::error::Error;

const CHUNK_BYTES: usize = 64 << 10;
/// How long a streamed reply waits for its client to take more.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Reply {
    content_type: Option<&'static str>,
    content: Content,
    receipt: Option<Receipt>,
}

type Producer = Box<dyn FnOnce(&mut dyn Write) -> Result<(), Error> + Send>;

enum Content {
    Whole(Bytes),
    Streamed(Producer),
    Fed(Chunks),
}

pub(crate) type Outgoing = Either<Full<Bytes>, Chunks>;
/// Where a response goes, until it has gone.
pub(crate) type Respond = Option<oneshot::Sender<Result<Response<Outgoing>, Error>>>;

impl Reply {
    /// 200, with `value` as JSON.
    ///
    /// # Panics
    /// If `value` has no JSON form, such as a map whose keys are not strings.
    pub fn json(value: &impl Serialize) -> Self {
        let mut json = serde_json::to_vec(value).expect("the reply has a JSON form");
        json.push(b'\n');
        Self::bytes("application/json", json)
    }

    /// 200, with any content.
    pub fn bytes(content_type: &'static str, content: impl Into<Vec<u8>>) -> Self {
        Self::new(Some(content_type), Content::Whole(content.into().into()))
    }

    /// 204.
    pub fn no_content() -> Self {
        Self::new(None, Content::Whole(Bytes::new()))
    }

    /// Names the request's commit in a header, with which a client can detect a rollback.
    pub(crate) fn with_receipt(self, receipt: Option<Receipt>) -> Self {
        Self { receipt, ..self }
    }

    fn new(content_type: Option<&'static str>, content: Content) -> Self {
        Self { content_type, content, receipt: None }
    }

    /// 200, with what `produce` writes, sent as it is written. If it fails before any has been
    /// sent, the client gets the error. After that, the connection is cut.
    pub(crate) fn streamed(
        content_type: &'static str,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), Error> + Send + 'static,
    ) -> Self {
        Self::new(Some(content_type), Content::Streamed(Box::new(produce)))
    }

    /// 200, with what a task sends, which needs no thread.
    pub(crate) fn fed<F: Future<Output = ()> + Send + 'static>(
        content_type: &'static str,
        feed: impl FnOnce(mpsc::Sender<Option<Bytes>>) -> F,
    ) -> Self {
        let (chunks, receiver) = mpsc::channel(1);
        tokio::spawn(feed(chunks));
        Self::new(Some(content_type), Content::Fed(Chunks(receiver)))
    }

    /// Sends a streamed reply to its end, blocking. Any other is handed back.
    pub(crate) fn deliver(self, respond: &mut Respond) -> Result<Option<Self>, Error> {
        let Content::Streamed(produce) = self.content else { return Ok(Some(self)) };
        let (chunks, receiver) = mpsc::channel(2);
        let response = Some(response(self.content_type, Either::Right(Chunks(receiver))));
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Sink { respond, response, chunks });
        let produced = produce(&mut out);
        let (mut sink, rest) = out.into_parts();
        produced?;
        let sent = sink.write_all(&rest.unwrap_or_default()).and_then(|()| sink.send(None));
        sent.map(|()| None).map_err(|error| ErrorCode::Unavailable.because(error).into())
    }

    pub(crate) fn into_response(self) -> Response<Outgoing> {
        let body = match self.content {
            Content::Whole(bytes) => Either::Left(Full::new(bytes)),
            Content::Fed(chunks) => Either::Right(chunks),
            Content::Streamed(_) => unreachable!("`deliver` hands back no streamed reply"),
        };
        let mut response = response(self.content_type, body);
        if let Some(receipt) = self.receipt.and_then(|receipt| receipt.to_string().parse().ok()) {
            response.headers_mut().insert(RECEIPT_HEADER, receipt);
        }
        response
    }
}

fn response(content_type: Option<&'static str>, body: Outgoing) -> Response<Outgoing> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    match content_type {
        Some(kind) => drop(
            response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind)),
        ),
        None => *response.status_mut() = StatusCode::NO_CONTENT,
    }
    response
}

struct Sink<'a> {
    respond: &'a mut Respond,
    response: Option<Response<Outgoing>>,
    chunks: mpsc::Sender<Option<Bytes>>,
}

impl Sink<'_> {
    fn send(&mut self, chunk: Option<Bytes>) -> io::Result<()> {
        if let Some((respond, response)) = self.respond.take().zip(self.response.take()) {
            let _ = respond.send(Ok(response));
        }
        let sent = Handle::current().block_on(self.chunks.send_timeout(chunk, STALL_TIMEOUT));
        sent.map_err(|_| io::Error::other("the client stopped reading"))
    }
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Some(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A streamed body. Only an explicit `None` ends it well, so a failure never looks complete.
pub(crate) struct Chunks(mpsc::Receiver<Option<Bytes>>);

impl hyper::body::Body for Chunks {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map(|message| match message {
            Some(chunk) => chunk.map(|chunk| Ok(Frame::data(chunk))),
            None => Some(Err(io::ErrorKind::UnexpectedEof.into())),
        })
    }
}
