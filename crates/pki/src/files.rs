//! Files that hold keys: private to their owner, and whole even after a crash.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::Error;

const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Creates `path` and its parents, for this user's eyes only.
pub fn create_private_dir(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::in_file(path))
}

/// Replaces `path` atomically and durably with a file that only this user can read.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    write(path, contents.as_ref(), 0o600).map_err(Error::in_file(path))
}

/// Like [`write_private`], for a file that anyone may read.
pub fn write_public(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    write(path, contents.as_ref(), 0o644).map_err(Error::in_file(path))
}

fn write(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    // A link is followed: its owner keeps the file elsewhere for a reason.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = NamedTempFile::new_in(dir).map_err(|error| io::Error::from(error.kind()))?;
    file.write_all(contents)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(dir)?.sync_all()
}

/// Reads a text file of up to 4 MiB that a person may have saved, as UTF-8 or UTF-16.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>, Error> {
    let mut bytes = Zeroizing::new(Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(Error::in_file(path))?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(Error::in_file(path)("is over the limit of 4 MiB"));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.map(Zeroizing::new).ok_or_else(|| Error::in_file(path)("is not text: save it as UTF-8"))
}

/// Reads a TOML file that a person may have saved.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    standby_toml_file::parse(&read_text(path)?).map_err(Error::in_file(path))
}
