//! The vault's blobs, which the wrapper keeps.

use std::{
    net::{SocketAddr, TcpStream},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use standby_channel::blocking::{Caller, dial};
use standby_proto::{
    Secret,
    blobs::{
        BlobProtocol, BlobRange, BlobReply, BlobRequest, SCRATCH_BLOCK_BYTES, ScratchBlock,
        ScratchRequest,
    },
    storage::{BlobId, Generation},
};
use standby_vault::{Blobs, Unavailable};

/// Longer than the wrapper waits for its store, so that its reason is the one reported.
const TIMEOUT: Duration = Duration::from_secs(40);
/// A local disk answers well within this, and a store across a network does not.
const SLOW: Duration = Duration::from_millis(2);

/// The way to the wrapper. Its connection outlasts each opening of the vault.
#[derive(Clone)]
pub(crate) struct WrapperLink {
    wrapper: SocketAddr,
    token: Secret,
    open: Arc<Mutex<Option<Open>>>,
}

struct Open {
    caller: Caller<BlobProtocol, TcpStream>,
    /// What the wrapper has been told.
    generation: Option<Generation>,
    /// The answer to a delete is still to be read.
    is_owed: bool,
}

pub(crate) struct WrapperBlobs {
    link: WrapperLink,
    generation: Generation,
    enclave_mib: u32,
    quickest_get: Option<Duration>,
}

impl WrapperLink {
    /// Connects now, so that a login need not. The wrapper serves nothing until there is a user.
    pub(crate) fn connect(wrapper: SocketAddr, token: Secret) -> Result<Self, Unavailable> {
        let open = Arc::new(Mutex::new(Some(connect(wrapper, &token)?)));
        Ok(Self { wrapper, token, open })
    }

    pub(crate) fn enter(&self, generation: Generation, enclave_mib: u32) -> WrapperBlobs {
        WrapperBlobs { link: self.clone(), generation, enclave_mib, quickest_get: None }
    }
}

impl WrapperBlobs {
    /// Sends a request that gets `count` replies.
    fn exchange(&self, request: &BlobRequest, count: usize) -> Result<Vec<BlobReply>, Unavailable> {
        let WrapperLink { wrapper, token, open } = &self.link;
        let mut open = open.lock().unwrap_or_else(PoisonError::into_inner);
        let Open { mut caller, generation, is_owed } =
            open.take().map_or_else(|| connect(*wrapper, token), Ok)?;
        if is_owed {
            caller.recv().map_err(unreachable)?;
        }
        if generation != Some(self.generation) {
            caller.send(&BlobRequest::Enter(self.generation)).map_err(unreachable)?;
        }
        caller.send(request).map_err(unreachable)?;
        let replies =
            (0..count).map(|_| caller.recv()).collect::<Result<_, _>>().map_err(unreachable)?;
        let is_owed = matches!(request, BlobRequest::Delete(_));
        *open = Some(Open { caller, generation: Some(self.generation), is_owed });
        Ok(replies)
    }

    fn call<T>(
        &self,
        request: &BlobRequest,
        expected: impl FnOnce(BlobReply) -> Option<T>,
    ) -> Result<T, Unavailable> {
        take(self.exchange(request, 1)?.remove(0), expected)
    }
}

impl Blobs for WrapperBlobs {
    fn get(&mut self, blob: BlobId, offset: u32, len: u32) -> Result<Option<Vec<u8>>, Unavailable> {
        let began = Instant::now();
        let found = self.call(&BlobRequest::Get { blob, offset, len }, bytes(len))?;
        self.quickest_get = Some(began.elapsed().min(self.quickest_get.unwrap_or(Duration::MAX)));
        Ok(found)
    }

    fn get_all(&mut self, ranges: &[BlobRange]) -> Result<Vec<Option<Vec<u8>>>, Unavailable> {
        let replies = self.exchange(&BlobRequest::GetAll(ranges.to_vec()), ranges.len())?;
        replies
            .into_iter()
            .zip(ranges)
            .map(|(reply, range)| take(reply, bytes(range.len)))
            .collect()
    }

    fn expect(&mut self, ranges: &[BlobRange]) {
        _ = self.exchange(&BlobRequest::Expect(ranges.to_vec()), 0);
    }

    fn twin(&self) -> Box<dyn Blobs> {
        Box::new(Self { link: WrapperLink { open: Arc::default(), ..self.link.clone() }, ..*self })
    }

    fn is_slow(&self) -> bool {
        self.quickest_get > Some(SLOW)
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

    /// A commit's reply does not wait for the answer, since a sweep finds what was refused.
    fn delete(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        self.exchange(&BlobRequest::Delete(blobs), 0).map(drop)
    }

    fn erase(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        self.call(&BlobRequest::Erase(blobs), done)
    }

    /// 20 MiB of an enclave of 128, and 8 of one of 64.
    fn scratch_memory(&self) -> u64 {
        (u64::from(self.enclave_mib) * 3 / 16).saturating_sub(4) << 20
    }

    fn swap_scratch(
        &mut self,
        write: Option<(ScratchBlock, Vec<u8>)>,
        read: Option<ScratchBlock>,
    ) -> Result<Option<Vec<u8>>, Unavailable> {
        let write = write.map(|(block, bytes)| (block, bytes.into()));
        let request = BlobRequest::Scratch(ScratchRequest::Swap { write, read });
        self.call(&request, bytes(SCRATCH_BLOCK_BYTES as u32))
    }

    fn close_scratch(&mut self, file: u64) {
        // A failure ends the connection, and the file with it.
        _ = self.call(&BlobRequest::Scratch(ScratchRequest::Close { file }), done);
    }
}

fn connect(wrapper: SocketAddr, token: &Secret) -> Result<Open, Unavailable> {
    let stream = dial(wrapper, TIMEOUT).map_err(unreachable)?;
    let caller = Caller::connect(stream, Some(token)).map_err(unreachable)?;
    Ok(Open { caller, generation: None, is_owed: false })
}

fn unreachable(error: standby_channel::Error) -> Unavailable {
    Unavailable(format!("cannot reach the wrapper: {error}"))
}

fn take<T>(
    reply: BlobReply,
    expected: impl FnOnce(BlobReply) -> Option<T>,
) -> Result<T, Unavailable> {
    match reply {
        BlobReply::Unavailable(cause) => Err(Unavailable(cause)),
        reply => expected(reply).ok_or(Unavailable("the wrapper's answer makes no sense".into())),
    }
}

fn bytes(most: u32) -> impl FnOnce(BlobReply) -> Option<Option<Vec<u8>>> {
    move |reply| match reply {
        BlobReply::Bytes(bytes) if bytes.len() <= most as usize => Some(Some(bytes)),
        BlobReply::Missing => Some(None),
        _ => None,
    }
}

fn done(reply: BlobReply) -> Option<()> {
    matches!(reply, BlobReply::Done).then_some(())
}
