//! A session that is always logged out of.

use std::time::Duration;

use anyhow::{Result, anyhow};
use standby_client::{Client, ErrorCode, Profile, Session};

use crate::shutdown::Shutdown;

pub const LOGOUT_TIMEOUT: Duration = Duration::from_secs(3);

/// Logs in, runs `work`, and logs out however that ends, so that the instance is freed at once.
pub async fn in_session<T>(
    client: &Client,
    work: impl AsyncFnOnce(&mut Session) -> Result<T>,
) -> Result<T> {
    with_session(client, async { Ok(client.login().await?) }, work).await
}

/// Like [`in_session`], for work whose usual end is a signal.
pub async fn until_stopped(
    client: &Client,
    work: impl AsyncFnOnce(&mut Session) -> Result<()>,
) -> Result<()> {
    in_session(client, work).await.or_else(|error| error.downcast().map(|Interrupted| ()))
}

pub async fn with_session<T>(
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
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

pub fn with_remedy(client: &Client, error: anyhow::Error) -> anyhow::Error {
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
