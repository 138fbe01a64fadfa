//! Serves an instance the blobs of its own user.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{Error, ObjectStore, ObjectStoreExt, path::Path};
use standby_channel::Visitor;
use standby_proto::{
    AppName, UserName,
    blobs::{BlobProtocol, BlobReply, BlobRequest, MAX_LISTED},
    layout,
    operator::Account,
    pool::InstanceId,
    storage::{BlobId, MAX_BLOB_BYTES},
};
use tokio::{net::TcpStream, sync::Semaphore, time::timeout};

use crate::{calls::Calls, keeper::Keeper};

const STORE_DEADLINE: Duration = Duration::from_secs(15);
/// A commit's reply waits while its garbage is handed over. What is refused is left to a sweep.
const GARBAGE_DEADLINE: Duration = Duration::from_millis(100);
/// Batches of garbage in the background. The next waits for one of them.
const MAX_DELETING: u32 = 64;

pub(crate) struct Blobs {
    store: Arc<dyn ObjectStore>,
    app: AppName,
    calls: Calls,
    deleting: Arc<Semaphore>,
    failures: Failures,
}

#[derive(Clone, Default)]
struct Failures(Arc<AtomicU64>);

impl Failures {
    fn note(&self, user: &UserName, reason: &str) {
        self.0.fetch_add(1, Relaxed);
        tracing::warn!(%user, reason, "the store failed");
    }
}

impl Blobs {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, app: AppName) -> Self {
        let deleting = Arc::new(Semaphore::new(MAX_DELETING as usize));
        Self { store, app, calls: Calls::new(), deleting, failures: Failures::default() }
    }

    /// How many requests the store has failed, or not answered in time.
    pub(crate) fn failures(&self) -> u64 {
        self.failures.0.load(Relaxed)
    }

    pub(crate) async fn serve(&self, keeper: &Keeper, id: InstanceId, visitor: Visitor<TcpStream>) {
        let Some(_permit) = keeper.permit_blob_connection(id) else {
            visitor.refuse("the instance has too many blob connections").await;
            return;
        };
        let Ok((mut replies, mut requests)) = visitor.welcome::<BlobProtocol>().await else {
            return;
        };
        while let Ok(request) = requests.recv().await {
            // Asked each time, since a released instance goes on to another user.
            let reply = match keeper.read(|pool| pool.instance(id)?.1.cloned()) {
                Some(user) => self.answer(user, request).await,
                None => BlobReply::Unavailable("the instance has no user".into()),
            };
            if replies.send(&reply).await.is_err() {
                return;
            }
        }
    }

    /// Waits a while for the background deletes. Those that are cut off only leave garbage.
    pub(crate) async fn finish_deleting(&self) {
        let _ = timeout(STORE_DEADLINE, self.deleting.acquire_many(MAX_DELETING)).await;
    }

    async fn answer(&self, user: UserName, request: BlobRequest) -> BlobReply {
        let over = |limit, what| BlobReply::Unavailable(format!("over {limit} {what} at once"));
        let (store, account) =
            (self.store.clone(), Account { app: self.app.clone(), user: user.clone() });
        let result = match request {
            BlobRequest::Get { blob, offset, len } => {
                let len = u64::from(len).min(MAX_BLOB_BYTES as u64);
                self.call(async move {
                    match get(&*store, &path_of(&account, blob), offset.into(), len).await {
                        Err(Error::NotFound { .. }) => Ok(BlobReply::Missing),
                        result => result.map(BlobReply::Bytes),
                    }
                })
                .await
            }
            BlobRequest::Put { bytes, .. } if bytes.len() > MAX_BLOB_BYTES => {
                return over(MAX_BLOB_BYTES, "bytes");
            }
            BlobRequest::Put { blob, bytes } => {
                let path = path_of(&account, blob);
                self.call(
                    async move { store.put(&path, bytes.into()).await.map(|_| BlobReply::Done) },
                )
                .await
            }
            BlobRequest::List => self.call(list(store, account)).await,
            BlobRequest::Delete(blobs) | BlobRequest::Erase(blobs) if blobs.len() > MAX_LISTED => {
                return over(MAX_LISTED, "deletes");
            }
            BlobRequest::Delete(blobs) => return self.start_deleting(account, blobs).await,
            BlobRequest::Erase(blobs) => self.call(delete(store, account, blobs)).await,
        };
        result.unwrap_or_else(|reason| {
            self.failures.note(&user, &reason);
            BlobReply::Unavailable(reason)
        })
    }

    async fn call(
        &self,
        call: impl Future<Output = Result<BlobReply, Error>> + Send + 'static,
    ) -> Result<BlobReply, String> {
        self.calls.make(STORE_DEADLINE, call).await?.map_err(reason)
    }

    /// A refusal is no failure, since the commit stands and a sweep finds the garbage.
    async fn start_deleting(&self, account: Account, blobs: Vec<BlobId>) -> BlobReply {
        let Ok(permit) = timeout(GARBAGE_DEADLINE, self.deleting.clone().acquire_owned()).await
        else {
            return BlobReply::Unavailable("the store is behind with its deletions".into());
        };
        let (store, failures) = (self.store.clone(), self.failures.clone());
        // With no deadline, since giving up would free the permit and not the thread.
        tokio::spawn(async move {
            if let Err(error) = delete(store, account.clone(), blobs).await {
                failures.note(&account.user, &reason(error));
            }
            drop(permit);
        });
        BlobReply::Done
    }
}

