//! Presents [`SharedPages`] to SQLite as a file system. This is all of the crate's unsafe code.
//!
//! SQLite calls a file's methods only between a successful `open` and `close`, one at a time, and
//! with buffers of the length that it states. Each block below rests on that.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    ptr::{self, NonNull},
    slice,
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use rusqlite::{Connection, OpenFlags, ffi};

use crate::{
    journal::SECTOR,
    pages::{FileKind, SharedPages},
};

/// The file system of one connection, which must be closed before this is dropped. Each has its own,
/// since SQLite does not say whose a temporary file is.
pub(crate) struct Vfs(NonNull<Registered>);

// SAFETY: it owns what it points to. SQLite changes only the link to the next, under its own lock.
unsafe impl Send for Vfs {}

#[repr(C)]
struct Registered {
    base: ffi::sqlite3_vfs,
    name: CString,
    pages: SharedPages,
    /// No second database can be opened, whatever its name.
    has_database: AtomicBool,
}

#[repr(C)]
struct File {
    base: ffi::sqlite3_file,
    kind: FileKind,
    pages: SharedPages,
}

/// Opens a connection to `pages`.
pub(crate) fn connect(pages: &SharedPages) -> rusqlite::Result<(Connection, Vfs)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let name = CString::new(format!("standby-{}", COUNT.fetch_add(1, Relaxed)))?;
    let vfs = Vfs::register(name.clone(), pages.clone())?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok((Connection::open_with_flags_and_vfs("vault", flags, &*name)?, vfs))
}

impl Vfs {
    fn register(name: CString, pages: SharedPages) -> rusqlite::Result<Self> {
        let failure = |code| rusqlite::Error::SqliteFailure(ffi::Error::new(code), None);
        let base = ffi::sqlite3_vfs {
            iVersion: 2,
            szOsFile: size_of::<File>() as c_int,
            zName: name.as_ptr(),
            xOpen: Some(open),
            xDelete: Some(delete),
            xAccess: Some(access),
            xFullPathname: Some(full_pathname),
            ..SYSTEM.ok_or_else(|| failure(ffi::SQLITE_ERROR))?.0
        };
        let registered = Registered { base, name, pages, has_database: false.into() };
        let vfs = Self(Box::leak(Box::new(registered)).into());
        // SAFETY: it starts with a whole VFS, and stays in place until `drop` has unregistered it.
        match unsafe { ffi::sqlite3_vfs_register(vfs.0.as_ptr().cast(), 0) } {
            ffi::SQLITE_OK => Ok(vfs),
            code => Err(failure(code)),
        }
    }
}

impl Drop for Vfs {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and its connection is closed.
        unsafe {
            ffi::sqlite3_vfs_unregister(self.0.as_ptr().cast());
            drop(Box::from_raw(self.0.as_ptr()));
        }
    }
}

/// The clock, sleep and randomness stay the system's, which ignore the VFS that they are given.
#[derive(Clone, Copy)]
struct System(ffi::sqlite3_vfs);

// SAFETY: a copy that nothing changes, whose pointers are to static data.
unsafe impl Sync for System {}
// SAFETY: the same.
unsafe impl Send for System {}

/// Copied before any of ours is registered, which changes the original's link to the next.
static SYSTEM: LazyLock<Option<System>> = LazyLock::new(|| {
    // SAFETY: a null name asks for the default VFS, which lives as long as the process.
    unsafe { ffi::sqlite3_vfs_find(ptr::null()).as_ref() }.copied().map(System)
});

static METHODS: ffi::sqlite3_io_methods = ffi::sqlite3_io_methods {
    iVersion: 1,
    xClose: Some(close),
    xRead: Some(read),
    xWrite: Some(write),
    xTruncate: Some(truncate),
    xSync: Some(nothing_to_do),
    xFileSize: Some(file_size),
    xLock: Some(nothing_to_do),
    xUnlock: Some(nothing_to_do),
    xCheckReservedLock: Some(check_reserved_lock),
    xFileControl: Some(file_control),
    xSectorSize: Some(sector_size),
    xDeviceCharacteristics: Some(device_characteristics),
    xShmMap: None,
    xShmLock: None,
    xShmBarrier: None,
    xShmUnmap: None,
    xFetch: None,
    xUnfetch: None,
};

unsafe extern "C" fn open(
    vfs: *mut ffi::sqlite3_vfs,
    name: ffi::sqlite3_filename,
    file: *mut ffi::sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    let own = vfs.cast::<Registered>();
    // SAFETY: only a `Registered` has this method, and it outlives its connection.
    let (pages, has_database) = unsafe { ((*own).pages.clone(), &(*own).has_database) };
    let kind = if name.is_null() {
        Some(FileKind::Scratch(pages.lock().scratch.open(flags & ffi::SQLITE_OPEN_SUBJOURNAL != 0)))
    } else if flags & ffi::SQLITE_OPEN_MAIN_DB != 0 {
        (!has_database.swap(true, Relaxed)).then_some(FileKind::Database)
    } else {
        (flags & ffi::SQLITE_OPEN_MAIN_JOURNAL != 0).then_some(FileKind::Journal)
    };
    let Some(kind) = kind else {
        // SAFETY: `file` is writable. Null methods tell SQLite not to close it.
        unsafe { (*file).pMethods = ptr::null() };
        return ffi::SQLITE_CANTOPEN;
    };
    let base = ffi::sqlite3_file { pMethods: &METHODS };
    // SAFETY: `file` is `szOsFile` bytes aligned to 8, and `out_flags` is null or writable.
    unsafe {
        file.cast::<File>().write(File { base, kind, pages });
        if !out_flags.is_null() {
            *out_flags = flags;
        }
    }
    ffi::SQLITE_OK
}

