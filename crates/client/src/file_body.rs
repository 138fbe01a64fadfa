//! A file as a request's body, read a piece at a time.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

const PIECE_BYTES: u64 = 256 << 10;

pub(crate) struct FileBody {
    file: File,
    sent: u64,
    len: u64,
}

impl FileBody {
    pub(crate) fn new(file: &File) -> io::Result<Self> {
        Ok(Self { file: file.try_clone()?, sent: 0, len: file.metadata()?.len() })
    }
}

impl Body for FileBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut piece = vec![0; (self.len - self.sent).min(PIECE_BYTES) as usize];
        let read = self.file.read_exact_at(&mut piece, self.sent);
        self.sent += piece.len() as u64;
        Poll::Ready((!piece.is_empty()).then(|| read.map(|()| Frame::data(piece.into()))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len - self.sent)
    }
}
