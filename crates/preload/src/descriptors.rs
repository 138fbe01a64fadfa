//! Whose each descriptor is. The program and the shield share one table, and may not share an entry.

use std::{
    ffi::{OsStr, c_int, c_uint, c_ulong},
    fs::File,
    io::{self, Write},
    mem::{ManuallyDrop, MaybeUninit},
    os::{
        fd::{FromRawFd, IntoRawFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    slice,
    sync::atomic::{AtomicU8, Ordering::SeqCst},
};

use standby_inner_shield::Shield;

use crate::{
    gate::{SHIELD, checked, done, inside, is_inside, os, reply},
    streams,
};

const MOST: usize = 1 << 16;
const PLAIN: u8 = 0;
const SOCKET: u8 = 1;
const SHIELDS: u8 = 2;

static KINDS: [AtomicU8; MOST] = [const { AtomicU8::new(PLAIN) }; MOST];

fn kind(fd: c_int) -> u8 {
    KINDS.get(fd as usize).map_or(PLAIN, |kind| kind.load(SeqCst))
}

fn set_kind(fd: c_int, new: u8) -> bool {
    KINDS.get(fd as usize).map(|kind| kind.store(new, SeqCst)).is_some()
}

pub(crate) fn is_socket(fd: c_int) -> bool {
    kind(fd) == SOCKET
}

/// Notes a new descriptor, if it is the shield's.
pub(crate) fn own(fd: c_int) -> c_int {
    set_kind(fd, if is_inside() { SHIELDS } else { PLAIN });
    fd
}

/// Gives the program a socket, with the `flags` of `socket` or `accept4`.
pub(crate) unsafe fn hand_over(socket: File, flags: c_int) -> io::Result<c_int> {
    let fd = socket.into_raw_fd();
    if flags & libc::SOCK_NONBLOCK != 0 {
        libc::fcntl(fd, libc::F_SETFL, libc::O_NONBLOCK);
    }
    note_socket(fd)
}

unsafe fn note_socket(fd: c_int) -> io::Result<c_int> {
    if set_kind(fd, SOCKET) {
        return Ok(fd);
    }
    inside(|shield| (shield.sockets.close(fd), libc::close(fd)));
    Err(os(libc::EMFILE))
}

/// An open file of the program's, for the length of a call.
pub(crate) unsafe fn borrow(fd: c_int) -> io::Result<ManuallyDrop<File>> {
    let is_programs = flags(fd) >= 0 && kind(fd) != SHIELDS;
    is_programs.then(|| ManuallyDrop::new(File::from_raw_fd(fd))).ok_or(os(libc::EBADF))
}

/// Calls `work` inside if the file is among the data, with its name there. It allocates nothing for
/// any other, since a signal's handler may write to a pipe or to the console.
pub(crate) unsafe fn among_data<T>(
    fd: c_int,
    work: impl FnOnce(&Shield, &File, &Path) -> io::Result<T>,
) -> io::Result<Option<T>> {
    let (file, mut link, mut path) = (borrow(fd)?, [0; 32], MaybeUninit::<[u8; 4096]>::uninit());
    write!(&mut link[..], "/proc/self/fd/{fd}")?;
    let len = checked(libc::readlink(link.as_ptr().cast(), path.as_mut_ptr().cast(), 4096))?;
    let path = OsStr::from_bytes(slice::from_raw_parts(path.as_ptr().cast(), len as usize));
    let name = SHIELD.wait().files.name_of(path.as_ref());
    name.map(|name| inside(|shield| work(shield, &file, name))).transpose()
}

pub(crate) unsafe fn flags(fd: c_int) -> c_int {
    libc::fcntl(fd, libc::F_GETFL)
}

/// Before the program closes `fd`, or puts another in its place.
fn let_go(fd: c_int) -> io::Result<()> {
    match kind(fd) {
        SHIELDS => return Err(os(libc::EBADF)),
        SOCKET => inside(|shield| shield.sockets.close(fd)),
        _ => {}
    }
    set_kind(fd, PLAIN);
    Ok(())
}

unsafe fn copied(fd: c_int, copy: c_int) -> io::Result<c_int> {
    if is_socket(fd) && checked(copy).is_ok() {
        inside(|shield| shield.sockets.duplicate(fd, copy));
        return note_socket(copy);
    }
    checked(copy)
}

unsafe fn replace(fd: c_int, copy: c_int, dup: impl FnOnce() -> c_int) -> io::Result<c_int> {
    if fd == copy || flags(fd) < 0 {
        return checked(dup());
    }
    // Standard output and error have streams.
    if (1..=2).contains(&copy) {
        streams::share(fd)?;
    }
    let_go(copy)?;
    copied(fd, dup())
}

unsafe fn close_all(first: c_uint, last: c_uint) -> c_int {
    let end = libc::getdtablesize().min(MOST as c_int) as c_uint;
    (first..end.min(last.saturating_add(1))).for_each(|fd| _ = close(fd as c_int));
    0
}

fn is_dup(command: c_int) -> bool {
    [libc::F_DUPFD, libc::F_DUPFD_CLOEXEC].contains(&command)
}

hooks! {
    close (fd: c_int) -> c_int = |real| let_go(fd).map_or_else(|error| reply(Err(error)), |()| real(fd)),
        else { set_kind(fd, PLAIN); real(fd) };
    close_range (first: c_uint, last: c_uint, how: c_int) -> c_int =
        |real| if how == 0 { close_all(first, last) } else { done(Err(os(libc::ENOSYS))) };
    closefrom (first: c_int) -> c_int = |real| close_all(first.max(0) as c_uint, c_uint::MAX);

    dup (fd: c_int) -> c_int = |real| reply(copied(fd, real(fd)));
    dup2 (fd: c_int, copy: c_int) -> c_int = |real| reply(replace(fd, copy, || real(fd, copy)));
    dup3 (fd: c_int, copy: c_int, how: c_int) -> c_int = |real| reply(replace(fd, copy, || real(fd, copy, how)));
    fcntl | fcntl64 (fd: c_int, command: c_int, argument: usize) -> c_int = |real| {
        let result = real(fd, command, argument);
        if is_dup(command) { reply(copied(fd, result)) } else { result }
    }, else {
        let result = real(fd, command, argument);
        if is_dup(command) { own(result) } else { result }
    };
    ioctl (fd: c_int, request: c_ulong, argument: *mut c_int) -> c_int = |real| match request {
        libc::FIONREAD if is_socket(fd) => {
            done(inside(|shield| shield.sockets.unread(fd)).map(|len| *argument = len as c_int))
        }
        _ => real(fd, request, argument),
    };

    eventfd (start: c_uint, how: c_int) -> c_int = |real| real(start, how), else own(real(start, how));
    epoll_create1 (how: c_int) -> c_int = |real| real(how), else own(real(how));
    socketpair (family: c_int, kind: c_int, protocol: c_int, ends: *mut [c_int; 2]) -> c_int =
        |real| real(family, kind, protocol, ends),
        else done(checked(real(family, kind, protocol, ends)).map(|_| _ = (*ends).map(own)));
}
