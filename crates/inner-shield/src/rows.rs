//! A directory as rows of the vault's database. `docs/storage-format.md` specifies them.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use standby_vault::rusqlite::{Connection, OptionalExtension, Result, ToSql, types::FromSql};

/// A row of this size fills one of the vault's pages, and needs no second.
pub(crate) const PIECE_BYTES: u64 = 4000;

pub(crate) const TABLES: &[&str] = &["
    CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL, mode INTEGER NOT NULL) STRICT;
    CREATE TABLE pieces (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
    CREATE TABLE notes (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT;
"];

/// A file or a directory. Its size is that of its pieces, so a write does not touch this row.
pub(crate) struct Row {
    pub(crate) id: u32,
    pub(crate) path: PathBuf,
    pub(crate) mode: u32,
}

/// Each directory comes before what it holds.
pub(crate) fn files(db: &Connection, most: usize) -> Result<Vec<Row>> {
    let mut query = db.prepare("SELECT id, path, mode FROM files ORDER BY path LIMIT ?1")?;
    let rows = query.query_map([most as i64], |row| {
        Ok(Row { id: row.get(0)?, path: OsString::from_vec(row.get(1)?).into(), mode: row.get(2)? })
    });
    rows?.collect()
}

pub(crate) fn set_file(db: &Connection, id: u32, path: &Path, mode: u32) -> Result<()> {
    let mut put = db.prepare_cached("REPLACE INTO files VALUES (?1, ?2, ?3)")?;
    put.execute((id, path.as_os_str().as_bytes(), mode)).map(drop)
}

pub(crate) fn remove_file(db: &Connection, id: u32) -> Result<()> {
    db.prepare_cached("DELETE FROM files WHERE id = ?1")?.execute([id])?;
    remove_pieces(db, id, 0)
}

/// Calls `take` with each piece's number and bytes, in order.
pub(crate) fn pieces<E: From<standby_vault::rusqlite::Error>>(
    db: &Connection,
    file: u32,
    mut take: impl FnMut(u32, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut query = db.prepare_cached("SELECT id, bytes FROM pieces WHERE id BETWEEN ?1 AND ?2")?;
    let mut rows = query.query([key(file, 0), key(file, u32::MAX)])?;
    while let Some(row) = rows.next()? {
        let bytes = row.get_ref(1)?.as_blob().map_err(standby_vault::rusqlite::Error::from)?;
        take(row.get::<_, i64>(0)? as u32, bytes)?;
    }
    Ok(())
}

pub(crate) fn set_piece(db: &Connection, file: u32, number: u32, bytes: &[u8]) -> Result<()> {
    let put = "INSERT INTO pieces VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = excluded.bytes";
    db.prepare_cached(put)?.execute((key(file, number), bytes)).map(drop)
}

pub(crate) fn remove_pieces(db: &Connection, file: u32, from: u32) -> Result<()> {
    let mut remove = db.prepare_cached("DELETE FROM pieces WHERE id BETWEEN ?1 AND ?2")?;
    remove.execute([key(file, from), key(file, u32::MAX)]).map(drop)
}

pub(crate) fn console(db: &Connection) -> Result<Vec<u8>> {
    note(db, "console")
}

pub(crate) fn set_console(db: &Connection, tail: &[u8]) -> Result<()> {
    set_note(db, "console", tail)
}

/// The bytes that the files had after the last compaction, or at the last attempt if that failed.
pub(crate) fn compacted(db: &Connection) -> Result<u64> {
    note::<u32>(db, "compacted").map(u64::from)
}

pub(crate) fn set_compacted(db: &Connection, bytes: u64) -> Result<()> {
    set_note(db, "compacted", bytes.cast_signed())
}

fn note<T: FromSql + Default>(db: &Connection, name: &str) -> Result<T> {
    let found = db.query_row("SELECT value FROM notes WHERE name = ?1", [name], |row| row.get(0));
    found.optional().map(Option::unwrap_or_default)
}

fn set_note(db: &Connection, name: &str, value: impl ToSql) -> Result<()> {
    db.prepare_cached("REPLACE INTO notes VALUES (?1, ?2)")?.execute((name, value)).map(drop)
}

fn key(file: u32, piece: u32) -> i64 {
    i64::from(file) << 32 | i64::from(piece)
}
