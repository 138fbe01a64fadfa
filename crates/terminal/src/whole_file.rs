//! A file that appears only once it is whole, so that a failure leaves an older one as it was.

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// Only this user can read it.
pub struct WholeFile {
    pub draft: NamedTempFile,
    path: PathBuf,
}

impl WholeFile {
    /// A link is followed, and not replaced.
    pub fn begin(named: &Path) -> Result<Self> {
        let begin = || {
            let path = named.canonicalize().or_else(|_| std::path::absolute(named))?;
            if named.to_string_lossy().ends_with('/') {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            // The draft's own name would only puzzle.
            let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path));
            Ok::<_, io::Error>(Self { draft: draft.map_err(|error| error.kind())?, path })
        };
        begin().with_context(|| cannot_write(named))
    }

    pub fn finish(self) -> Result<()> {
        let Self { draft, path } = self;
        let finish = || draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&path)?));
        finish().map(drop).with_context(|| cannot_write(&path))
    }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
