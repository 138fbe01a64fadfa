//! Deleting a user's files from outside, while wrappers may be running.

use std::{
    io::{self, ErrorKind},
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use standby_proto::{AppName, UserName};

use crate::{account::Account, workspace::check_format};

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
pub(crate) const POLL: Duration = Duration::from_millis(20);

/// Whether `data` is the `--data` of wrappers that have run `app`.
pub fn has_data(data: &Path, app: &AppName) -> bool {
    let root = data.join(app.as_str());
    root.join("turns").is_dir()
        || check_format(&root).is_err_and(|error| error.kind() == ErrorKind::Unsupported)
}

/// Ends the user's instance, and deletes their `{data}` and every `{dir}` that was kept. Returns
/// whether the user was known there. It blocks.
pub fn erase(data: &Path, app: &AppName, user: &UserName) -> io::Result<bool> {
    let root = data.join(app.as_str());
    check_format(&root)?;
    let account = Account::new(&root, user);
    if !account.has_had_turn() {
        // Taking one would leave a lock file that the wrappers' Unix user may be unable to open.
        let is_known = account.data.exists();
        return account.delete().map(|()| is_known);
    }
    account.condemn()?;
    let started = Instant::now();
    while account.is_condemned() {
        match account.try_turn()? {
            Some(_turn) if account.is_condemned() => account.delete()?,
            _ if started.elapsed() > PATIENCE => {
                let cause = "an instance still has them, and deletes them as it ends";
                return Err(io::Error::new(ErrorKind::TimedOut, cause));
            }
            _ => sleep(POLL),
        }
    }
    Ok(true)
}
