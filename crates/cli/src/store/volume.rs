//! A directory that fails when its volume has gone.
//!
//! An unmounted volume leaves an empty directory, or none. Blobs would seem lost, and new ones would
//! be acknowledged on the wrong disk. So a marker file lives on the volume, and is looked for.

use std::{
    fmt, fs, io,
    path::{Path as FilePath, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    local::LocalFileSystem, path::Path,
};

const MARKER: &str = ".standby-volume";

#[derive(Debug)]
pub(super) struct Volume {
    files: LocalFileSystem,
    marker: PathBuf,
}

impl Volume {
    /// Makes the directory and its marker, if need be. A full disk is no reason to refuse to start.
    pub(super) fn mark(dir: &FilePath) -> io::Result<()> {
        fs::create_dir_all(dir)?;
        fs::File::options().create(true).append(true).open(dir.join(MARKER))?;
        fs::File::open(dir)?.sync_all()
    }

    pub(super) fn open(dir: &FilePath) -> anyhow::Result<Arc<dyn ObjectStore>> {
        anyhow::ensure!(dir.is_dir(), "there is no such directory");
        let files = LocalFileSystem::new_with_prefix(dir)?.with_fsync(true);
        let marker = dir.canonicalize()?.join(MARKER);
        // A copy that was made without hidden files can still be read.
        Ok(if marker.exists() { Arc::new(Self { files, marker }) } else { Arc::new(files) })
    }

    /// Lets `result` stand only if the volume is still there.
    async fn confirm<T>(&self, result: Result<T>) -> Result<T> {
        check(self.marker.clone()).await.and(result)
    }
}

#[async_trait]
impl ObjectStore for Volume {
    async fn put_opts(&self, to: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.confirm(Ok(())).await?;
        self.confirm(self.files.put_opts(to, bytes, how).await).await
    }

    async fn get_opts(&self, from: &Path, how: GetOptions) -> Result<GetResult> {
        match self.files.get_opts(from, how).await {
            Ok(found) => Ok(found),
            failed => self.confirm(failed).await,
        }
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let gone = stream::once(check(self.marker.clone()));
        self.files.list(prefix).chain(gone.filter_map(async |result| result.err().map(Err))).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.confirm(self.files.list_with_delimiter(prefix).await).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.files.delete_stream(paths)
    }

    async fn put_multipart_opts(
        &self,
        to: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.confirm(Ok(())).await?;
        self.files.put_multipart_opts(to, how).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.confirm(self.files.copy_opts(from, to, how).await).await
    }
}

impl fmt::Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.fmt(f)
    }
}

async fn check(marker: PathBuf) -> Result<()> {
    let found = tokio::task::spawn_blocking(|| fs::metadata(marker)).await?;
    found.map(drop).map_err(|error| Error::Generic {
        store: "directory",
        source: format!("the store's volume has gone: its file {MARKER}: {error}").into(),
    })
}
