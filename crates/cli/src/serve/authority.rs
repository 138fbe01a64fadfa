//! `standby authority`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use standby_authority::{Authority, CollateralSource, Config};

use super::{AdminPort, announce, read_token};
use crate::{listen, shutdown::Shutdown};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The `authority` directory that `standby init` made
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// The SQLite file of its state [default: DIR/state.db]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Where instances, wrappers and operators connect
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9443")]
    listen: SocketAddr,
    /// Where /healthz and /readyz are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9182")]
    admin: SocketAddr,
    /// A file of 64 hex digits, which an admin address off loopback needs
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Fetch Intel's collateral from this caching service
    #[arg(long, value_name = "URL")]
    pccs: Option<String>,
    /// The roots of that service's HTTPS certificate, if they are not public ones
    #[arg(long, value_name = "FILE", requires = "pccs")]
    pccs_ca: Option<PathBuf>,
    /// Read Intel's collateral from the .json files in this directory
    #[arg(long, value_name = "DIR", conflicts_with = "pccs")]
    collateral: Option<PathBuf>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let mut shutdown = Shutdown::listen()?;
    let admin = AdminPort::bind(args.admin, read_token(args.token_file.as_deref())?)?;
    let listener = listen::bind_async(args.listen, "--listen")?;
    let pccs = args.pccs.map(|url| CollateralSource::Pccs { url, roots: args.pccs_ca });
    let collateral = pccs.or(args.collateral.map(CollateralSource::Files));
    let authority = Authority::open(Config { dir: args.dir, state_file: args.state, collateral })?;
    announce(listener.local_addr()?, admin.address);
    admin.serve(standby_admin::probes(|| true))?;
    shutdown.unless_requested(standby_authority::serve(authority, listener)).await;
    Ok(())
}
