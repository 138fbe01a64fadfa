//! `standby tariff`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use standby_client::{Client, Error, ErrorCode, Method, Session};
use standby_pki::files;
use standby_proto::{
    UserName,
    sharing::{GUEST_ROLE, UTILITY_ROLE},
};
pub(crate) use standby_tariff::Tariff;
use standby_terminal::{output, session::in_session};

const PATH: &str = "/v1/tariff";
const FILE: &str = "\
The file is TOML. Only `price` is needed, and `timezone` once there is a rate:
  currency = \"EUR\"
  timezone = \"Europe/Paris\"
  price = 0.27             # for each kWh drawn
  export_price = 0.10      # for each kWh exported
  standing_charge = 0.45   # for each day

  [[rates]]                # other prices at some times. Of two that apply, the later wins
  from = \"22:00\"
  to = \"06:00\"
  days = \"mon-fri\"         # also: months = \"nov-mar\", since = 2025-02-01, until = 2026-02-01
  price = 0.20";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a tariff, in place of any other. With a billing service's profile, publish it
    #[command(after_help = FILE)]
    Set { file: PathBuf },
    /// Print the tariff, as a file for `set`. This is the default
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove the tariff
    Remove,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    tariff: Option<Tariff>,
    /// The one that published it, if it is not the household's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<UserName>,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let role = client.profile().settings().role.as_str();
    let is_utility = role == UTILITY_ROLE;
    match args.action.unwrap_or(Action::Show { json: false }) {
        Action::Set { file } => {
            let read = || standby_toml_file::parse::<Tariff>(&files::read_text(&file)?)?.checked();
            let tariff = read().with_context(|| {
                format!("{} is no tariff (see `standby tariff set --help`)", file.display())
            })?;
            let body = serde_json::to_vec(&tariff)?;
            in_session(&client, async |session| Ok(session.call(Method::PUT, PATH, body).await?))
                .await?;
            match is_utility {
                true => say!(
                    "The tariff is published. Each household's bills follow it from its next push."
                ),
                false => say!("The tariff is set. Averages now have a cost."),
            }
        }
        Action::Show { json } => match (in_session(&client, fetch).await?, json) {
            (stored, true) => output::json(&stored),
            (Stored { tariff: Some(tariff), service }, _) => {
                service.inspect(|it| say!("# Published by {it}."));
                say!("{}", toml::to_string(&tariff)?.trim_end())
            }
            _ if role == GUEST_ROLE => note!("No tariff is set, or it is hidden from this guest."),
            _ => note!("No tariff is set. See `standby tariff set --help`."),
        },
        Action::Remove => {
            let left = in_session(&client, async |session| {
                session.call(Method::DELETE, PATH, Vec::new()).await?;
                fetch(session).await
            });
            match left.await?.service {
                Some(service) => {
                    say!("You have no tariff of your own now, so that of {service} applies.")
                }
                None => say!("No tariff is set now."),
            }
        }
    }
    Ok(())
}

pub(crate) async fn stored(session: &mut Session) -> Result<Option<Tariff>> {
    Ok(fetch(session).await?.tariff)
}

async fn fetch(session: &mut Session) -> Result<Stored> {
    let wrong = "the stored tariff cannot be used: set it again, or remove it";
    match session.get(PATH).await {
        Ok(Stored { tariff, service }) => {
            Ok(Stored { tariff: tariff.map(Tariff::checked).transpose().context(wrong)?, service })
        }
        // An instance of the first release knows no tariffs.
        Err(error) if error.code() == Some(ErrorCode::NotFound) => Ok(Stored::default()),
        Err(error @ Error::Invalid(_)) => Err(error).context(wrong),
        Err(error) => Err(error.into()),
    }
}
