//! `standby status`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use standby_owner::directory::{DEFAULT_DIR, Directory};
use standby_servers::read_token;
use standby_sni_router::{Status, WrapperStatus};

use crate::output;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The admin address of `standby dev` or of a router [default: that of the `dev` in .standby,
    /// or 127.0.0.1:9180]
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
    /// The file that holds its token, if it needs one
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Print /v1/status as it is
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(flatten)]
    status: Status,
    #[serde(default)]
    simulated: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let admin = args.admin.clone().unwrap_or_else(|| {
        let addresses = Directory::at(Path::new(DEFAULT_DIR)).addresses().ok().flatten();
        addresses.map_or("127.0.0.1:9180".into(), |addresses| addresses.admin.to_string())
    });
    let text = fetch(&admin, args)?;
    let Reply { status, simulated } = serde_json::from_str(&text)
        .with_context(|| format!("{admin} is not the admin address of a router"))?;
    if args.json {
        say!("{}", text.trim_end());
        return Ok(());
    }
    let header = ["WRAPPER", "STATE", "STARTING", "READY", "RESERVED", "ACTIVE", "MAX"];
    output::table(header, status.wrappers.iter().map(row));
    say!("Connections waiting: {}", status.queued);
    for WrapperStatus { name, pool, .. } in &status.wrappers {
        if let Some(failure) = &pool.failure {
            say!("{}", output::printable(&format!("{name} cannot start instances: {failure}")));
        }
        if let Some(trouble) = &pool.trouble {
            say!("{}", output::printable(&format!("The last trouble on {name}: {trouble}")));
        }
    }
    if simulated {
        say!("Simulation mode: no hardware protects these instances.");
    }
    Ok(())
}

fn row(WrapperStatus { name, connected, pool, .. }: &WrapperStatus) -> [String; 7] {
    let state = match (connected, pool.draining, &pool.failure) {
        (false, ..) => "unreachable",
        (_, true, _) if pool.reserved + pool.active == 0 => "stopped",
        (_, true, _) => "draining",
        (_, _, Some(_)) => "failing",
        _ => "serving",
    };
    let [starting, ready, reserved, active, max] =
        [pool.starting, pool.ready, pool.reserved, pool.active, pool.max]
            .map(|count| count.to_string());
    [name.clone(), state.to_owned(), starting, ready, reserved, active, max]
}

fn fetch(admin: &str, args: &Args) -> Result<String> {
    let address = admin.trim_start_matches("http://").trim_end_matches('/');
    let config =
        ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None).max_redirects(0);
    let mut request = ureq::Agent::from(config.build()).get(format!("http://{address}/v1/status"));
    if let Some(token) = read_token(args.token_file.as_deref())? {
        request = request.header("authorization", format!("Bearer {}", *token.expose_hex()));
    }
    match request.call() {
        Ok(mut reply) => {
            Ok(reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_string()?)
        }
        Err(ureq::Error::StatusCode(401)) => {
            bail!("{address} needs its token: give it with --token-file")
        }
        Err(error) => {
            bail!(
                "cannot get the status from {address} ({error}): start `standby dev`, or name another with --admin"
            )
        }
    }
}
