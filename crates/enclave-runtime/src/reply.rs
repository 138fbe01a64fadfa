//! What a route's handler returns.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use hyper::body::{Frame, SizeHint};
use serde::Serialize;
use standby_proto::{api::RECEIPT_HEADER, storage::Receipt};
use tokio::sync::mpsc;

use crate::pieces::{Pieces, guarded};

/// A reply is held in memory until its client has read it. If the instance's budget has no room for
/// that, the client gets 503 instead, unless the request has committed something.
pub struct Reply {
    content_type: Option<&'static str>,
    content: Content,
    receipt: Option<Receipt>,
}

/// Takes a reply's pieces. Only an explicit `None` ends it well, so a failure never looks complete.
pub(crate) type Feed = mpsc::Sender<Option<Bytes>>;

/// What pays for a reply's memory, until it has been sent.
pub(crate) type Guard = Arc<dyn Send + Sync>;

pub(crate) enum Content {
    Whole(Pieces, Option<Guard>),
    Fed(mpsc::Receiver<Option<Bytes>>),
}

impl Reply {
    /// 200, with `value` as JSON.
    ///
    /// # Panics
    /// If `value` has no JSON form, such as a map whose keys are not strings.
    pub fn json(value: &impl Serialize) -> Self {
        let mut json = Pieces::default();
        // Most of its writes are of a few bytes, which a buffer takes faster.
        let buffered = io::BufWriter::new(&mut json);
        serde_json::to_writer(buffered, value).expect("the reply has a JSON form");
        json.push(b"\n");
        Self::new(Some("application/json"), Content::Whole(json, None))
    }

    /// 200, with any content.
    pub fn bytes(content_type: &'static str, content: impl Into<Vec<u8>>) -> Self {
        let mut pieces = Pieces::default();
        pieces.push(&content.into());
        Self::new(Some(content_type), Content::Whole(pieces, None))
    }

    /// 204.
    pub fn no_content() -> Self {
        Self::new(None, Content::Whole(Pieces::default(), None))
    }

    /// Names the request's commit in a header, with which a client can detect a rollback.
    pub(crate) fn with_receipt(self, receipt: Option<Receipt>) -> Self {
        Self { receipt, ..self }
    }

    fn new(content_type: Option<&'static str>, content: Content) -> Self {
        Self { content_type, content, receipt: None }
    }

    /// 200, with what a task sends, which needs no thread. The task pays for its own memory.
    pub(crate) fn fed<F: Future<Output = ()> + Send + 'static>(
        content_type: &'static str,
        feed: impl FnOnce(Feed) -> F,
    ) -> Self {
        let (chunks, receiver) = mpsc::channel(1);
        tokio::spawn(feed(chunks));
        Self::new(Some(content_type), Content::Fed(receiver))
    }

    /// The bytes that it holds.
    pub(crate) fn memory(&self) -> usize {
        match &self.content {
            Content::Whole(pieces, _) => pieces.len(),
            Content::Fed(_) => 0,
        }
    }

    pub(crate) fn paid_by(mut self, payer: Guard) -> Self {
        if let Content::Whole(_, guard) = &mut self.content {
            *guard = Some(payer);
        }
        self
    }

    pub(crate) fn into_response(self) -> Response<Content> {
        let mut response = Response::new(self.content);
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if let Some(receipt) = self.receipt.and_then(|receipt| receipt.to_string().parse().ok()) {
            headers.insert(RECEIPT_HEADER, receipt);
        }
        match self.content_type {
            Some(kind) => {
                drop(headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind)))
            }
            None => *response.status_mut() = StatusCode::NO_CONTENT,
        }
        response
    }
}

impl hyper::body::Body for Content {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(pieces, guard) => {
                Poll::Ready(pieces.pop().map(|it| Ok(Frame::data(guarded(it, guard.clone())))))
            }
            Self::Fed(chunks) => chunks.poll_recv(context).map(|message| match message {
                Some(chunk) => chunk.map(|chunk| Ok(Frame::data(chunk))),
                None => Some(Err(io::ErrorKind::UnexpectedEof.into())),
            }),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(pieces, _) => SizeHint::with_exact(pieces.len() as u64),
            Self::Fed(_) => SizeHint::default(),
        }
    }
}
