//! The program and its user's files, in order: load, run, stop, and the last commit.

use std::{future::pending, io, time::Duration};

use standby_proto::instance::Report;
use standby_shield::{Placeholder, Start, Values, follow};
use tokio::{
    io::{AsyncWriteExt, duplex},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{
    compaction, rows,
    shield::{Shield, ended, is_crash},
};

/// How often a running program's output is saved. That confirms the head too, so an instance whose
/// account is erased or restored ends though no request comes.
const WATCH_EVERY: Duration = Duration::from_secs(3);
const QUICKEST_LOOK: Duration = Duration::from_millis(1);
const SLOWEST_LOOK: Duration = Duration::from_millis(128);
/// For the last connections and the last commit.
const SLACK: Duration = Duration::from_secs(45);

/// Runs a program that may begin without a user, until it needs one.
pub(crate) async fn start_in_pool(shield: &'static Shield, values: &Values) -> Result<(), String> {
    if shield.program.start != Start::InPool {
        return Ok(());
    }
    begin(shield, values.clone());
    tokio::select! {
        () = shield.until(|progress| progress.is_held) => Ok(()),
        status = shield.exited() => Err(ended(status)),
        () = sleep(shield.program.ready_timeout) => Err(shield.program.lateness()),
    }
}

pub(crate) fn begin(shield: &'static Shield, mut values: Values) {
    values.extend(shield.places.values());
    if shield.values.set(values).is_ok() {
        tokio::spawn(read_output(shield));
    }
}

pub(crate) async fn run(shield: &'static Shield, mut values: Values) {
    let board = &shield.board;
    tokio::select! {
        () = board.until(|state| state.user.is_some() || state.is_ending) => {}
        status = shield.exited() => board.fail(&ended(status)),
    }
    if let Some(user) = board.read(|state| state.user.clone().filter(|_| !state.is_ending)) {
        values.insert(Placeholder::User, user.into());
        match off_loop(|| load(shield)).await {
            Ok(()) => attend(shield, values).await,
            Err(error) => fail(shield, &format!("the files cannot be loaded: {error}")),
        }
        shield.sockets.close_all();
        _ = off_loop(|| save_console(shield)).await;
    }
    shield.account.end();
    board.change(|state| (state.is_ending, state.is_finished) = (true, true));
}

fn load(shield: &Shield) -> io::Result<()> {
    let mut earlier = Vec::new();
    let loaded = shield.account.read(|db| {
        earlier = rows::console(db)?;
        shield.files.load(db)
    });
    shield.console.follow_on(earlier);
    loaded
}

async fn attend(shield: &'static Shield, values: Values) {
    let (Shield { board, files, account, .. }, program) = (shield, &shield.program);
    shield.has_files.get_or_init(|| ());
    begin(shield, values);
    let serving = async {
        ready(shield).await?;
        board.change(|state| state.is_open = true);
        let crowded = async {
            if program.compaction().is_some() { files.crowded().await } else { pending().await }
        };
        tokio::select! {
            () = crowded => {}
            () = watch(shield) => {}
            _ = shield.exited() => {}
        }
        Ok(())
    };
    tokio::select! {
        served = serving => served.unwrap_or_else(|reason: String| fail(shield, &reason)),
        () = board.until(|state| state.is_ending) => {}
    }
    board.end();
    let compacting = program.compaction().map(|it| it.timeout).unwrap_or_default();
    board.report(Report::Finishing(program.main.timeout + compacting + SLACK));
    tokio::select! {
        biased;
        () = account.lost() => {}
        stopped = stop(shield) => stopped.unwrap_or_else(|reason| fail(shield, &reason)),
    }
}

/// Resolves once the program listens, and has said that it is ready if its file asks for that.
pub(crate) async fn ready(shield: &Shield) -> Result<(), String> {
    let ready = async {
        shield.sockets.listening().await;
        shield.board.until(|state| state.is_ready || shield.program.ready.is_none()).await;
    };
    tokio::select! {
        () = ready => Ok(()),
        status = shield.exited() => Err(ended(status)),
        () = sleep(shield.program.ready_timeout) => Err(match &shield.program.listens_at {
            Some(place) if !shield.sockets.is_listening() => {
                format!("the program did not listen at {place} within its `ready.timeout`")
            }
            _ => shield.program.lateness(),
        }),
    }
}

async fn stop(shield: &'static Shield) -> Result<(), String> {
    let (Shield { board, files, system, .. }, program) = (shield, &shield.program);
    tokio::select! {
        () = board.until(|state| state.connections == 0) => {}
        _ = shield.exited() => {}
    }
    let (is_open, mut status) = (board.read(|state| state.is_open), shield.progress.borrow().exit);
    let has_ended_itself = status.is_some();
    if status.is_none() {
        if let Some(compaction) = program.compaction().filter(|_| is_open)
            && off_loop(|| Ok(files.is_wasteful())).await.unwrap_or(false)
        {
            return compaction::run(shield, compaction).await;
        }
        // First too, since no hook sees every way in which a process can end.
        _ = off_loop(|| files.sync()).await;
        (system.terminate)();
        status = timeout(program.main.timeout, shield.exited()).await.ok();
    }
    shield.sockets.close_all();
    // After a crash, only what was synced is known to be sound.
    if !status.is_some_and(is_crash) {
        let saved = off_loop(|| files.sync_all()).await;
        saved.map_err(|error| format!("what the program had not synced is lost: {error}"))?;
    }
    match status {
        None => Err("the program did not end within its `stop_timeout`".into()),
        Some(status @ 1..) if is_open && has_ended_itself => Err(ended(status)),
        Some(_) => Ok(()),
    }
}

async fn watch(shield: &'static Shield) {
    loop {
        sleep(WATCH_EVERY).await;
        _ = off_loop(|| save_console(shield)).await;
    }
}

/// A failure to save it ends nothing.
fn save_console(shield: &Shield) -> io::Result<()> {
    match shield.console.unsaved() {
        Some((tail, length)) => {
            shield.account.try_write(|db| Ok(rows::set_console(db, &tail)?))?;
            shield.console.note_saved(length);
            Ok(())
        }
        None => shield.account.try_confirm(),
    }
}

/// A file in memory wakes nobody, so this looks at it: often while the program starts or talks.
async fn read_output(shield: &'static Shield) {
    let ((mut lines, reader), mut pause) = (duplex(16 << 10), QUICKEST_LOOK);
    tokio::spawn(follow(reader, shield.program.clone(), shield.board.clone()));
    loop {
        let new = shield.console.unheard();
        _ = lines.write_all(&new).await;
        let (has_user, is_open) = shield.board.read(|state| (state.user.is_some(), state.is_open));
        let is_eager = (has_user && !is_open) || !new.is_empty();
        pause = if is_eager { QUICKEST_LOOK } else { SLOWEST_LOOK.min(2 * pause) };
        tokio::select! {
            () = sleep(pause) => {}
            () = shield.board.until(|state| state.user.is_some()), if !has_user => {}
        }
    }
}

/// Tells both the user and the owner. The reason names no file and quotes no output.
fn fail(shield: &Shield, reason: &str) {
    shield.console.notices().say(reason);
    shield.board.fail(reason);
}

pub(crate) async fn off_loop<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    spawn_blocking(work).await?
}
