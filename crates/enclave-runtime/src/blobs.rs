//! The vault's blobs, which the wrapper keeps.

use std::{
    net::{SocketAddr, TcpStream},
    sync::{Arc, Mutex, PoisonError},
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

/// Clones share one connection, which outlasts each opening of the vault.
#[derive(Clone)]
pub(crate) struct WrapperBlobs {
    wrapper: SocketAddr,
    token: Secret,
    open: Arc<Mutex<Option<Connection>>>,
}

type Connection = Caller<BlobProtocol, TcpStream>;

impl WrapperBlobs {
    /// Connects now, so that a login need not. The wrapper serves nothing until there is a user.
    pub(crate) fn connect(wrapper: SocketAddr, token: Secret) -> Result<Self, Unavailable> {
        let open = Arc::new(Mutex::new(Some(connect(wrapper, &token)?)));
        Ok(Self { wrapper, token, open })
    }

    fn call<T>(
        &mut self,
        request: &BlobRequest,
        expected: impl FnOnce(BlobReply) -> Option<T>,
    ) -> Result<T, Unavailable> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut caller = open.take().map_or_else(|| connect(self.wrapper, &self.token), Ok)?;
        let reply = caller.call(request).map_err(unreachable)?;
        *open = Some(caller);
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

    fn erase(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        self.call(&BlobRequest::Erase(blobs), done)
    }
}

fn connect(wrapper: SocketAddr, token: &Secret) -> Result<Connection, Unavailable> {
    let stream = dial(wrapper, TIMEOUT).map_err(unreachable)?;
    Caller::connect(stream, Some(token)).map_err(unreachable)
}

fn unreachable(error: standby_channel::Error) -> Unavailable {
    Unavailable(format!("cannot reach the wrapper: {error}"))
}

fn done(reply: BlobReply) -> Option<()> {
    matches!(reply, BlobReply::Done).then_some(())
}
