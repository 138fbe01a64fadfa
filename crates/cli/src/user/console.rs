//! `standby console`.

use anyhow::{Result, bail};
use serde::Deserialize;
use standby_client::ErrorCode;
use standby_terminal::{output::printable, session::in_session};

use super::profile::ProfileArg;

#[derive(Deserialize)]
struct Tail {
    text: String,
}

pub(super) async fn run(profile: ProfileArg) -> Result<()> {
    let Tail { text } = in_session(&profile.client()?, async |session| {
        match session.get(standby_inner_shield::CONSOLE_ROUTE).await {
            Err(error) if error.code() == Some(ErrorCode::NotFound) => {
                bail!("only a program with `files = \"vault\"` has a console: {error}")
            }
            tail => Ok(tail?),
        }
    })
    .await?;
    if text.is_empty() {
        note!("Your program has printed nothing yet.");
    }
    // What its clients sent may be in it, and must not drive the terminal.
    for line in text.lines() {
        say!("{}", Vec::from_iter(line.split('\t').map(printable)).join("\t"));
    }
    Ok(())
}
