//! Which profile a command uses, and a session that is always logged out of.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use standby_client::{Client, ErrorCode, Profile, Session};

use crate::{
    dev_directory::{DEFAULT_DIR, Directory},
    shutdown::Shutdown,
};

pub(super) const LOGOUT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct ProfileArg {
    /// Your profile's directory [default: that of the only customer in .standby]
    #[arg(long, value_name = "DIR", env = "STANDBY_PROFILE", global = true)]
    profile: Option<PathBuf>,
}

impl ProfileArg {
    pub(super) fn client(&self) -> Result<Client> {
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
    match directory.users().as_slice() {
        [user] => Ok(directory.profile_dir(user, app.own_role())),
        [] => bail!(
            "there is no user in {DEFAULT_DIR}: name a profile with --profile, or run `standby dev` here"
        ),
        users => bail!(
            "there are {} users in {DEFAULT_DIR}: choose one, as in --profile {}",
            users.len(),
            directory.profile_dir(&users[0], app.own_role()).display()
        ),
    }
}

/// Logs in, runs `work`, and logs out however that ends, so that the instance is freed at once.
pub(super) async fn in_session<T>(
    client: &Client,
    work: impl AsyncFnOnce(&mut Session) -> Result<T>,
) -> Result<T> {
    with_session(client, async { Ok(client.login().await?) }, work).await
}

/// Like [`in_session`], for work whose usual end is a signal.
pub(super) async fn until_stopped(
    client: &Client,
    work: impl AsyncFnOnce(&mut Session) -> Result<()>,
) -> Result<()> {
    in_session(client, work).await.or_else(|error| error.downcast().map(|Interrupted| ()))
}

pub(super) async fn with_session<T>(
    client: &Client,
    login: impl Future<Output = Result<Session>>,
    work: impl AsyncFnOnce(&mut Session) -> Result<T>,
) -> Result<T> {
    let mut shutdown = Shutdown::listen()?;
    let session = shutdown.unless_requested(login).await.ok_or(Interrupted)?;
    let mut session = session.map_err(|error| with_remedy(client, error))?;
    let result = shutdown.unless_requested(work(&mut session)).await;
    // The work is done or has failed, and a session that is left over expires by itself.
    let _ = tokio::time::timeout(LOGOUT_TIMEOUT, session.logout()).await;
    result.ok_or(Interrupted)?.map_err(|error| with_remedy(client, error))
}

/// SIGTERM or Ctrl-C came first.
#[derive(Debug)]
pub(super) struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

pub(super) fn with_remedy(client: &Client, error: anyhow::Error) -> anyhow::Error {
    let file = |name| client.profile().file(name).display().to_string();
    let remedy = match error.downcast_ref().and_then(standby_client::Error::code) {
        Some(ErrorCode::WrongKey) => {
            format!(
                "Put the right key in {}, or use `standby key recover`",
                file(Profile::DATA_KEY)
            )
        }
        Some(ErrorCode::Rollback) => format!(
            "Tell the service's owner. If only your receipt objects and you accept the loss, delete {}",
            file("receipt")
        ),
        Some(ErrorCode::Corrupt) => {
            "Tell the service's owner, who can put the stored files back".into()
        }
        _ => return error,
    };
    anyhow!("{error:#}. {remedy}")
}
