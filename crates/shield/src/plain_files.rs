//! A user's plain files, held still while they are moved into their vault.

use std::{
    fs::File,
    io::{self, ErrorKind},
    path::Path,
    thread::sleep,
    time::Instant,
};

use standby_proto::{AppName, UserName};

use crate::{
    account::Account,
    erase::{PATIENCE, POLL},
    workspace::Workspace,
};

/// No instance has the files for as long as this lasts.
pub struct PlainFiles {
    account: Account,
    _turn: File,
}

impl PlainFiles {
    pub fn exist(data: &Path, app: &AppName, user: &UserName) -> bool {
        Account::new(&data.join(app.as_str()), user).data.is_dir()
    }

    /// Waits for the user's instance to end. `erased_at` is the version of their latest erasure.
    pub fn take(
        data: &Path,
        app: &AppName,
        user: &UserName,
        erased_at: Option<u64>,
    ) -> io::Result<Self> {
        let (account, started) = (Account::new(&data.join(app.as_str()), user), Instant::now());
        if !Self::exist(data, app, user) {
            return Err(io::Error::new(ErrorKind::NotFound, "they have no files there"));
        }
        let (_turn, last) = loop {
            match account.try_turn()? {
                Some(taken) => break taken,
                None if started.elapsed() > PATIENCE => {
                    return Err(io::Error::other("an instance still has them: drain its wrapper"));
                }
                None => sleep(POLL),
            }
        };
        if account.delete_if_erased(erased_at)? {
            return Err(io::Error::other("the account was erased, so they have been deleted"));
        }
        if last.filter(Workspace::is_provisioned).is_some() {
            return Err(io::Error::other(
                "their last instance did not finish its deprovision, so some of their data may be \
                 elsewhere: have them log in once more with the program's old file",
            ));
        }
        Ok(Self { account, _turn })
    }

    pub fn dir(&self) -> &Path {
        &self.account.data
    }

    pub fn delete(self) -> io::Result<()> {
        self.account.delete()
    }
}
