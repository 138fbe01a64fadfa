//! `standby wrapper`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use rustix::system::uname;
use standby_authority_client::ForWrapper;
use standby_backup::places;
use standby_pki::{Purpose, Roots};
use standby_store::{Location, Store};
use standby_terminal::shutdown::Shutdown;

use crate::listen;
use crate::{AdminPort, PoolArgs, WrapperFactory, announce, read_token, store_watch::StoreWatch};

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT of the authority. Repeat it for each replica
    #[arg(long = "authority", value_name = "ADDR", required = true, value_delimiter = ',')]
    authorities: Vec<String>,
    /// HOST:PORT of a router, through which instances call services. May be repeated
    #[arg(long = "router", value_name = "ADDR", value_delimiter = ',', value_parser = host_and_port)]
    routers: Vec<String>,
    /// The `trust` directory that `standby init` made
    #[arg(long, value_name = "DIR")]
    trust: PathBuf,
    /// Where every user's blobs are, for all wrappers: a directory, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "LOCATION", required_unless_present = "program")]
    store: Option<Location>,
    /// Run in simulation mode, with the `simulator/quoter` file that `standby init` made
    #[arg(long, value_name = "FILE")]
    simulate: Option<PathBuf>,
    /// Its name in status and metrics, which no other wrapper may share [default: its address, or
    /// HOSTNAME:PORT if it listens on every address]
    #[arg(long)]
    name: Option<String>,
    /// Where routers connect. Instances listen on the same IP address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9190")]
    listen: SocketAddr,
    /// Where /healthz, /readyz, /metrics and the pool's API are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9181")]
    admin: SocketAddr,
    /// A file of 64 hex digits, shared with the routers. Needed off loopback
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// How long sessions get to finish after SIGTERM
    #[arg(long, value_name = "D", default_value = "30s", value_parser = humantime::parse_duration)]
    drain: Duration,
    /// The EPC that is reserved for each instance, in MiB. A larger enclave gets a warning
    #[arg(long, value_name = "N")]
    epc_mib: Option<u64>,
    #[command(flatten)]
    pool: PoolArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    ensure!(
        args.authorities.iter().any(|address| host_and_port(address).is_ok()),
        "--authority must be HOST:PORT"
    );
    args.pool.launch.check(args.simulate.is_some())?;
    let app = args.pool.launch.application()?;
    ensure!(
        args.store.is_some() || !app.is_keyless,
        "a program with `files = \"vault\"` needs --store, for its users' vaults"
    );
    if let Some((size, reserved)) = args.pool.launch.enclave_mib()?.zip(args.epc_mib)
        && size > reserved
    {
        tracing::warn!(
            "each enclave takes {size} MiB of EPC, and only {reserved} are reserved, so a full pool \
             may be paged out and slow: in the Helm chart, set sgx.enclaveMiB={size}"
        );
    }
    args.store.iter().try_for_each(places::check_no_backup)?;
    let mut shutdown = Shutdown::listen()?;
    let token = read_token(args.token_file.as_deref())?;
    let admin = AdminPort::bind(args.admin, token.clone())?;
    let listener = listen::bind_async(args.listen, "--listen")?;
    let address = listener.local_addr()?;
    let mut watch = None;
    if let Some(store) = &args.store {
        let roots = Roots::of(Purpose::Authority, &args.trust)?;
        let authority = ForWrapper::start(args.authorities.clone(), &roots);
        watch
            .insert(StoreWatch::start(store.clone(), app.name.clone(), authority))
            .first_look()
            .await?;
    }
    // A program with plain files has them in --data, and asks for no blob.
    let store = args.store.map_or(Ok(Store::in_memory()), |store| store.create())?;
    let factory = WrapperFactory::new(
        args.pool,
        app.name,
        store,
        (args.authorities, args.routers),
        &args.trust,
        args.simulate.as_deref(),
    )?;
    let name = args.name.unwrap_or_else(|| default_name(address));
    let wrapper = factory.start(name, token, listener).await?;
    announce(address, admin.address);
    admin.serve(wrapper.admin())?;
    let wrong_store = async { Some(watch.as_mut()?.wrong().await) };
    tokio::select! {
        () = shutdown.requested() => {}
        Some(error) = wrong_store => {
            wrapper.drain(Duration::ZERO).await;
            factory.finish().await;
            return Err(error.into());
        }
    }
    tracing::info!("draining; signal again to stop now");
    if shutdown.unless_requested(wrapper.drain(args.drain)).await.is_none() {
        wrapper.drain(Duration::ZERO).await;
    }
    factory.finish().await;
    Ok(())
}

fn host_and_port(text: &str) -> Result<String> {
    let has_port = |(host, port): (&str, &str)| !host.contains('/') && port.parse::<u16>().is_ok();
    ensure!(text.rsplit_once(':').is_some_and(has_port), "it must be HOST:PORT");
    Ok(text.trim().to_owned())
}

/// Routers spread users by wrappers' names, and every machine has the address 0.0.0.0.
fn default_name(address: SocketAddr) -> String {
    if !address.ip().to_canonical().is_unspecified() {
        return address.to_string();
    }
    format!("{}:{}", uname().nodename().to_string_lossy(), address.port())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_on_every_address_is_named_after_its_machine() {
        let name = |address: &str| default_name(address.parse().unwrap());
        let own = format!("{}:9190", uname().nodename().to_str().unwrap());
        assert_eq!([name("0.0.0.0:9190"), name("[::]:9190")], [&*own; 2]);
        assert_eq!(name("127.0.0.2:9190"), "127.0.0.2:9190");
    }
}
