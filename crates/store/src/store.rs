//! The few things that Standby asks of an object store.

use std::{future::ready, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use object_store::{Error, ObjectStore, ObjectStoreExt, memory::InMemory, path::Path};

#[derive(Clone)]
pub struct Store(Arc<dyn ObjectStore>);

/// The store failed. A put or a delete may have taken effect, or may yet.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

#[derive(Debug, Clone)]
pub struct Listed {
    pub path: String,
    pub size: u64,
    /// Since the Unix epoch, by the store's clock.
    pub written: Duration,
}

impl Store {
    /// A put to `objects` must be whole and durable when it returns.
    pub fn new(objects: impl ObjectStore) -> Self {
        Self(Arc::new(objects))
    }

    pub fn in_memory() -> Self {
        Self::new(InMemory::new())
    }

    /// `None` if it is missing, or longer than `limit`.
    pub async fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Failure> {
        match unless_missing(self.0.get(&path.into()).await)? {
            Some(found) if found.meta.size <= limit => Ok(Some(found.bytes().await?.into())),
            _ => Ok(None),
        }
    }

    /// Fewer bytes if the file ends first, and `None` if it is missing.
    pub async fn get_range(
        &self,
        path: &str,
        offset: u64,
        len: u64,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let path = &Path::from(path);
        let fetch = async {
            if len == 0 {
                return self.0.head(path).await.map(|_| Vec::new());
            }
            match self.0.get_ranges(path, std::slice::from_ref(&(offset..offset + len))).await {
                Ok(mut found) => Ok(found.remove(0).into()),
                Err(error @ Error::NotFound { .. }) => Err(error),
                // Each store has its own error for a range that starts beyond the end. A blob cut
                // short must be seen as such, and not as an outage that is worth retrying.
                Err(_) if self.0.head(path).await?.size <= offset => Ok(Vec::new()),
                Err(error) => Err(error),
            }
        };
        unless_missing(fetch.await)
    }

    pub async fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        Ok(self.0.put(&path.into(), bytes.into()).await.map(drop)?)
    }

    /// Every file below the folder `prefix`, at any depth. An empty one is the whole store.
    pub fn list(&self, prefix: &str) -> impl Stream<Item = Result<Listed, Failure>> + use<> {
        let prefix = Some(Path::from(prefix)).filter(|_| !prefix.is_empty());
        self.0.list(prefix.as_ref()).err_into().map_ok(|object| Listed {
            path: object.location.into(),
            size: object.size,
            written: Duration::from_millis(
                object.last_modified.timestamp_millis().try_into().unwrap_or(0),
            ),
        })
    }

    /// A missing file is no failure. One failure stops no other deletion, and the first is returned.
    pub async fn delete(&self, paths: Vec<String>) -> Result<(), Failure> {
        let results = self.0.delete_stream(stream::iter(paths).map(|path| Ok(path.into())).boxed());
        results.fold(Ok(()), |all, one| ready(all.and(unless_missing(one).map(drop)))).await
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Generic { source, .. } => source.to_string(),
            other => other.to_string(),
        })
    }
}

fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>, Failure> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}
