//! A store or a backup: blobs at `APP/USER/BLOB`, and a few files beside them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Display},
    future::ready,
    sync::Arc,
    thread,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};
use standby_proto::{
    Digest, layout,
    operator::Account,
    storage::{BlobId, MAX_BLOB_BYTES},
};
use tokio::runtime::{Builder, Runtime};

use crate::Error;

/// How many blobs are in flight, and so in memory, at once.
const PARALLEL: usize = 8;
const MAX_FILE_BYTES: u64 = 4 << 30;

/// Blocking access to an object store. It must not be used or dropped in async code.
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    location: String,
    runtime: Runtime,
}

/// The whole blobs of one account.
pub(crate) type Listing = BTreeSet<BlobId>;

impl Store {
    /// `location` names it in messages.
    pub fn new(objects: Arc<dyn ObjectStore>, location: String) -> std::io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        Ok(Self { objects, location, runtime })
    }

    pub fn has_blobs(&self) -> Result<bool, Error> {
        Ok(self.run(async { self.blobs(None).try_next().await })?.is_some())
    }

    pub(crate) fn list(&self) -> Result<BTreeMap<Account, Listing>, Error> {
        self.list_under(None)
    }

    pub(crate) fn list_account(&self, account: &Account) -> Result<Listing, Error> {
        Ok(self.list_under(Some(&home(account)))?.remove(account).unwrap_or_default())
    }

    /// The account's blobs, with those whose put never finished.
    pub(crate) fn list_traces(&self, account: &Account) -> Result<BTreeSet<BlobId>, Error> {
        let blobs = self.objects.list(Some(&home(account))).try_filter_map(|object| {
            ready(Ok(layout::parse(object.location.as_ref()).map(|entry| entry.blob)))
        });
        self.run(blobs.try_collect())
    }

    /// `None` if it is missing, or too large to be a blob.
    pub(crate) fn get(&self, account: &Account, blob: BlobId) -> Result<Option<Vec<u8>>, Error> {
        self.read(&path(account, blob), MAX_BLOB_BYTES as u64)
    }

    /// `None` unless it has this digest.
    pub(crate) fn get_exactly(
        &self,
        account: &Account,
        blob: BlobId,
        digest: &Digest,
    ) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.get(account, blob)?.filter(|bytes| Digest::of(bytes) == *digest))
    }

    pub(crate) fn put(&self, account: &Account, blob: BlobId, bytes: Vec<u8>) -> Result<(), Error> {
        self.run(self.objects.put(&path(account, blob), bytes.into())).map(drop)
    }

    pub(crate) fn delete(&self, account: &Account, blobs: &[BlobId]) -> Result<(), Error> {
        let paths: Vec<_> = blobs.iter().map(|blob| Ok(path(account, *blob))).collect();
        self.run(async {
            let results = self.objects.delete_stream(stream::iter(paths).boxed());
            results.map(unless_missing).try_for_each(|_| ready(Ok(()))).await
        })
    }

    pub(crate) fn get_file(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        self.read(&name.into(), MAX_FILE_BYTES)
    }

    /// Atomic and durable.
    pub(crate) fn put_file(&self, name: &str, bytes: Vec<u8>) -> Result<(), Error> {
        self.run(self.objects.put(&name.into(), bytes.into())).map(drop)
    }

    pub(crate) fn delete_file(&self, name: &str) -> Result<(), Error> {
        self.run(self.objects.delete(&name.into()))
    }

    fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        self.run(async {
            match unless_missing(self.objects.get(path).await)? {
                Some(found) if found.meta.size <= limit => Ok(Some(found.bytes().await?.into())),
                _ => Ok(None),
            }
        })
    }

    fn list_under(&self, prefix: Option<&Path>) -> Result<BTreeMap<Account, Listing>, Error> {
        let mut accounts = BTreeMap::<Account, Listing>::new();
        self.run(async {
            let note = |(account, blob)| {
                accounts.entry(account).or_default().insert(blob);
                ready(Ok(()))
            };
            self.blobs(prefix).try_for_each(note).await
        })?;
        Ok(accounts)
    }

    fn blobs(
        &self,
        prefix: Option<&Path>,
    ) -> stream::BoxStream<'static, object_store::Result<(Account, BlobId)>> {
        self.objects.list(prefix).try_filter_map(|object| ready(Ok(as_blob(&object)))).boxed()
    }

    fn run<T>(&self, work: impl Future<Output = object_store::Result<T>>) -> Result<T, Error> {
        let failed = |cause: object_store::Error| Error::Store {
            location: self.location.clone(),
            cause: match cause {
                object_store::Error::Generic { source, .. } => source.to_string(),
                other => other.to_string(),
            },
        };
        self.runtime.block_on(work).map_err(failed)
    }
}

impl Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

/// Does `work` for each item, a few at a time, and keeps their order.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(PARALLEL).max(1));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Result<Vec<_>, _>>()))
            .collect();
        let mut results = Vec::new();
        for worker in workers {
            results.extend(worker.join().expect("a worker does not panic")?);
        }
        Ok(results)
    })
}

/// An account as a path, and in messages.
pub(crate) fn home(account: &Account) -> Path {
    layout::home(account).into()
}

pub(crate) fn path(account: &Account, blob: BlobId) -> Path {
    layout::path(account, blob).into()
}

fn as_blob(object: &ObjectMeta) -> Option<(Account, BlobId)> {
    let entry = layout::parse(object.location.as_ref())?;
    entry.is_whole.then_some((entry.account, entry.blob))
}

fn unless_missing<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}
