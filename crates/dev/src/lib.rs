//! `standby dev`: every server in this process, and each instance in one of its own.
//!
//! [`run`] plays each person of a real deployment in turn. As the owner it makes the keys, and signs
//! a policy that accepts the code that it is about to run. As the host it starts the authority, the
//! wrappers and the router. As a user it then runs a sample session through them.
//!
//! The servers are the real ones. Only the quotes are simulated, so no hardware protects anything.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

#[macro_use]
extern crate standby_terminal;

mod admin;
mod demo;
mod group;
mod policy;
mod residents;
mod street;
mod switch;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use admin::Parts;
use anyhow::Result;
use group::{Group, GroupArgs};
use standby_authority::{Authority, Config, Office};
use standby_authority_client::Remote;
use standby_owner::directory::{Addresses, DEFAULT_ADDRESS, DEFAULT_DIR, Directory, domain};
use standby_pki::{Purpose, Roots};
use standby_routing_core::Strategy;
use standby_servers::{AdminPort, PoolArgs, WrapperFactory, every_core, listen, read_token};
use standby_sni_router::{Limits, Router};
use standby_terminal::shutdown::Shutdown;
use tokio::task::block_in_place;

const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(clap::Args)]
pub struct Args {
    /// All state. A later run goes on with it
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Where clients connect
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// Where /healthz, /readyz, /metrics and /v1/status are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9180")]
    admin: SocketAddr,
    /// A file of 64 hex digits, which an admin address off loopback needs
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// How many wrappers
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=64))]
    wrappers: u16,
    /// Do not enrol alice and run her sample session
    #[arg(long)]
    no_demo: bool,
    #[command(flatten)]
    group: GroupArgs,
    #[command(flatten)]
    pool: PoolArgs,
}

pub async fn run(mut args: Args) -> Result<()> {
    anyhow::ensure!(
        !args.pool.launch.wants_sgx(),
        "dev keeps every key on this machine and trusts simulated quotes, so SGX would protect \
         nothing: use --launcher gramine-direct, or `standby wrapper` for gramine-sgx"
    );
    args.pool.launch.check(true)?;
    let app = args.pool.launch.application()?;
    let members = args.group.plan(&args.pool.launch)?;
    let is_program = args.pool.launch.unmodified.is_given() || app.is_keyless;
    args.pool.launch.unmodified.default_data(args.dir.join("data"));
    let mut shutdown = Shutdown::listen()?;
    let directory = Directory::at(&args.dir);
    directory.check_unclaimed()?;
    let listener = listen::bind(args.listen, "--listen")?;
    let address = reachable(listener.local_addr()?);
    let admin = AdminPort::bind(args.admin, read_token(args.token_file.as_deref())?)?;
    let _claim = directory.claim()?;
    let deployment = directory.prepare(&app)?;
    switch::adopt(&directory, &app)?;
    let has_plain_files =
        |user: &_| standby_shield::PlainFiles::exist(&args.dir.join("data"), &app.name, user);
    if let Some(user) =
        directory.users().into_iter().find(has_plain_files).filter(|_| app.is_keyless)
    {
        note!(
            "warning: {user} has plain files, which this program does not see. Before they connect, \
             run `standby user move-files {user} --dir {}`",
            standby_terminal::output::shell_word(&args.dir.to_string_lossy())
        );
    }

    group::reclaim_state(&deployment)?;
    let authority_port = listen::bind_async(ANY_PORT, "the loopback interface")?;
    let standalone = authority_port.local_addr()?;
    let opened = Arc::new(Authority::open(Config::new(deployment.authority_dir()))?);
    let monitor = opened.monitor().clone();
    let serving = tokio::spawn(standby_authority::serve(opened, authority_port));
    let group =
        members.map(|plan| Group::start(deployment.clone(), plan, address.ip()).map(Arc::new));
    let group = group.transpose()?;
    let members = group.as_ref().map(|it| it.addresses.clone()).unwrap_or_default();
    let authority = members.first().copied().unwrap_or(standalone);
    let addresses = Addresses { router: address, admin: admin.address, authority, members };
    let (strategy, max) = (args.pool.strategy, args.pool.max);
    let factory = WrapperFactory::new(
        args.pool,
        app.name.clone(),
        standby_store::Location::Directory(directory.store()).create()?,
        (addresses.authorities(), vec![address.to_string()]),
        &deployment.trust_dir(),
        Some(&deployment.quoter_file()),
    )?;
    block_in_place(|| {
        let roots = Roots::of(Purpose::Authority, &deployment.trust_dir())?;
        let remote = Remote::new(vec![standalone.to_string()], &roots, &deployment.owner_key()?);
        let measurements =
            (factory.simulated_measurement(), group.as_ref().map(|it| it.measurement));
        policy::upload(&directory, &app, &remote, measurements)?;
        group::catch_up(&directory, &remote)
    })?;
    if let Some(group) = &group {
        serving.abort();
        _ = serving.await;
        block_in_place(|| group.provision())?;
    }
    directory.record(addresses)?;
    // A household and its service need an instance each, and neither is a resident.
    let has_room = strategy != Strategy::Trivial && max * u32::from(args.wrappers) > 2;
    let demo =
        (!args.no_demo).then(|| demo::Demo::prepare(&directory, &app, has_room)).transpose()?;

    // Other users of this machine can reach loopback too.
    let token = Some(standby_proto::Secret::random());
    let (mut wrappers, mut addresses) = (Vec::new(), Vec::new());
    for number in 1..=args.wrappers {
        let routers = listen::bind_async(ANY_PORT, "the loopback interface")?;
        addresses.push(routers.local_addr()?);
        wrappers.push(factory.start(format!("wrapper-{number}"), token.clone(), routers).await?);
    }
    if strategy == Strategy::Trivial {
        residents::keep(directory.clone(), wrappers.clone(), max);
    }
    let config = standby_sni_router::Config {
        domain: domain(),
        token,
        wrappers: standby_sni_router::Listing::fixed(addresses),
        threads: every_core(),
        trusted_proxies: Vec::new(),
        limits: Limits::default(),
    };
    let parts =
        Parts::new(Router::start(config, listener).await?, wrappers, (monitor, group.clone()));
    say!("Standby is running in simulation mode: the real code, with no hardware protection.");
    say!("  app     {}", app.name);
    say!("  router  {address}, for https://USER.{}", domain());
    say!("  admin   http://{}/v1/status", admin.address);
    say!("  state   {}", args.dir.display());
    admin.serve(parts.admin())?;

    let serving = async {
        parts.filled().await;
        if let Some(demo) = demo
            && let Err(error) = if is_program { demo.introduce() } else { demo.run().await }
        {
            tracing::error!("the sample session failed: {error:#}");
        }
        parts.open();
        say!("\nReady. Ctrl-C stops it.");
        std::future::pending::<()>().await;
    };
    shutdown.unless_requested(serving).await;
    parts.stop().await;
    factory.finish().await;
    group.inspect(|group| block_in_place(|| group.stop()));
    Ok(())
}

/// An address at which a client on this machine reaches a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
