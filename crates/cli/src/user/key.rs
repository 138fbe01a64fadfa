//! `standby key`.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use standby_client::{Client, Error, ErrorCode, Role, Secret};
use standby_terminal::session::{in_session, with_session};

use super::profile::ProfileArg;
use crate::output;

const SHARED: &str = "Enrolment gave every role the same key, so if the old one may have leaked, \
                      rotate or revoke the others too: see `standby key list`.";

const BACKUPS: &str = "The old key is not kept, but an older backup needs it if it is restored. \
                       Keep any copy of the old data.key, or a recovery key as old, while such \
                       backups exist.";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    profile: ProfileArg,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replace this profile's key. Other roles and devices keep theirs. Copy data.key first: older backups need it
    Rotate,
    /// List the keys that open your data
    List,
    /// Print a new key for a device, to be its data.key
    Add {
        name: String,
        /// The role in the device's certificate [default: meter, or this profile's if the application has no meters]
        #[arg(long)]
        role: Option<Role>,
    },
    /// Print a recovery key, to keep somewhere safe
    Recovery {
        #[arg(default_value = "recovery")]
        name: String,
    },
    /// Replace a lost key, given a recovery key on standard input
    Recover {
        /// The lost key's name [default: this profile's role]
        #[arg(value_name = "LOST")]
        name: Option<String>,
    },
    /// Revoke a key, and end its sessions
    Revoke { name: String },
}

pub(super) async fn run(args: Args) -> Result<()> {
    let client = args.profile.client()?;
    let own_role = client.profile().settings().role.clone();
    match args.action {
        Action::Rotate => {
            in_session(&client, async |session| Ok(session.rotate_key().await?)).await?;
            say!("The key in {} is new. {SHARED}", client.profile().dir().display());
            say!("{BACKUPS}");
        }
        Action::List => {
            let keys = in_session(&client, async |session| Ok(session.keys().await?)).await?;
            let mark = |current| if current { "this profile's" } else { "" }.to_owned();
            let rows =
                keys.into_iter().map(|key| [key.name, key.role.to_string(), mark(key.current)]);
            output::table(["NAME", "ROLE", ""], rows);
        }
        Action::Add { name, role } => add(&client, &name, role).await?,
        Action::Recovery { name } => add(&client, &name, Some(own_role)).await?,
        Action::Recover { name } => {
            let (name, key) = (name.unwrap_or_else(|| own_role.to_string()), read_key()?);
            let login = async {
                client.login_with(key).await.map_err(|error| match error.code() {
                    Some(ErrorCode::WrongKey) => {
                        anyhow!("{error}. Check that it is not mistyped, revoked or another role's")
                    }
                    _ => error.into(),
                })
            };
            with_session(&client, login, async |session| {
                Ok(session.replace_lost_key(&name).await?)
            })
            .await?;
            say!("The key in {} is new. {SHARED}", client.profile().dir().display());
        }
        Action::Revoke { name } => {
            in_session(&client, async |session| Ok(session.revoke_key(&name).await?)).await?;
            say!("The key {name:?} opens nothing now.");
        }
    }
    Ok(())
}

/// Prints the key before the instance hears of it, so that no failure can lose the only copy.
async fn add(client: &Client, name: &str, role: Option<Role>) -> Result<()> {
    standby_proto::api::check_key_name(name).map_err(|rule| anyhow!(rule))?;
    in_session(client, async |session| {
        let taken = session.keys().await?.iter().any(|key| key.name == name);
        ensure!(!taken, "another key is named {name:?}: revoke it, or choose another name");
        let key = Secret::random();
        writeln!(io::stdout(), "{}", *key.expose_hex())
            .and_then(|()| io::stdout().flush())
            .context("cannot print the key, so it was not added")?;
        let lacks_role = |error: &Error| error.to_string().contains("has no role");
        let mut added =
            session.add_key(name, role.clone().unwrap_or("meter".parse()?), key.clone()).await;
        if role.is_none() && added.as_ref().is_err_and(lacks_role) {
            added = session.add_key(name, client.profile().settings().role.clone(), key).await;
        }
        added.map_err(|error| {
            let outcome = match error.code() {
                Some(ErrorCode::BadRequest) if lacks_role(&error) => {
                    "the printed key was not added, so run this again with another --role"
                        .to_owned()
                }
                Some(ErrorCode::BadRequest) => "the printed key was not added".to_owned(),
                _ => format!("the printed key works only if `standby key list` shows {name:?}"),
            };
            anyhow!(error).context(outcome)
        })
    })
    .await?;
    note!("That is the key {name:?}. It cannot be shown again.");
    Ok(())
}

fn read_key() -> Result<Secret> {
    if io::stdin().is_terminal() {
        note!("Type or paste the recovery key:");
    }
    let mut line = String::new();
    io::stdin().lock().take(1024).read_line(&mut line)?;
    // People copy such keys in groups.
    line.retain(|c| !c.is_whitespace() && c != '-' && c != '\u{feff}');
    line.parse().context("standard input does not hold a recovery key")
}
