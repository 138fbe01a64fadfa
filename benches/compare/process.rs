//! What Linux says that a process has used. Elsewhere, or once it has gone, the answer is NaN.

use std::{collections::HashMap, ffi::OsString, fs};

use rustix::time::{ClockId, clock_gettime};

pub(crate) const MB: f64 = 1024.0 * 1024.0;

/// Seconds of CPU, in user and kernel mode.
pub(crate) fn cpu(pid: u32) -> f64 {
    live_threads_cpu(pid).max(ticked_cpu(pid))
}

/// Seconds of CPU of every thread that it has had, to the clock's tick.
pub(crate) fn ticked_cpu(pid: u32) -> f64 {
    ticks(pid, 11)
}

/// Seconds of CPU of the threads that are still running, to the nanosecond.
pub(crate) fn live_threads_cpu(pid: u32) -> f64 {
    cpu_by_thread(pid).into_values().reduce(|a, b| a + b).unwrap_or(f64::NAN)
}

/// The same, by each thread's id.
pub(crate) fn cpu_by_thread(pid: u32) -> HashMap<OsString, f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let seconds = |thread: fs::DirEntry| {
        let figures = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.file_name(), figures.split(' ').next()?.parse::<f64>().ok()? / 1e9))
    };
    threads.filter_map(seconds).collect()
}

/// Seconds of CPU of the children that it has reaped.
pub(crate) fn reaped_cpu(pid: u32) -> f64 {
    ticks(pid, 13)
}

/// Seconds of CPU that this thread spends on `work`.
pub(crate) fn thread_cpu(work: impl FnOnce()) -> f64 {
    let before = clock_gettime(ClockId::ThreadCPUTime);
    work();
    let spent = clock_gettime(ClockId::ThreadCPUTime) - before;
    spent.tv_sec as f64 + spent.tv_nsec as f64 / 1e9
}

/// Bytes, with each shared page divided among those who share it.
pub(crate) fn proportional_set(pid: u32) -> f64 {
    bytes(pid, "smaps_rollup", "Pss:")
}

/// Bytes of heap and stack.
pub(crate) fn anonymous(pid: u32) -> f64 {
    bytes(pid, "smaps_rollup", "Anonymous:")
}

/// The most bytes that were ever resident, code included.
pub(crate) fn peak(pid: u32) -> f64 {
    bytes(pid, "status", "VmHWM:")
}

/// The sum of the figures that are known, since an instance may leave while it is looked at.
pub(crate) fn total(pids: &[u32], figure: fn(u32) -> f64) -> f64 {
    pids.iter().map(|&pid| figure(pid)).filter(|figure| !figure.is_nan()).sum()
}

fn bytes(pid: u32, file: &str, key: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(key));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(f64::NAN) * 1024.0
}

/// Adds a time in user mode to the time in kernel mode that follows it.
fn ticks(pid: u32, fields_after_name: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let Some((_, fields)) = stat.rsplit_once(") ") else { return f64::NAN };
    let ticks = fields.split(' ').skip(fields_after_name).take(2).flat_map(str::parse::<f64>);
    ticks.sum::<f64>() / rustix::param::clock_ticks_per_second() as f64
}

/// A peer, which is killed when this is dropped.
pub(crate) struct Running(pub(crate) std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
