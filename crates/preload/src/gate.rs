//! Telling the program's calls from the shield's, and going between the two.

use std::{
    cell::Cell,
    ffi::{CStr, c_int, c_void},
    io::{self, ErrorKind},
    mem::MaybeUninit,
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering::Relaxed},
    },
};

use standby_inner_shield::Shield;

pub(crate) static SHIELD: OnceLock<Shield> = OnceLock::new();

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Exports each name. For the program it runs the body, in which `real` is glibc's function. For the
/// shield it calls that function, or runs what follows `else`.
macro_rules! hooks {
    ($($($name:ident)|+ ($($args:tt)*) -> $ret:ty = |$real:ident| $body:expr $(, else $own:expr)?;)*) => {
        $(hooks!(@each [$($name)+] ($($args)*) $ret, $real, $body, [$($own)?]);)*
    };
    (@each [$($name:ident)+] $args:tt $ret:ty, $real:ident, $body:expr, $own:tt) => {
        $(hooks!(@one $name $args $ret, $real, $body, $own);)+
    };
    (@one $name:ident ($($arg:ident: $ty:ty),*) $ret:ty, $real:ident, $body:expr, [$($own:expr)?]) => {
        #[unsafe(no_mangle)]
        #[allow(unreachable_code, clippy::diverging_sub_expression)]
        pub(crate) unsafe extern "C" fn $name($($arg: $ty),*) -> $ret {
            static NEXT: crate::gate::Next = crate::gate::Next::new(concat!(stringify!($name), "\0"));
            let $real: unsafe extern "C" fn($($ty),*) -> $ret = NEXT.get();
            if crate::gate::is_program() {
                return $body;
            }
            $(return $own;)?
            $real($($arg),*)
        }
    };
}

/// Before glibc 2.36, `dlsym` gives the oldest version of a function that has several.
const REVISED: [(&str, &CStr); 3] =
    [("glob", c"GLIBC_2.27"), ("nftw", c"GLIBC_2.3.3"), ("realpath", c"GLIBC_2.3")];

/// The function that a hook hides.
pub(crate) struct Next(&'static str, AtomicPtr<c_void>);

impl Next {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self(name, AtomicPtr::new(ptr::null_mut()))
    }

    /// `F` must be its type. It takes no lock, since locks come through the hooks too.
    pub(crate) unsafe fn get<F>(&self) -> F {
        let mut found = self.1.load(Relaxed);
        if found.is_null() {
            let name = self.0.as_ptr().cast();
            found = match REVISED.iter().find(|(start, _)| self.0.starts_with(start)) {
                Some((_, version)) => libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr()),
                None => libc::dlsym(libc::RTLD_NEXT, name),
            };
            self.1.store(found, Relaxed);
        }
        // Only a program that was built for a later glibc asks for what this one lacks.
        std::mem::transmute_copy(&if found.is_null() { absent as *mut c_void } else { found })
    }
}

extern "C" fn absent() -> isize {
    reply(Err(os(libc::ENOSYS)))
}

pub(crate) fn is_inside() -> bool {
    IS_INSIDE.get()
}

pub(crate) fn is_program() -> bool {
    !is_inside() && SHIELD.get().is_some()
}

/// For a thread of the shield's, which has inherited a mask that blocks every signal.
pub(crate) fn stay_inside() {
    IS_INSIDE.set(true);
}

/// Runs the shield's code on this thread. Signals wait, since a handler's calls would pass for the shield's.
pub(crate) fn masked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let (was_inside, errno) = (IS_INSIDE.replace(true), *libc::__errno_location());
        let value = work();
        IS_INSIDE.set(was_inside);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        *libc::__errno_location() = errno;
        value
    }
}

/// Brings a call of the program's to the shield.
pub(crate) fn inside<T>(work: impl FnOnce(&'static Shield) -> T) -> T {
    let shield = SHIELD.wait();
    masked(|| {
        // The other threads of a process that has crashed would have gone with it.
        let value = if crate::life::has_crashed() { halt() } else { work(shield) };
        if shield.is_cut_off() { halt() } else { value }
    })
}

/// Stops this thread until the shield ends the process.
pub(crate) fn halt() -> ! {
    loop {
        // SAFETY: it takes no argument.
        unsafe { libc::pause() };
    }
}

pub(crate) fn os(code: c_int) -> io::Error {
    io::Error::from_raw_os_error(code)
}

/// A result of glibc's.
pub(crate) fn checked<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A result for the program: a value, or -1 and `errno`.
pub(crate) fn reply<T: From<i8>>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| fail(&error, T::from(-1)))
}

pub(crate) fn done(result: io::Result<()>) -> c_int {
    reply(result.map(|()| 0))
}

pub(crate) fn fail<T>(error: &io::Error, value: T) -> T {
    let code = error.raw_os_error().unwrap_or(match error.kind() {
        ErrorKind::AlreadyExists => libc::EEXIST,
        ErrorKind::BrokenPipe => libc::EPIPE,
        ErrorKind::InvalidInput => libc::EINVAL,
        ErrorKind::NotConnected => libc::ENOTCONN,
        ErrorKind::QuotaExceeded => libc::EDQUOT,
        ErrorKind::ReadOnlyFilesystem => libc::EROFS,
        ErrorKind::StorageFull => libc::ENOSPC,
        ErrorKind::WouldBlock => libc::EAGAIN,
        _ => libc::EIO,
    });
    // SAFETY: it points to this thread's own `errno`.
    unsafe { *libc::__errno_location() = code };
    value
}

/// Tells the console why, and gives the error to fail with.
pub(crate) fn refusal(reason: &'static str, code: c_int) -> io::Error {
    inside(|shield| shield.refuse(reason));
    os(code)
}
