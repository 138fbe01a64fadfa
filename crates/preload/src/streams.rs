//! stdio and `dprintf`, which glibc implements with calls that no hook sees.

use std::{
    arch::naked_asm,
    ffi::{CStr, c_char, c_int, c_void},
    io,
    ptr::{self, null_mut},
};

use libc::{AT_FDCWD, FILE};
use standby_inner_shield::Opening;

use crate::{
    descriptors::{among_data, close, flags, is_socket},
    files::{Name, approach, path},
    gate::{checked, fail, inside, refusal},
    transfers::{read, write},
};

const SYNCED_STREAM: &str = "a stdio stream on a file with O_SYNC was refused: call fsync instead";

#[repr(C)]
struct Callbacks {
    read: unsafe extern "C" fn(c_int, *mut u8, usize) -> isize,
    write: unsafe extern "C" fn(c_int, *const u8, usize) -> isize,
    seek: *const c_void,
    close: unsafe extern "C" fn(c_int) -> c_int,
}

unsafe extern "C" {
    /// The cookie is the descriptor, which a callback then finds in its first argument.
    fn fopencookie(cookie: isize, mode: Name, callbacks: Callbacks) -> *mut FILE;
    fn vasprintf(text: *mut *mut c_char, format: Name, arguments: *mut c_void) -> c_int;
}

/// A stream is about to write through `fd`.
pub(crate) unsafe fn share(fd: c_int) -> io::Result<()> {
    let shared = among_data(fd, |shield, _, name| {
        shield.files.share(name);
        Ok(())
    });
    match shared?.is_some() && flags(fd) & libc::O_DSYNC != 0 {
        true => Err(refusal(SYNCED_STREAM, libc::EINVAL)),
        false => Ok(()),
    }
}

/// glibc's would be in the host's `/tmp`.
unsafe fn temporary() -> io::Result<*mut FILE> {
    let mut name = [std::env::temp_dir().as_os_str().as_encoded_bytes(), b"/XXXXXX\0"].concat();
    let fd = checked(crate::files::mkstemp(name.as_mut_ptr().cast(), 0, 0))?;
    crate::files::unlink(name.as_ptr().cast());
    Ok(fdopen(fd, c"w+".as_ptr()))
}

unsafe fn writes(mode: Name) -> bool {
    CStr::from_ptr(mode)
        .to_bytes()
        .iter()
        .take_while(|it| **it != b',')
        .any(|it| b"wa+".contains(it))
}

unsafe fn open_stream(name: Name, mode: Name, real: impl FnOnce(Name) -> *mut FILE) -> *mut FILE {
    approach(AT_FDCWD, name);
    if !writes(mode) {
        return real(mode);
    }
    let opened = inside(|shield| {
        let path = path(AT_FDCWD, name)?;
        let mode = if shield.files.is_console(&path) { c"a".as_ptr() } else { mode };
        let opened =
            || Some(real(mode)).filter(|it| !it.is_null()).ok_or_else(io::Error::last_os_error);
        shield.files.open(&path, Opening { truncates: false, is_stream: true }, opened)
    });
    opened.unwrap_or_else(|error| fail(&error, null_mut()))
}

unsafe extern "C" fn write_or_zero(fd: c_int, from: *const u8, len: usize) -> isize {
    write(fd, from, len).max(0)
}

unsafe fn print(fd: c_int, format: Name, arguments: *mut c_void, ending: &[u8]) -> c_int {
    let mut text = null_mut();
    let Ok(len) = usize::try_from(vasprintf(&mut text, format, arguments)) else { return -1 };
    let whole = [std::slice::from_raw_parts(text.cast(), len), ending].concat();
    libc::free(text.cast());
    write(fd, whole.as_ptr(), whole.len()) as c_int
}

hooks! {
    fopen | fopen64 (name: Name, mode: Name) -> *mut FILE = |real| open_stream(name, mode, |mode| real(name, mode));
    freopen | freopen64 (name: Name, mode: Name, stream: *mut FILE) -> *mut FILE = |real| match name.is_null() {
        true => share(libc::fileno(stream)).map_or(null_mut(), |()| real(name, mode, stream)),
        false => open_stream(name, mode, |mode| real(name, mode, stream)),
    };
    fdopen (fd: c_int, mode: Name) -> *mut FILE = |real| match is_socket(fd) {
        true => fopencookie(fd as isize, mode, Callbacks { read, write: write_or_zero, seek: ptr::null(), close }),
        false if writes(mode) => share(fd).map_or_else(|error| fail(&error, null_mut()), |()| real(fd, mode)),
        false => real(fd, mode),
    };
    tmpfile | tmpfile64 () -> *mut FILE = |real| temporary().unwrap_or_else(|error| fail(&error, null_mut()));

    vdprintf (fd: c_int, format: Name, arguments: *mut c_void) -> c_int = |real| print(fd, format, arguments, b"");
    __vdprintf_chk (fd: c_int, level: c_int, format: Name, arguments: *mut c_void) -> c_int =
        |real| print(fd, format, arguments, b"");
    // The system's log is the host's, so this goes to the console.
    vsyslog (priority: c_int, format: Name, arguments: *mut c_void) -> c_int = |real| print(2, format, arguments, b"\n");
    __vsyslog_chk (priority: c_int, level: c_int, format: Name, arguments: *mut c_void) -> c_int =
        |real| print(2, format, arguments, b"\n");
}

/// Rust cannot define a function with `...`. This saves the registers as the System V ABI lays out a
/// `va_list`, and passes that in `$register`, after the `$named` arguments.
macro_rules! variadic {
    ($($name:ident: $named:literal, $register:literal, $listed:ident;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "sub rsp, 216",
                "mov [rsp + 48], rdx; mov [rsp + 56], rcx; mov [rsp + 64], r8; mov [rsp + 72], r9",
                ".irp n, 0,1,2,3,4,5,6,7", "movaps [rsp + 80 + 16 * \\n], xmm\\n", ".endr",
                "mov dword ptr [rsp], {used}; mov dword ptr [rsp + 4], 48",
                "lea rax, [rsp + 224]; mov [rsp + 8], rax; lea rax, [rsp + 32]; mov [rsp + 16], rax",
                concat!("mov ", $register, ", rsp"),
                "call {listed}@PLT; add rsp, 216; ret",
                used = const $named * 8,
                listed = sym $listed,
            )
        }
    )*};
}

variadic! {
    dprintf: 2, "rdx", vdprintf;
    __dprintf_chk: 3, "rcx", __vdprintf_chk;
    syslog: 2, "rdx", vsyslog;
    __syslog_chk: 3, "rcx", __vsyslog_chk;
}
