//! The start, which comes before the program's `main`, and each way in which the program ends.

use std::{
    env,
    ffi::{CString, c_char, c_int, c_void},
    fs::{self, File},
    io,
    os::fd::{AsRawFd, FromRawFd},
    ptr,
    sync::atomic::{AtomicI32, Ordering::SeqCst},
};

use standby_inner_shield::{Process, Shield, System};

use crate::gate::{SHIELD, checked, halt, is_program, masked, stay_inside};

const CRASHES: [c_int; 5] =
    [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV];
/// For the shield to save the console, if the crash has left it able to.
const SECONDS_AFTER_CRASH: u32 = 3;

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

static SYSTEM: System = System {
    process: Process { enter_thread: stay_inside, exit: end_process },
    // SAFETY: the descriptor is new, so nothing else owns it.
    bell: || unsafe { Ok(File::from_raw_fd(checked(libc::eventfd(0, 0))?)) },
    // SAFETY: a standard stream's number belongs to no `File`.
    redirect: |file, stream| checked(unsafe { libc::dup2(file.as_raw_fd(), stream) }).map(drop),
    // SAFETY: the program has yet to begin, and the shield's threads read variables only through `std`.
    set_variable: |name, text| unsafe { env::set_var(name, text) },
    // SAFETY: both are strings.
    stop_resolving: || _ = unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files".as_ptr()) },
    terminate,
    await_exit,
};

/// The program's, once it is over. A futex, since a signal's handler may set it.
static STATUS: AtomicI32 = AtomicI32::new(RUNNING);
const RUNNING: i32 = -1;

extern "C" fn start() {
    masked(|| {
        // SAFETY: the process has one thread, and each pointer is to a local or a string.
        unsafe {
            // Where it cannot be done, the wrapper deletes the directory. An enclave has no need.
            _ = Shield::home().map(|home| hide(&home));
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            // The first to be registered, and so the last to run.
            on_exit(exiting, ptr::null_mut());
            _ = CRASHES.map(|signal| libc::signal(signal, crashed as *const () as usize));
            libc::signal(libc::SIGTERM, terminated as *const () as usize);
        }
        let started = Shield::new(&SYSTEM).and_then(|shield| SHIELD.get_or_init(|| shield).start());
        if let Err(failure) = started {
            eprintln!("error: {failure}");
            end_process(1)
        }
    });
}

/// Covers `home` with memory that only this process sees, and that goes with it.
unsafe fn hide(home: &str) -> io::Result<()> {
    let (home, user, group) = (CString::new(home)?, libc::geteuid(), libc::getegid());
    if libc::unshare(libc::CLONE_NEWNS) < 0 {
        checked(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    let (none, tmpfs) = (ptr::null(), c"tmpfs".as_ptr());
    checked(libc::mount(none, c"/".as_ptr(), none, libc::MS_REC | libc::MS_SLAVE, none.cast()))?;
    checked(libc::mount(tmpfs, home.as_ptr(), tmpfs, 0, c"mode=700".as_ptr().cast())).map(drop)
}

pub(crate) fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, which is only written to.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

/// For a program with no handler of its own. This thread may hold a lock, so it goes on.
extern "C" fn terminated(signal: c_int) {
    masked(|| announce(128 + signal));
}

fn terminate() {
    match action_of(libc::SIGTERM).sa_sigaction {
        libc::SIG_DFL | libc::SIG_IGN => terminated(libc::SIGTERM),
        // SAFETY: it takes no pointer.
        _ => _ = unsafe { libc::kill(libc::getpid(), libc::SIGTERM) },
    }
}

/// Many handlers end by sending their signal again, with its default action. That would end the shield too.
fn before_signalling_itself(signal: c_int) {
    if action_of(signal).sa_sigaction == libc::SIG_DFL {
        match signal {
            libc::SIGTERM | libc::SIGINT => exited(128 + signal),
            _ if CRASHES.contains(&signal) => crashed(signal),
            _ => {}
        }
    }
}

pub(crate) fn has_crashed() -> bool {
    CRASHES.contains(&(STATUS.load(SeqCst) - 128))
}

/// Without the program's handlers, which may be running or have run.
fn end_process(status: c_int) -> ! {
    stay_inside();
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(status) }
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(ptr::null_mut()) };
    exited(status)
}

fn exited(status: c_int) -> ! {
    masked(|| {
        announce(status);
        halt()
    })
}

extern "C" fn crashed(signal: c_int) {
    if is_program() {
        masked(|| {
            announce(128 + signal);
            // SAFETY: it takes no pointer.
            unsafe { libc::sleep(SECONDS_AFTER_CRASH) };
        });
    }
    end_process(128 + signal)
}

fn announce(status: c_int) {
    _ = STATUS.compare_exchange(RUNNING, status & 0xff, SeqCst, SeqCst);
    // SAFETY: the word is static.
    unsafe { libc::syscall(libc::SYS_futex, STATUS.as_ptr(), libc::FUTEX_WAKE, 1) };
}

fn await_exit() -> u8 {
    while STATUS.load(SeqCst) == RUNNING {
        // SAFETY: the word is static, and there is no timeout.
        unsafe {
            libc::syscall(libc::SYS_futex, STATUS.as_ptr(), libc::FUTEX_WAIT, RUNNING, 0_usize)
        };
    }
    STATUS.load(SeqCst) as u8
}

hooks! {
    _exit | _Exit (status: c_int) -> ! = |real| exited(status);
    raise (signal: c_int) -> c_int = |real| { before_signalling_itself(signal); real(signal) };
    kill (process: c_int, signal: c_int) -> c_int = |real| {
        if process == libc::getpid() {
            before_signalling_itself(signal);
        }
        real(process, signal)
    };
}
