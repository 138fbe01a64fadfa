//! `standby watch`.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::Result;
use standby_client::{Client, Profile};
use standby_meter_client::{News, Seen, Watch};
use standby_pki::files;
use standby_terminal::session::until_stopped;

use crate::{alarm, times::ZoneArg, webhook::Webhook};

/// In the profile: the crossings that have been shown, and those that a webhook has taken.
const BOOKMARKS: [&str; 2] = ["watched", "passed-on"];

#[derive(clap::Args)]
pub struct Args {
    /// Start with every stored crossing, and not only those since the last `watch`
    #[arg(long)]
    all: bool,
    /// Print a line of JSON for each crossing
    #[arg(long)]
    json: bool,
    /// Also POST each crossing to this URL, as JSON, until it is taken
    #[arg(long, value_name = "URL", env = "STANDBY_WEBHOOK", hide_env_values = true)]
    webhook: Option<String>,
    #[command(flatten)]
    zone: ZoneArg,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let webhook = args.webhook.as_deref().map(Webhook::at).transpose()?;
    let bookmark = client.profile().file(BOOKMARKS[usize::from(webhook.is_some())]);
    let saved = std::fs::read(&bookmark).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let mut watch = Watch::new(saved.filter(|_| !args.all).unwrap_or_default());
    until_stopped(&client, async |session| {
        let mut state = State::Starting;
        loop {
            match watch.next(session).await? {
                News::Connected => {
                    if watch.backlog() > 0 && state != State::Live {
                        note!("While you were away:");
                        state = State::CatchingUp;
                    }
                }
                News::Crossing(crossing) => {
                    let line = match args.json {
                        true => serde_json::to_string(&crossing)?,
                        false => alarm::describe(&crossing, &args.zone),
                    };
                    match writeln!(io::stdout(), "{line}") {
                        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                        written => written?,
                    }
                    if let Some(webhook) = &webhook {
                        webhook.pass_on(&crossing, &alarm::describe(&crossing, &args.zone)).await?;
                    }
                    if watch.backlog() == 0 || webhook.is_some() {
                        save(&bookmark, watch.seen());
                    }
                }
                News::Away(error) if state != State::Away => {
                    note!("The service is away, and is being tried again: {error}");
                    state = State::Away;
                    continue;
                }
                _ => continue,
            }
            if watch.backlog() == 0 && state != State::Live {
                note!("Watching for crossings. Ctrl-C stops.");
                state = State::Live;
            }
        }
    })
    .await
}

/// For a profile whose crossings have gone. It may never have watched.
pub fn forget(profile: &Profile) {
    BOOKMARKS.iter().for_each(|name| drop(std::fs::remove_file(profile.file(name))));
}

#[derive(PartialEq)]
enum State {
    Starting,
    CatchingUp,
    Live,
    Away,
}

fn save(bookmark: &Path, seen: &Seen) {
    let json = serde_json::to_string(seen).expect("numbers are plain data");
    if let Err(error) = files::write_private(bookmark, json) {
        note!("The next `watch` will show this again: {error}");
    }
}
