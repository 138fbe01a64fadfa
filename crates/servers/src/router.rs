//! `standby router`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use humantime::parse_duration;
use standby_launch::OwnEnclave;
use standby_proto::Domain;
use standby_sni_router::{Config, Limits, Listing, Router};
use standby_terminal::shutdown::Shutdown;

use crate::listen;
use crate::{AdminPort, announce, cluster::ClusterArgs, every_core, read_token, router_host};

#[derive(clap::Args)]
pub struct Args {
    /// Users are reached at USER.DOMAIN
    #[arg(long)]
    domain: Domain,
    /// Where a wrapper listens for routers. Repeat it for each wrapper
    #[arg(
        long = "wrapper",
        value_name = "ADDR",
        required_unless_present = "wrapper_pods",
        value_delimiter = ','
    )]
    wrappers: Vec<SocketAddr>,
    /// On Kubernetes, follow the Pods that match this label selector instead
    #[arg(long, value_name = "SELECTOR", conflicts_with = "wrappers", value_parser = NonEmptyStringValueParser::new())]
    wrapper_pods: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Where clients connect
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Where /healthz, /readyz, /metrics and /v1/status are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9180")]
    admin: SocketAddr,
    /// A file of 64 hex digits, shared with the wrappers. Needed off loopback
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// How many threads relay connections [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// A network of load balancers that send the PROXY protocol. May be repeated
    #[arg(long = "trusted-proxy", value_name = "CIDR", value_delimiter = ',')]
    trusted_proxies: Vec<ipnet::IpNet>,
    /// The most connections that wait for an instance
    #[arg(long, value_name = "N", default_value_t = Limits::default().queue)]
    queue: usize,
    /// The longest that one waits
    #[arg(long, value_name = "D", default_value = "20s", value_parser = parse_duration)]
    queue_deadline: Duration,
    /// How long open connections get after SIGTERM
    #[arg(long, value_name = "D", default_value = "30s", value_parser = parse_duration)]
    drain: Duration,
    #[command(flatten, next_help_heading = "In an enclave")]
    enclave: OwnEnclave,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mut shutdown = Shutdown::listen()?;
    let token = read_token(args.token_file.as_deref())?;
    let admin = AdminPort::bind(args.admin, token.clone())?;
    let listener = listen::bind(args.listen, "--listen")?;
    let address = listener.local_addr()?;
    let wrappers = match args.wrapper_pods {
        Some(selector) => args.cluster.open().await?.watch_wrappers(selector),
        None => Listing::fixed(args.wrappers),
    };
    let config = Config {
        domain: args.domain,
        token,
        wrappers,
        threads: args.threads.unwrap_or_else(every_core),
        trusted_proxies: args.trusted_proxies,
        limits: Limits {
            queue: args.queue,
            queue_deadline: args.queue_deadline,
            ..Limits::default()
        },
    };
    if args.enclave.is_chosen() {
        let ports = router_host::Ports { listen: address, admin: admin.address };
        drop((listener, admin));
        let threads = args.threads;
        return router_host::run(args.enclave, (config, threads), ports, (shutdown, args.drain))
            .await;
    }
    let router = Router::start(config, listener).await?;
    announce(address, admin.address);
    admin.serve(router.admin())?;
    shutdown.requested().await;
    tracing::info!("draining; signal again to stop now");
    shutdown.unless_requested(router.drain(args.drain)).await;
    Ok(())
}
