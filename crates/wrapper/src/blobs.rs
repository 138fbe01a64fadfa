//! Serves an instance the blobs of its own user, at `APP/USER/BLOB` in the store.

use std::{future::ready, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{Error, ObjectStore, ObjectStoreExt, path::Path};
use standby_channel::Visitor;
use standby_proto::{
    AppName, UserName,
    blobs::{BlobProtocol, BlobReply, BlobRequest, MAX_LISTED},
    pool::InstanceId,
    storage::{BlobId, MAX_BLOB_BYTES},
};
use tokio::{net::TcpStream, sync::Semaphore, time::timeout};

use crate::keeper::Keeper;

const STORE_DEADLINE: Duration = Duration::from_secs(15);
const DELETE_DEADLINE: Duration = Duration::from_secs(300);
/// Batches of deletes in the background. The next waits for one of them.
const MAX_DELETING: u32 = 64;

pub(crate) struct Blobs {
    store: Arc<dyn ObjectStore>,
    app: AppName,
    deleting: Arc<Semaphore>,
}

impl Blobs {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, app: AppName) -> Self {
        Self { store, app, deleting: Arc::new(Semaphore::new(MAX_DELETING as usize)) }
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
                Some(user) => self.answer(&user, request).await,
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

    async fn answer(&self, user: &UserName, request: BlobRequest) -> BlobReply {
        let home = Path::from_iter([self.app.as_str(), user.as_str()]);
        let reason = match timeout(STORE_DEADLINE, self.perform(home, request)).await {
            Ok(Ok(reply)) => return reply,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the store did not answer in time".to_owned(),
        };
        tracing::warn!(%user, reason, "the store failed");
        BlobReply::Unavailable(reason)
    }

    async fn perform(&self, home: Path, request: BlobRequest) -> Result<BlobReply, Error> {
        let over = |limit, what| Ok(BlobReply::Unavailable(format!("over {limit} {what} at once")));
        match request {
            BlobRequest::Get { blob, offset, len } => {
                let len = u64::from(len).min(MAX_BLOB_BYTES as u64);
                match self.get(&path_of(&home, blob), offset.into(), len).await {
                    Err(Error::NotFound { .. }) => Ok(BlobReply::Missing),
                    result => result.map(BlobReply::Bytes),
                }
            }
            BlobRequest::Put { bytes, .. } if bytes.len() > MAX_BLOB_BYTES => {
                over(MAX_BLOB_BYTES, "bytes")
            }
            BlobRequest::Put { blob, bytes } => {
                self.store.put(&path_of(&home, blob), bytes.into()).await.map(|_| BlobReply::Done)
            }
            BlobRequest::List => {
                let blobs = self.store.list(Some(&home)).try_filter_map(|object| {
                    let blob = object.location.filename().and_then(|name| name.parse().ok());
                    ready(Ok(blob.filter(|blob| path_of(&home, *blob) == object.location)))
                });
                blobs.take(MAX_LISTED).try_collect().await.map(BlobReply::Listed)
            }
            BlobRequest::Delete(blobs) if blobs.len() > MAX_LISTED => over(MAX_LISTED, "deletes"),
            BlobRequest::Delete(blobs) => {
                let permit = self.deleting.clone().acquire_owned().await;
                let deletion = delete(self.store.clone(), home, blobs);
                tokio::spawn(async move { (deletion.await, permit) });
                Ok(BlobReply::Done)
            }
        }
    }

    async fn get(&self, path: &Path, offset: u64, len: u64) -> Result<Vec<u8>, Error> {
        if len == 0 {
            return self.store.head(path).await.map(|_| Vec::new());
        }
        match self.store.get_range(path, offset..offset + len).await {
            Ok(bytes) => Ok(bytes.into()),
            Err(error @ Error::NotFound { .. }) => Err(error),
            // Each store has its own error for a range that starts beyond the end. A blob cut short
            // must be seen as such, and not as an outage that is worth retrying.
            Err(_) if self.store.head(path).await?.size <= offset => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

async fn delete(store: Arc<dyn ObjectStore>, home: Path, blobs: Vec<BlobId>) {
    let paths = stream::iter(blobs).map(move |blob| Ok(path_of(&home, blob))).boxed();
    let failures = store
        .delete_stream(paths)
        .filter(|result| ready(!matches!(result, Ok(_) | Err(Error::NotFound { .. }))));
    match timeout(DELETE_DEADLINE, failures.count()).await {
        Ok(0) => {}
        Ok(failures) => tracing::warn!(failures, "some blobs could not be deleted"),
        Err(_) => tracing::warn!("the store did not delete blobs in time"),
    }
}

fn path_of(home: &Path, blob: BlobId) -> Path {
    home.clone().join(blob.to_string())
}
