//! What a program may not do, since it would get past the shield or could not be kept.

use std::ffi::{c_int, c_long, c_uint};

use libc::{ENOSYS, EPERM};

use crate::{
    descriptors::close,
    files::{self, Name},
    gate::{fail, os, refusal, reply},
};

const PROCESS: &str = "a fork or an exec was refused: a program must stay one process";
const USER: &str = "a change of user or group was ignored: it would lock the program out of {data}";
const LINK: &str =
    "a link or a special file was refused: a program can keep only files and directories";

/// Their callers must cope with a kernel that lacks them, or should have used the C library.
const UNSEEN: &[c_long] = &[
    libc::SYS_bind,
    libc::SYS_clone,
    libc::SYS_clone3,
    libc::SYS_close_range,
    libc::SYS_connect,
    libc::SYS_copy_file_range,
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_fdatasync,
    libc::SYS_fork,
    libc::SYS_fsync,
    libc::SYS_io_setup,
    libc::SYS_io_uring_setup,
    libc::SYS_openat2,
    libc::SYS_pwrite64,
    libc::SYS_pwritev,
    libc::SYS_pwritev2,
    libc::SYS_rename,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_sendfile,
    libc::SYS_socket,
    libc::SYS_splice,
    libc::SYS_syncfs,
    libc::SYS_unlink,
    libc::SYS_unlinkat,
    libc::SYS_vfork,
];

/// No argument is read, so one signature suits them all. The shield makes none of these calls.
macro_rules! refused {
    ($($($name:ident)+ = $result:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> isize {
            $result
        }
    )+)*};
}

refused! {
    fork vfork _Fork forkpty daemon clone system = reply(Err(refusal(PROCESS, EPERM)));
    execl execle execlp execv execve execveat execvp execvpe fexecve = reply(Err(refusal(PROCESS, EPERM)));
    popen = fail(&refusal(PROCESS, EPERM), 0);
    posix_spawn posix_spawnp = fail(&refusal(PROCESS, EPERM), EPERM as isize);
    link linkat symlink symlinkat mkfifo mkfifoat mknod mknodat shm_open = reply(Err(refusal(LINK, EPERM)));
    setuid seteuid setreuid setresuid setgid setegid setregid setresgid setgroups initgroups = {
        refusal(USER, 0);
        0
    };
    copy_file_range splice sendmmsg recvmmsg = reply(Err(os(ENOSYS)));
    aio_write aio_write64 aio_fsync aio_fsync64 lio_listio lio_listio64 = reply(Err(os(ENOSYS)));
}

hooks! {
    syscall (number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long = |real| match number {
        libc::SYS_close => close(a as c_int).into(),
        libc::SYS_write => crate::transfers::write(a as c_int, b as *const u8, c) as c_long,
        libc::SYS_open => files::open(a as Name, b as c_int, c as c_uint).into(),
        libc::SYS_openat => files::openat(a as c_int, b as Name, c as c_int, d as c_uint).into(),
        libc::SYS_statx | libc::SYS_newfstatat => {
            files::approach(a as c_int, b as Name);
            real(number, a, b, c, d, e, f)
        }
        _ if UNSEEN.contains(&number) => reply(Err(os(ENOSYS))),
        _ => real(number, a, b, c, d, e, f),
    };
}
