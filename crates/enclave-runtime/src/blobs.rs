//! The vault's blobs, which the wrapper keeps.

use std::{
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use standby_channel::blocking::{Caller, dial};
use standby_proto::{
    Secret,
    blobs::{BlobProtocol, BlobReply, BlobRequest},
    storage::BlobId,
};
use standby_vault::{Blobs, Unavailable};

/// Longer than the wrapper waits for its store, so that its reason is the one reported.
const TIMEOUT: Duration = Duration::from_secs(40);

pub(crate) struct WrapperBlobs {
    wrapper: SocketAddr,
    token: Secret,
    open: Option<Caller<BlobProtocol, TcpStream>>,
}

impl WrapperBlobs {
    pub(crate) fn new(wrapper: SocketAddr, token: Secret) -> Self {
        Self { wrapper, token, open: None }
    }

    fn call<T>(
        &mut self,
        request: &BlobRequest,
        expected: impl FnOnce(BlobReply) -> Option<T>,
    ) -> Result<T, Unavailable> {
        let failed = |error| Unavailable(format!("cannot reach the wrapper: {error}"));
        let mut caller = match self.open.take() {
            Some(caller) => caller,
            None => dial(self.wrapper, TIMEOUT)
                .and_then(|stream| Caller::connect(stream, Some(&self.token)))
                .map_err(failed)?,
        };
        let reply = caller.call(request).map_err(failed)?;
        self.open = Some(caller);
        match reply {
            BlobReply::Unavailable(cause) => Err(Unavailable(cause)),
            reply => {
                expected(reply).ok_or(Unavailable("the wrapper's answer makes no sense".into()))
            }
        }
    }
}

impl Blobs for WrapperBlobs {
    fn get(&mut self, blob: BlobId, offset: u32, len: u32) -> Result<Option<Vec<u8>>, Unavailable> {
        self.call(&BlobRequest::Get { blob, offset, len }, |reply| match reply {
            BlobReply::Bytes(bytes) if bytes.len() <= len as usize => Some(Some(bytes)),
            BlobReply::Missing => Some(None),
            _ => None,
        })
    }

    fn put(&mut self, blob: BlobId, bytes: Vec<u8>) -> Result<(), Unavailable> {
        self.call(&BlobRequest::Put { blob, bytes }, done)
    }

    fn list(&mut self) -> Result<Vec<BlobId>, Unavailable> {
        self.call(&BlobRequest::List, |reply| match reply {
            BlobReply::Listed(blobs) => Some(blobs),
            _ => None,
        })
    }

    fn delete(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        self.call(&BlobRequest::Delete(blobs), done)
    }
}

fn done(reply: BlobReply) -> Option<()> {
    matches!(reply, BlobReply::Done).then_some(())
}
