//! `standby scaler`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Result;
use humantime::parse_duration;
use standby_kubernetes::{Scaler, Scaling};
use standby_terminal::{output, shutdown::Shutdown};

use crate::{AdminPort, cluster::ClusterArgs, read_token};

#[derive(clap::Args)]
pub struct Args {
    /// The wrappers' Deployment
    #[arg(long, value_name = "NAME")]
    deployment: String,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The fewest wrappers
    #[arg(long, value_name = "N", default_value_t = 2)]
    min_replicas: u32,
    /// The most wrappers
    #[arg(long, value_name = "N", default_value_t = 10)]
    max_replicas: u32,
    /// The percentage of the pools' places that may be busy before a wrapper is added
    #[arg(long, value_name = "PERCENT", default_value_t = 70)]
    target: u32,
    /// How long demand must stay low before a wrapper is removed
    #[arg(long, value_name = "D", default_value = "5m", value_parser = parse_duration)]
    window: Duration,
    /// The time between looks at the pools
    #[arg(long, value_name = "D", default_value = "5s", value_parser = parse_duration)]
    interval: Duration,
    /// Where /healthz and /readyz are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9183")]
    admin: SocketAddr,
    /// A file of 64 hex digits, shared with the wrappers
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mut shutdown = Shutdown::listen()?;
    let token = read_token(args.token_file.as_deref())?;
    let admin = AdminPort::bind(args.admin, token.clone())?;
    let Args { min_replicas, max_replicas, target, window, interval, .. } = args;
    let scaling = Scaling { min_replicas, max_replicas, target, window, interval };
    scaling.check()?;
    let scaler = Scaler::new(args.cluster.open().await?, args.deployment, token, scaling)?;
    output::json(&serde_json::json!({ "admin": admin.address }));
    admin.serve(standby_admin::probes(scaler.health()))?;
    shutdown.unless_requested(scaler.run()).await;
    Ok(())
}