fn reason(error: Error) -> String {
    match error {
        Error::Generic { source, .. } => source.to_string(),
        other => other.to_string(),
    }
}

async fn get(
    store: &dyn ObjectStore,
    path: &Path,
    offset: u64,
    len: u64,
) -> Result<Vec<u8>, Error> {
    if len == 0 {
        return store.head(path).await.map(|_| Vec::new());
    }
    match store.get_range(path, offset..offset + len).await {
        Ok(bytes) => Ok(bytes.into()),
        Err(error @ Error::NotFound { .. }) => Err(error),
        // Each store has its own error for a range that starts beyond the end. A blob cut short
        // must be seen as such, and not as an outage that is worth retrying.
        Err(_) if store.head(path).await?.size <= offset => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// With those whose put has not finished, so that a sweep or an erasure deletes them too.
async fn list(store: Arc<dyn ObjectStore>, account: Account) -> Result<BlobReply, Error> {
    let blobs = store.list(Some(&layout::home(&account).into())).try_filter_map(|object| {
        ready(Ok(layout::parse(object.location.as_ref()).map(|entry| entry.blob)))
    });
    blobs.take(MAX_LISTED).try_collect().await.map(BlobReply::Listed)
}

/// One failure stops no other deletion, and the first is returned.
async fn delete(
    store: Arc<dyn ObjectStore>,
    account: Account,
    blobs: Vec<BlobId>,
) -> Result<BlobReply, Error> {
    let paths = stream::iter(blobs).map(move |blob| Ok(path_of(&account, blob))).boxed();
    let outcome = store.delete_stream(paths).fold(Ok(BlobReply::Done), |outcome, result| {
        ready(match result {
            Ok(_) | Err(Error::NotFound { .. }) => outcome,
            Err(error) => outcome.and(Err(error)),
        })
    });
    outcome.await
}

fn path_of(account: &Account, blob: BlobId) -> Path {
    layout::path(account, blob).into()
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;

    use super::*;

    const BLOB: BlobId = BlobId { epoch: 1, version: 2, writer: [3; 16], part: 4 };

    #[tokio::test]
    async fn while_deletion_is_behind_garbage_is_refused_uncounted_and_an_erasure_still_works() {
        let blobs = Blobs::new(Arc::new(InMemory::new()), "meter".parse().unwrap());
        let ask = |request| blobs.answer("alice".parse().unwrap(), request);
        ask(BlobRequest::Put { blob: BLOB, bytes: vec![1] }).await;
        let _behind = blobs.deleting.acquire_many(MAX_DELETING).await;
        assert!(matches!(ask(BlobRequest::Delete(vec![BLOB])).await, BlobReply::Unavailable(_)));
        assert_eq!(blobs.failures(), 0);
        assert!(matches!(ask(BlobRequest::Erase(vec![BLOB])).await, BlobReply::Done));
        assert!(matches!(ask(BlobRequest::List).await, BlobReply::Listed(it) if it.is_empty()));
    }
}
