//! `standby load --share`: the users consent first, and every message must have arrived in the end.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use standby_client::{Client, Profile, Session, UserName};

use super::AT_ONCE;

/// Each is one call to the service, which takes a whole backlog.
const ATTEMPTS: usize = 10;

pub(super) async fn begin(users: &[PathBuf], services: &[UserName]) -> Result<()> {
    for_each(users, services, "Sharing", async |session| {
        for service in services {
            let offer = session.offer(service).await?;
            session.share(&offer, Some(0), None).await?;
        }
        deliver(session, services).await
    })
    .await
}

pub(super) async fn check_delivered(users: &[PathBuf], services: &[UserName]) -> Result<()> {
    for_each(users, services, "Delivering", async |session| deliver(session, services).await).await
}

async fn deliver(session: &mut Session, services: &[UserName]) -> Result<()> {
    let mut cause = String::new();
    for _ in 0..ATTEMPTS {
        let mut shares = session
            .shares(true)
            .await?
            .into_iter()
            .filter(|it| services.contains(&it.offer.service));
        let Some(late) =
            shares.find(|it| it.waiting > 0 || it.problem.is_some() || it.state != "active")
        else {
            return Ok(());
        };
        // The owner has restored or recovered the account meanwhile.
        if late.state == "unconfirmed" {
            session.share(&late.offer, None, None).await?;
        }
        cause = format!("{}: {}", late.offer.service, late.problem.unwrap_or(late.state));
    }
    bail!("not everything has reached {cause}")
}

async fn for_each(
    users: &[PathBuf],
    services: &[UserName],
    step: &str,
    work: impl AsyncFn(&mut Session) -> Result<()>,
) -> Result<()> {
    if services.is_empty() {
        return Ok(());
    }
    note!("{step}: {}", crate::output::counted(users.len() as u64, "session"));
    let one = async |home: &PathBuf| {
        let mut session = Client::new(Profile::load(&home.join("customer"))?)?
            .without_saving_receipts()
            .login()
            .await?;
        let done = work(&mut session).await;
        session.logout().await?;
        done.with_context(|| home.display().to_string())
    };
    stream::iter(users).map(one).buffer_unordered(AT_ONCE).try_collect().await
}
