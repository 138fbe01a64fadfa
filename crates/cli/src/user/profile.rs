//! Which profile a command uses.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use standby_client::{Client, Profile};
use standby_owner::directory::{DEFAULT_DIR, Directory};

#[derive(clap::Args)]
pub(crate) struct ProfileArg {
    /// Your profile's directory [default: that of the only customer in .standby]
    #[arg(long, value_name = "DIR", env = "STANDBY_PROFILE", global = true)]
    profile: Option<PathBuf>,
}

impl ProfileArg {
    pub(crate) fn client(&self) -> Result<Client> {
        let dir = self.profile.clone().map_or_else(only_user, Ok)?;
        let is_profile = |dir: &PathBuf| dir.join(Profile::SETTINGS).exists();
        let inside = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        if !is_profile(&dir)
            && let Some(role) = inside.filter(is_profile).min()
        {
            bail!(
                "{} holds a profile for each role: use --profile {}",
                dir.display(),
                role.display()
            );
        }
        Ok(Client::new(Profile::load(&dir)?)?)
    }
}

fn only_user() -> Result<PathBuf> {
    let directory = Directory::at(Path::new(DEFAULT_DIR));
    let app = directory.application()?;
    match directory.people().as_slice() {
        [user] => Ok(directory.profile_dir(user, app.own_role())),
        [] => bail!(
            "there is no user in {DEFAULT_DIR}: name a profile with --profile, or run `standby dev` here"
        ),
        users => bail!(
            "there are {} users in {DEFAULT_DIR}: name your own, as in --profile {}",
            users.len(),
            directory.users_dir().join("NAME").join(app.own_role()).display()
        ),
    }
}
