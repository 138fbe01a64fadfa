//! A SQLite file as any program left it, in the one form that an instance takes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

/// A private copy, with what its write-ahead log holds, pages of the usual size, and no free ones.
pub(super) fn prepare(path: &Path) -> Result<NamedTempFile> {
    // SQLite would take it for a database with no tables.
    ensure!(path.metadata()?.len() > 0, "it is empty");
    let copy = NamedTempFile::new().context("cannot make a temporary copy: see TMPDIR")?;
    // With a path that cannot be taken for a URI.
    let source =
        Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.execute_batch("PRAGMA page_size = 4096; PRAGMA auto_vacuum = NONE")?;
    source.execute("VACUUM INTO ?", [copy.path().to_str().context("TMPDIR is not UTF-8")?])?;
    Ok(copy)
}