/// # Safety
/// `file` was filled by `open`, and is not closed while the result is in use.
unsafe fn ours<'a>(file: *mut ffi::sqlite3_file) -> &'a File {
    // SAFETY: the caller's promise.
    unsafe { &*file.cast() }
}

unsafe extern "C" fn close(file: *mut ffi::sqlite3_file) -> c_int {
    // SAFETY: `open` wrote a `File` here, and SQLite closes it once.
    let File { kind, pages, .. } = unsafe { file.cast::<File>().read() };
    pages.lock().close(kind);
    ffi::SQLITE_OK
}

unsafe extern "C" fn read(
    file: *mut ffi::sqlite3_file,
    buffer: *mut c_void,
    len: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: the file is open, and the buffer is `len` writable bytes. Zeroing initialises them,
    // and is what SQLite expects of a short read.
    let (file, out) = unsafe {
        buffer.cast::<u8>().write_bytes(0, len as usize);
        (ours(file), slice::from_raw_parts_mut(buffer.cast(), len as usize))
    };
    match file.pages.lock().attempt(|pages| pages.read(file.kind, offset as u64, out)) {
        Some(true) => ffi::SQLITE_OK,
        Some(false) => ffi::SQLITE_IOERR_SHORT_READ,
        None => ffi::SQLITE_IOERR_READ,
    }
}

unsafe extern "C" fn write(
    file: *mut ffi::sqlite3_file,
    buffer: *const c_void,
    len: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: the file is open, and the buffer is `len` readable bytes.
    let (file, bytes) = unsafe { (ours(file), slice::from_raw_parts(buffer.cast(), len as usize)) };
    let done = file.pages.lock().attempt(|pages| pages.write(file.kind, offset as u64, bytes));
    done.map_or(ffi::SQLITE_IOERR_WRITE, |()| ffi::SQLITE_OK)
}

unsafe extern "C" fn truncate(file: *mut ffi::sqlite3_file, len: i64) -> c_int {
    // SAFETY: the file is open.
    let file = unsafe { ours(file) };
    let done = file.pages.lock().attempt(|pages| pages.truncate(file.kind, len as u64));
    done.map_or(ffi::SQLITE_IOERR_TRUNCATE, |()| ffi::SQLITE_OK)
}

unsafe extern "C" fn file_size(file: *mut ffi::sqlite3_file, out: *mut i64) -> c_int {
    // SAFETY: the file is open, and `out` is writable.
    unsafe {
        let file = ours(file);
        *out = file.pages.lock().len(file.kind) as i64;
    }
    ffi::SQLITE_OK
}

/// Durability and exclusion both come from the swap of the head, after SQLite has finished.
extern "C" fn nothing_to_do(_: *mut ffi::sqlite3_file, _: c_int) -> c_int {
    ffi::SQLITE_OK
}

unsafe extern "C" fn check_reserved_lock(_: *mut ffi::sqlite3_file, out: *mut c_int) -> c_int {
    // SAFETY: `out` is writable.
    unsafe { *out = 0 };
    ffi::SQLITE_OK
}

extern "C" fn file_control(_: *mut ffi::sqlite3_file, _: c_int, _: *mut c_void) -> c_int {
    ffi::SQLITE_NOTFOUND
}

extern "C" fn sector_size(_: *mut ffi::sqlite3_file) -> c_int {
    SECTOR as c_int
}

extern "C" fn device_characteristics(_: *mut ffi::sqlite3_file) -> c_int {
    0
}

extern "C" fn delete(_: *mut ffi::sqlite3_vfs, _: *const c_char, _: c_int) -> c_int {
    ffi::SQLITE_OK
}

/// No journal outlives its connection, so SQLite never finds one to recover from.
unsafe extern "C" fn access(
    _: *mut ffi::sqlite3_vfs,
    _: *const c_char,
    _: c_int,
    exists: *mut c_int,
) -> c_int {
    // SAFETY: `exists` is writable.
    unsafe { *exists = 0 };
    ffi::SQLITE_OK
}

unsafe extern "C" fn full_pathname(
    _: *mut ffi::sqlite3_vfs,
    name: *const c_char,
    room: c_int,
    out: *mut c_char,
) -> c_int {
    // SAFETY: `name` ends in a zero, and `out` has `room` bytes, which is checked to be enough.
    unsafe {
        let len = CStr::from_ptr(name).count_bytes() + 1;
        if len > room as usize {
            return ffi::SQLITE_CANTOPEN;
        }
        ptr::copy_nonoverlapping(name, out, len);
    }
    ffi::SQLITE_OK
}
