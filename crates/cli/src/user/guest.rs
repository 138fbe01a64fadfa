//! `standby guest`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use standby_client::{Client, Profile, Secret};
use standby_meter_cli::times::ZoneArg;
use standby_owner::gitignore;
use standby_pki::{Key, issue};
use standby_proto::sharing::GUEST_ROLE;
use standby_terminal::session::in_session;

use super::{lacking, profile::ProfileArg, share::TIME};
use crate::output;

const PATH: &str = "/v1/standby/guests";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    profile: ProfileArg,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a profile that can only read your data, for you to hand over
    Add(AddArgs),
    /// List your guests. This is the default
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End an invitation, and its sessions
    Revoke { name: String },
}

#[derive(clap::Args)]
struct AddArgs {
    name: String,
    /// The profile's directory, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// When it expires, such as 2030-06-01 or "in 7d" [default: in 30 days]
    #[arg(long, value_name = "T")]
    until: Option<String>,
    /// For the smart meter: show only each whole period's total, by the calendar of --timezone
    #[arg(long, value_name = "PERIOD", value_parser = ["hour", "day", "week", "month", "year"])]
    by: Option<String>,
    #[command(flatten)]
    zone: ZoneArg,
}

#[derive(Serialize, Deserialize)]
struct Guests {
    guests: Vec<Guest>,
}

#[derive(Serialize, Deserialize)]
struct Guest {
    name: String,
    state: String,
    until: Option<u64>,
    scope: Option<String>,
}

#[derive(Deserialize)]
struct Issued {
    cert: String,
    ca: String,
    until: i64,
}

pub(super) async fn run(Args { action, profile }: Args) -> Result<()> {
    let client = profile.client()?;
    match action.unwrap_or(Action::List { json: false }) {
        Action::Add(args) => add(&client, &args).await?,
        Action::List { json } => {
            let listed: Guests = in_session(&client, async |session| {
                session.get(PATH).await.map_err(lacking("guests"))
            })
            .await?;
            let row = |Guest { name, state, until, scope }| {
                let reads = scope.or(until.map(|_| "everything".to_owned()));
                [Some(name), Some(state), until.map(output::time), reads]
                    .map(|it| it.unwrap_or("-".into()))
            };
            match json {
                true => output::json(&listed),
                false if listed.guests.is_empty() => note!("You have no guests."),
                false => output::table(
                    ["NAME", "STATE", "UNTIL", "READS"],
                    listed.guests.into_iter().map(row),
                ),
            }
        }
        Action::Revoke { name } => {
            in_session(&client, async |session| {
                session.revoke_guest(&name).await.map_err(lacking("guests"))
            })
            .await?;
            say!(
                "The guest {name:?} can read nothing now. What they have read, they may have kept."
            );
        }
    }
    Ok(())
}

async fn add(client: &Client, AddArgs { name, out, until, by, zone }: &AddArgs) -> Result<()> {
    standby_proto::api::check_key_name(name).map_err(|rule| anyhow!(rule))?;
    let until = zone.read("--until", until.as_deref())?;
    let scope = by
        .as_ref()
        .map(|by| Ok::<_, anyhow::Error>(format!("totals by {by} in {}", zone.name()?)))
        .transpose()?;
    let is_free = !out.exists() || out.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists already, and may hold keys: choose another --out", out.display());

    // Under another name until it is whole, and first, so that no guest is let in who has no profile.
    let out = std::path::absolute(out)?;
    let parent = out.parent().unwrap_or(Path::new("/"));
    let staged = fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(".new-").tempdir_in(parent));
    let staged = staged.with_context(|| format!("cannot write to {}", parent.display()))?;
    let (key, data_key, mut settings) =
        (Key::generate(), Secret::random(), client.profile().settings().clone());
    settings.role = GUEST_ROLE.parse()?;
    let request = issue::request(&key, &settings.user, &settings.role)?;
    let profile = Profile::create(&staged.path().join("profile"), settings, &key, &data_key)?;
    profile.add_file(gitignore::FILE, gitignore::EVERYTHING)?;
    if let Ok(root) = fs::read(client.profile().file(Profile::SIMULATED_ROOT)) {
        profile.add_file(Profile::SIMULATED_ROOT, root)?;
    }

    let body = json!({ "name": name, "key": data_key, "request": request, "until": until, "scope": scope });
    let issued: Issued = in_session(client, async |session| {
        session.post(PATH, &body).await.map_err(|error| match error.to_string().contains("another key is named") {
            true => anyhow!("a guest or a key is named {name:?} already: revoke that one, or choose another name"),
            false => lacking("guests")(error),
        })
    })
    .await?;
    let finish = || {
        profile.add_file(Profile::CERTIFICATE, &issued.cert)?;
        profile.add_file(Profile::ROOTS, &issued.ca)?;
        Ok::<_, anyhow::Error>(fs::rename(profile.dir(), &out)?)
    };
    finish().with_context(|| {
        format!("{name:?} has no profile: revoke that guest, and add them again")
    })?;
    say!("{}", out.display());
    note!(
        "Whoever has that directory can read {} until {}, and can change nothing.",
        scope.map_or("all your data".into(), |scope| format!("your {scope}")),
        zone.show(issued.until, TIME)
    );
    Ok(())
}
