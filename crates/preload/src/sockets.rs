//! Making, binding and accepting sockets. Each is an eventfd to the system.

use std::{ffi::c_int, io};

use libc::{SO_RCVTIMEO, SOL_SOCKET, socklen_t};

use crate::{
    address::{self, give, given},
    descriptors::{flags, hand_over, is_socket, own},
    gate::{checked, done, inside, os, refusal, reply},
    life::action_of,
};

const OUTGOING: &str = "a connection was refused: a program can only accept connections";
const NOT_A_STREAM: &str =
    "a socket was refused: a program can have only TCP and Unix stream sockets";
const MAX_OPTION_BYTES: usize = 256;

/// Tries `work` until it succeeds, unless the socket is not to block. It waits as the program, so
/// that signals reach it.
pub(crate) unsafe fn blocking<T>(
    fd: c_int,
    events: i16,
    mut work: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match work() {
            Err(error)
                if error.kind() == io::ErrorKind::WouldBlock
                    && flags(fd) & libc::O_NONBLOCK == 0 =>
            {
                let timeout = timeout(fd);
                match checked(libc::poll(&mut libc::pollfd { fd, events, revents: 0 }, 1, timeout))
                {
                    Ok(0) => return Err(error),
                    Err(error) if timeout >= 0 || !handlers_restart() => return Err(error),
                    _ => {}
                }
            }
            result => return result,
        }
    }
}

/// Whether every handler has `SA_RESTART`, which a socket would honour and `poll` does not.
fn handlers_restart() -> bool {
    (1..=libc::SIGSYS).map(action_of).all(|action| {
        [libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            || action.sa_flags & libc::SA_RESTART != 0
    })
}

/// In milliseconds, or -1.
fn timeout(fd: c_int) -> c_int {
    let given = inside(|shield| shield.sockets.option(fd, (SOL_SOCKET, SO_RCVTIMEO)));
    let given = given.ok().flatten().unwrap_or_default();
    let &[seconds, micros] = given.as_chunks().0 else { return -1 };
    let micros = u64::from_ne_bytes(seconds)
        .saturating_mul(1_000_000)
        .saturating_add(u64::from_ne_bytes(micros));
    c_int::try_from(micros.div_ceil(1000)).ok().filter(|millis| *millis > 0).unwrap_or(-1)
}

unsafe fn create(family: c_int, kind: c_int) -> io::Result<c_int> {
    let is_stream = kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) == libc::SOCK_STREAM;
    let address = address::blank(family).filter(|_| is_stream);
    let address = address.ok_or_else(|| refusal(NOT_A_STREAM, libc::EACCES))?;
    inside(|shield| hand_over(shield.sockets.create(address)?, kind))
}

unsafe fn take(fd: c_int, to: *mut u8, len: *mut socklen_t, how: c_int) -> io::Result<c_int> {
    blocking(fd, libc::POLLIN, || {
        inside(|shield| {
            let client = hand_over(shield.sockets.accept(fd)?, how)?;
            give(&address::bytes(&shield.sockets.peer(client)?), to, len);
            Ok(client)
        })
    })
}

fn option(fd: c_int, name: (c_int, c_int)) -> io::Result<Vec<u8>> {
    inside(|shield| {
        let family = address::family(&shield.sockets.address(fd)?);
        let usual: c_int = match name {
            (SOL_SOCKET, libc::SO_TYPE) => libc::SOCK_STREAM,
            (SOL_SOCKET, libc::SO_DOMAIN) => family,
            (SOL_SOCKET, libc::SO_PROTOCOL) if family != libc::AF_UNIX => libc::IPPROTO_TCP,
            (SOL_SOCKET, libc::SO_ACCEPTCONN) => shield.sockets.is_listener(fd)?.into(),
            (SOL_SOCKET, libc::SO_SNDBUF | libc::SO_RCVBUF) => 64 << 10,
            (SOL_SOCKET, libc::SO_PEERCRED) | (libc::IPPROTO_TCP, libc::TCP_INFO) => {
                return Err(os(libc::ENOPROTOOPT));
            }
            _ => 0,
        };
        Ok(shield.sockets.option(fd, name)?.unwrap_or(usual.to_ne_bytes().into()))
    })
}

/// Like `hooks!`, for calls that are glibc's unless they are on one of the shield's making.
macro_rules! on_sockets {
    ($($name:ident ($fd:ident $(, $arg:ident: $ty:ty)*) = $body:expr;)*) => {
        hooks! { $($name ($fd: c_int $(, $arg: $ty)*) -> c_int =
            |real| if is_socket($fd) { done($body) } else { real($fd $(, $arg)*) };)* }
    };
}

on_sockets! {
    listen (fd, backlog: c_int) = inside(|shield| {
        shield.await_files();
        shield.sockets.listen(fd)
    });
    shutdown (fd, how: c_int) = inside(|shield| shield.sockets.shut(fd, how != libc::SHUT_WR, how != libc::SHUT_RD));
    getsockname (fd, to: *mut u8, len: *mut socklen_t) =
        inside(|shield| shield.sockets.address(fd)).map(|it| give(&address::bytes(&it), to, len));
    getpeername (fd, to: *mut u8, len: *mut socklen_t) =
        inside(|shield| shield.sockets.peer(fd)).map(|it| give(&address::bytes(&it), to, len));
    setsockopt (fd, level: c_int, name: c_int, value: *const u8, len: socklen_t) = inside(|shield| {
        shield.sockets.set_option(fd, (level, name), given(value, MAX_OPTION_BYTES.min(len as usize)))
    });
    getsockopt (fd, level: c_int, name: c_int, to: *mut u8, len: *mut socklen_t) =
        option(fd, (level, name)).map(|value| give(&value[..value.len().min(*len as usize)], to, len));
}

hooks! {
    socket (family: c_int, kind: c_int, protocol: c_int) -> c_int =
        |real| reply(create(family, kind)), else own(real(family, kind, protocol));
    bind (fd: c_int, address: *const u8, len: socklen_t) -> c_int =
        |real| done(inside(|shield| shield.bind(fd, address::parse(given(address, len as usize))?)));
    connect (fd: c_int, address: *const u8, len: socklen_t) -> c_int =
        |real| done(Err(refusal(OUTGOING, libc::EACCES)));
    accept (fd: c_int, to: *mut u8, len: *mut socklen_t) -> c_int = |real| reply(take(fd, to, len, 0));
    accept4 (fd: c_int, to: *mut u8, len: *mut socklen_t, how: c_int) -> c_int =
        |real| reply(take(fd, to, len, how)), else own(real(fd, to, len, how));
}
