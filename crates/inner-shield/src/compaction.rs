//! Having a program write its data afresh, with no fork: it is asked to as it exits.
//!
//! No client is left by then, so commits can wait. The new files replace the old in one commit, and
//! a failure or a kill at any point leaves the old ones in the vault.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
};

use standby_shield::Compaction;
use tokio::{
    io::{AsyncWriteExt, copy, sink},
    time::timeout,
};

use crate::{
    session::off_loop,
    shield::{Shield, ended},
};

pub(crate) async fn run(shield: &'static Shield, plan: &'static Compaction) -> Result<(), String> {
    let outcome = attempt(shield, plan).await;
    outcome.map_err(|error| format!("the compaction failed, and changed nothing: {error}"))
}

async fn attempt(shield: &'static Shield, plan: &'static Compaction) -> io::Result<()> {
    off_loop(|| shield.files.begin_compaction(|data| clear(plan, data))).await?;
    let values = shield.values.wait();
    let asking = async {
        let mut program = shield.sockets.connect().ok_or(ErrorKind::ConnectionRefused)?;
        program.write_all(plan.send.fill(|it| &values[it]).as_bytes()).await?;
        tokio::spawn(async move { copy(&mut program, &mut sink()).await });
        Ok::<_, io::Error>(shield.exited().await)
    };
    let late = |_| io::Error::other("the program did not exit within its `timeout`");
    match timeout(plan.timeout, asking).await.map_err(late)?? {
        0 => off_loop(|| shield.files.end_compaction(|data| replace(plan, data))).await,
        status => Err(io::Error::other(ended(status))),
    }
}

/// So that an older file is never taken for the one that the program is about to write.
fn clear(plan: &Compaction, data: &Path) -> io::Result<()> {
    plan.rename.iter().try_for_each(|(from, _)| remove(&data.join(from)))
}

fn replace(plan: &Compaction, data: &Path) -> io::Result<()> {
    let place = |path| {
        let path = data.join(path);
        fs::create_dir_all(path.parent().unwrap_or(data)).map(|()| path)
    };
    plan.remove.iter().try_for_each(|path| remove(&data.join(path)))?;
    for (from, to) in &plan.rename {
        let missing = |error| io::Error::other(format!("{}: {error}", from.display()));
        fs::rename(data.join(from), place(to)?).map_err(missing)?;
    }
    plan.write.iter().try_for_each(|(path, text)| fs::write(place(path)?, text))
}

fn remove(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
