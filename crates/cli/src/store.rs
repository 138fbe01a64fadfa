//! Where blobs are kept.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use object_store::{ObjectStore, local::LocalFileSystem};

/// Opens the directory at `location`, creating it if need be.
pub(crate) fn open(location: &Path) -> Result<Arc<dyn ObjectStore>> {
    std::fs::create_dir_all(location)
        .and_then(|()| tempfile::tempfile_in(location))
        .with_context(|| format!("cannot write to the store {}", location.display()))?;
    Ok(Arc::new(LocalFileSystem::new_with_prefix(location)?.with_fsync(true)))
}
