//! A directory that fails when its volume has gone.
//!
//! An unmounted volume leaves an empty directory, or none. Blobs would seem lost, and new ones would
//! be acknowledged on the wrong disk. So a marker file lives on the volume, and is looked for.

use std::{
    fmt, fs, io,
    ops::Range,
    path::{Path as FilePath, PathBuf},
};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    local::LocalFileSystem, path::Path,
};
use tokio::task::spawn_blocking;

use crate::{Store, file, unfinished};

const MARKER: &str = ".standby-volume";

#[derive(Debug)]
pub(crate) struct Volume {
    files: LocalFileSystem,
    root: PathBuf,
    /// A copy that was made without hidden files has none, and can still be read.
    marker: Option<PathBuf>,
}

impl Volume {
    /// Makes the directory and its marker, if need be. A full disk is no reason to refuse to start.
    pub(crate) fn mark(dir: &FilePath) -> io::Result<()> {
        fs::create_dir_all(dir)?;
        fs::File::options().create(true).append(true).open(dir.join(MARKER))?;
        fs::File::open(dir)?.sync_all()
    }

    pub(crate) fn is_marked(dir: &FilePath) -> bool {
        dir.join(MARKER).exists()
    }

    pub(crate) fn open(dir: &FilePath) -> anyhow::Result<Store> {
        anyhow::ensure!(dir.is_dir(), "it is missing, or is not a directory");
        let files = LocalFileSystem::new_with_prefix(dir)?.with_fsync(true);
        let root = dir.canonicalize()?;
        let marker = Some(root.join(MARKER)).filter(|marker| marker.exists());
        Ok(Store::new(Self { files, root, marker }))
    }

    /// Lets `result` stand only if the volume is still there.
    async fn confirm<T>(&self, result: Result<T>) -> Result<T> {
        check(self.marker.clone()).await.and(result)
    }
}

#[async_trait]
impl ObjectStore for Volume {
    /// A commit waits for this, and `object_store`'s own would take a turn on a thread for each check.
    async fn put_opts(&self, to: &Path, bytes: PutPayload, _: PutOptions) -> Result<PutResult> {
        let path = self.files.path_to_filesystem(to)?;
        let (root, marker) = (self.root.clone(), self.marker.clone());
        let put = move || {
            let write = || look_for(&marker).map(|()| file::write(&root, &path, bytes.as_ref()));
            let mut written = write()?;
            if written.as_ref().is_err_and(unfinished::was_deleted) {
                written = write()?;
            }
            look_for(&marker)?;
            written.map_err(|error| unfinished::failed(&path, &error))?;
            Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
        };
        spawn_blocking(put).await?
    }

    async fn get_ranges(&self, from: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (path, ranges) = (self.files.path_to_filesystem(from)?, ranges.to_vec());
        let read = move || {
            file::read(&path, &ranges).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    Error::NotFound { path: path.display().to_string(), source: error.into() }
                }
                _ => unfinished::failed(&path, &error),
            })
        };
        match spawn_blocking(read).await? {
            Ok(found) => Ok(found),
            failed => self.confirm(failed).await,
        }
    }

    async fn get_opts(&self, from: &Path, how: GetOptions) -> Result<GetResult> {
        match self.files.get_opts(from, how).await {
            Ok(found) => Ok(found),
            failed => self.confirm(failed).await,
        }
    }

    /// With the unfinished files.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let gone = stream::once(check(self.marker.clone()));
        let gone = gone.filter_map(async |result| result.err().map(Err));
        let (root, dir) = (self.root.clone(), prefix.cloned().unwrap_or_default());
        let unfinished = in_one_job(move || unfinished::list(&root, &dir));
        self.files.list(prefix).chain(unfinished).chain(gone).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.confirm(self.files.list_with_delimiter(prefix).await).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let (files, root) = (self.files.clone(), self.root.clone());
        let delete = move |paths: Vec<Path>| {
            let doomed = paths.iter().map(|path| files.path_to_filesystem(path));
            let (doomed, root): (Result<_>, _) = (doomed.collect(), root.clone());
            in_one_job(move || unfinished::delete_with(&root, doomed?).map(|()| paths))
        };
        stream::once(paths.try_collect()).map_ok(delete).try_flatten().boxed()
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

/// Takes one thread, however many files there are.
fn in_one_job<T: Send + 'static>(
    job: impl FnOnce() -> Result<Vec<T>> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let items = stream::once(async { spawn_blocking(job).await? });
    items.map_ok(|items| stream::iter(items).map(Ok)).try_flatten().boxed()
}

async fn check(marker: Option<PathBuf>) -> Result<()> {
    spawn_blocking(move || look_for(&marker)).await?
}

fn look_for(marker: &Option<PathBuf>) -> Result<()> {
    marker.iter().try_for_each(|it| fs::metadata(it).map(drop)).map_err(|error| Error::Generic {
        store: "directory",
        source: format!("the store's volume has gone: its file {MARKER}: {error}").into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_put_succeeds_although_a_deletion_takes_its_unfinished_file() {
        let dir = tempfile::tempdir().unwrap();
        let (store, file) = (Volume::open(dir.path()).unwrap(), dir.path().join("blob#1"));
        let mut was_taken = false;
        while !was_taken {
            let store = store.clone();
            let put = tokio::spawn(async move { store.put("blob", vec![7; 1 << 20]).await });
            while !put.is_finished() {
                was_taken = was_taken || fs::remove_file(&file).is_ok();
                tokio::task::yield_now().await;
            }
            put.await.unwrap().unwrap();
        }
        assert_eq!(fs::metadata(dir.path().join("blob")).unwrap().len(), 1 << 20);
    }
}
