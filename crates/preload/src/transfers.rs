//! Reading and writing, in all of glibc's spellings.

use std::{
    ffi::{c_int, c_uint},
    io::{self, ErrorKind},
    slice,
};

use libc::{iovec, msghdr, off_t, socklen_t};
use standby_inner_shield::Writing;

use crate::{
    address::given,
    descriptors::{among_data, flags, is_socket},
    gate::{checked, inside, os, reply},
    sockets::blocking,
};

/// The most that `readv` and `sendfile` hold at once.
const PIECE_BYTES: usize = 64 << 10;

unsafe fn receive(fd: c_int, to: *mut u8, len: usize, how: c_int) -> io::Result<isize> {
    let buffer = if len == 0 { &mut [] } else { slice::from_raw_parts_mut(to, len) };
    let peeks = how & libc::MSG_PEEK != 0;
    repeat(fd, libc::POLLIN, (len, how & libc::MSG_WAITALL != 0 && !peeks), how, |done| {
        inside(|shield| shield.sockets.read(fd, &mut buffer[done..], peeks))
    })
}

unsafe fn transmit(fd: c_int, bytes: &[u8], how: c_int) -> io::Result<isize> {
    repeat(fd, libc::POLLOUT, (bytes.len(), true), how, |done| {
        inside(|shield| shield.sockets.write(fd, &bytes[done..]))
    })
}

