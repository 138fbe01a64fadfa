//! Ending every descendant, even one that has left its parent and its process group.
//!
//! Only Linux can find those. Elsewhere a command's process group is all that ends.

use std::{fs, process::Command};

use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, getpid, kill_process, wait},
};

/// From here on, a descendant whose parent dies becomes this process's child.
pub(crate) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// For when the warden and the shield are killed together. Call it on the main thread, since it is
/// the thread's end that counts.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn die_with_parent(command: &mut Command) {
    let ask = || {
        let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
        Ok(())
    };
    // SAFETY: between fork and exec it makes one system call, and neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, ask) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn die_with_parent(_: &mut Command) {}

/// Blocks until none is left. Each generation is adopted as the one above it dies.
pub(crate) fn kill_descendants() {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => {
                // A child keeps its id until it is waited for, so this reaches no other process.
                children().for_each(|child| _ = kill_process(child, Signal::KILL));
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            Err(_) => return,
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // `PID (NAME) STATE PARENT`, where the name may hold anything.
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let parent = Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)?;
        (parent == getpid()).then_some(pid)
    })
}