/// Moves some of `len` bytes, or if it `insists` and the socket blocks, all.
unsafe fn repeat(
    fd: c_int,
    events: i16,
    (len, insists): (usize, bool),
    how: c_int,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<isize> {
    let mut done = 0;
    loop {
        let waits = how & libc::MSG_DONTWAIT == 0;
        match if waits { blocking(fd, events, || step(done)) } else { step(done) } {
            Ok(moved @ 1..) if insists && done + moved < len => done += moved,
            Ok(moved) => return Ok((done + moved) as isize),
            Err(error) => return if done > 0 { Ok(done as isize) } else { Err(error) },
        }
    }
}

unsafe fn scatter(fd: c_int, parts: &[iovec], how: c_int) -> io::Result<isize> {
    let mut buffer = vec![0; parts.iter().map(|part| part.iov_len).sum::<usize>().min(PIECE_BYTES)];
    let len = receive(fd, buffer.as_mut_ptr(), buffer.len(), how)?;
    let mut rest = &buffer[..len as usize];
    for part in parts.iter().filter(|part| part.iov_len > 0) {
        let (first, others) = rest.split_at(part.iov_len.min(rest.len()));
        part.iov_base.cast::<u8>().copy_from_nonoverlapping(first.as_ptr(), first.len());
        rest = others;
    }
    Ok(len)
}

unsafe fn parts<'a>(first: *const iovec, count: usize) -> &'a [iovec] {
    if count == 0 || count > libc::UIO_MAXIOV as usize {
        &[]
    } else {
        slice::from_raw_parts(first, count)
    }
}

unsafe fn gather(parts: &[iovec]) -> Vec<u8> {
    parts.iter().flat_map(|part| given(part.iov_base.cast(), part.iov_len)).copied().collect()
}

/// Writes to a socket or among the data, and leaves anything else to `real`. `how` is as for `pwritev2`.
unsafe fn put(
    fd: c_int,
    bytes: &[u8],
    (at, how): (Option<off_t>, c_int),
    real: impl FnOnce() -> isize,
) -> isize {
    if is_socket(fd) {
        return reply(at.map_or_else(|| transmit(fd, bytes, 0), |_| Err(os(libc::ESPIPE))));
    }
    let write = || {
        let flags = checked(flags(fd))?;
        let at = at.map(u64::try_from).transpose().ok().filter(|_| how & libc::RWF_APPEND == 0);
        let writing = Writing {
            at: at.ok_or(ErrorKind::InvalidInput)?,
            appends: flags & libc::O_APPEND != 0,
        };
        let written =
            among_data(fd, |shield, file, name| shield.files.write(file, name, writing, bytes))?;
        let len = written.map_or_else(|| checked(real()), |()| Ok(bytes.len() as isize))?;
        // Whatever the file's name, which under Gramine may be out of date.
        if flags & libc::O_DSYNC != 0 || how & (libc::RWF_DSYNC | libc::RWF_SYNC) != 0 {
            inside(|shield| shield.files.sync())?;
        }
        Ok(len)
    };
    reply(write())
}

/// By a read and a write, so that the hooks see it.
unsafe fn copy(to: c_int, from: c_int, offset: *mut off_t, len: usize) -> io::Result<isize> {
    let at = offset
        .as_ref()
        .map_or_else(|| checked(libc::lseek(from, 0, libc::SEEK_CUR)), |at| Ok(*at))?;
    let (mut buffer, mut written) = (vec![0; len.min(PIECE_BYTES)], 0);
    loop {
        let wanted = buffer.len().min(len - written as usize);
        let read = libc::pread(from, buffer.as_mut_ptr().cast(), wanted, at + written as off_t);
        match checked(read).and_then(|read| checked(write(to, buffer.as_ptr(), read as usize))) {
            Ok(moved @ 1..) => written += moved,
            Err(error) if written == 0 => return Err(error),
            _ => break,
        }
    }
    match offset.as_mut() {
        Some(offset) => *offset += written as off_t,
        None => _ = libc::lseek(from, written as off_t, libc::SEEK_CUR),
    }
    Ok(written)
}

hooks! {
    read (fd: c_int, to: *mut u8, len: usize) -> isize =
        |real| if is_socket(fd) { reply(receive(fd, to, len, 0)) } else { real(fd, to, len) };
    __read_chk (fd: c_int, to: *mut u8, len: usize, room: usize) -> isize =
        |real| if len <= room { read(fd, to, len) } else { real(fd, to, len, room) };
    readv (fd: c_int, first: *const iovec, count: c_uint) -> isize =
        |real| if is_socket(fd) { reply(scatter(fd, parts(first, count as usize), 0)) } else { real(fd, first, count) };
    recv (fd: c_int, to: *mut u8, len: usize, how: c_int) -> isize =
        |real| if is_socket(fd) { reply(receive(fd, to, len, how)) } else { real(fd, to, len, how) };
    __recv_chk (fd: c_int, to: *mut u8, len: usize, room: usize, how: c_int) -> isize =
        |real| if len <= room { recv(fd, to, len, how) } else { real(fd, to, len, room, how) };
    recvfrom (fd: c_int, to: *mut u8, len: usize, how: c_int, peer: *mut u8, peer_len: *mut socklen_t) -> isize = |real| {
        if !is_socket(fd) {
            return real(fd, to, len, how, peer, peer_len);
        }
        peer_len.as_mut().into_iter().for_each(|len| *len = 0);
        recv(fd, to, len, how)
    };
    __recvfrom_chk (fd: c_int, to: *mut u8, len: usize, room: usize, how: c_int, peer: *mut u8, peer_len: *mut socklen_t) -> isize =
        |real| if len <= room { recvfrom(fd, to, len, how, peer, peer_len) } else { real(fd, to, len, room, how, peer, peer_len) };
    recvmsg (fd: c_int, message: *mut msghdr, how: c_int) -> isize = |real| match message.as_mut() {
        Some(message) if is_socket(fd) => {
            (message.msg_namelen, message.msg_controllen, message.msg_flags) = (0, 0, 0);
            reply(scatter(fd, parts(message.msg_iov, message.msg_iovlen), how))
        }
        _ => real(fd, message, how),
    };

    write (fd: c_int, from: *const u8, len: usize) -> isize =
        |real| put(fd, given(from, len), (None, 0), || real(fd, from, len));
    writev (fd: c_int, first: *const iovec, count: c_uint) -> isize =
        |real| put(fd, &gather(parts(first, count as usize)), (None, 0), || real(fd, first, count));
    pwrite | pwrite64 (fd: c_int, from: *const u8, len: usize, at: off_t) -> isize =
        |real| put(fd, given(from, len), (Some(at), 0), || real(fd, from, len, at));
    pwritev | pwritev64 (fd: c_int, first: *const iovec, count: c_uint, at: off_t) -> isize =
        |real| put(fd, &gather(parts(first, count as usize)), (Some(at), 0), || real(fd, first, count, at));
    pwritev2 | pwritev64v2 (fd: c_int, first: *const iovec, count: c_uint, at: off_t, how: c_int) -> isize = |real| {
        let (bytes, place) = (gather(parts(first, count as usize)), Some(at).filter(|at| *at != -1));
        put(fd, &bytes, (place, how), || real(fd, first, count, at, how))
    };
    send (fd: c_int, from: *const u8, len: usize, how: c_int) -> isize =
        |real| if is_socket(fd) { reply(transmit(fd, given(from, len), how)) } else { real(fd, from, len, how) };
    sendto (fd: c_int, from: *const u8, len: usize, how: c_int, peer: *const u8, peer_len: socklen_t) -> isize =
        |real| send(fd, from, len, how);
    sendmsg (fd: c_int, message: *const msghdr, how: c_int) -> isize = |real| match message.as_ref() {
        Some(message) if is_socket(fd) => reply(transmit(fd, &gather(parts(message.msg_iov, message.msg_iovlen)), how)),
        _ => real(fd, message, how),
    };
    sendfile | sendfile64 (to: c_int, from: c_int, offset: *mut off_t, len: usize) -> isize =
        |real| reply(copy(to, from, offset, len));
}
