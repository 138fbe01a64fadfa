//! What `standby wrapper` and `standby dev` have in common: how instances are run, and how many.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use standby_authority_client::ForWrapper;
use standby_launch::{Launch, LaunchArgs};
use standby_pki::{Purpose, Roots};
use standby_proto::{
    AppName, Digest, Secret,
    authority::Whereabouts,
    instance::{Settings, Simulation},
    pool::MAX_INSTANCES,
};
use standby_routing_core::Strategy;
use standby_store::Store;
use standby_wrapper::{Config, Leases, Wrapper};
use tokio::net::TcpListener;

#[derive(clap::Args)]
pub struct PoolArgs {
    /// The fewest ready instances that each wrapper keeps
    #[arg(long, value_name = "N", default_value_t = 2)]
    standby: u32,
    /// The most instances that each wrapper runs
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_INSTANCES)))]
    pub max: u32,
    /// `standby` keeps spares, `on-demand` keeps none, `trivial` keeps one for every enrolled user
    #[arg(long, value_name = "S", default_value = "standby")]
    pub strategy: Strategy,
    /// How long a session lasts at most
    #[arg(long, value_name = "D", default_value = "30m", value_parser = session_time)]
    session_ttl: Duration,
    /// How long a session lasts without a request
    #[arg(long, value_name = "D", default_value = "5m", value_parser = session_time)]
    idle_timeout: Duration,
    /// The disk, in TMPDIR, that each wrapper's instances may use for large sorts and VACUUM
    #[arg(long, value_name = "SIZE", default_value = "16GiB")]
    scratch_limit: bytesize::ByteSize,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

fn session_time(text: &str) -> Result<Duration> {
    let time = humantime::parse_duration(text)?;
    ensure!(
        !time.is_zero() && time.as_secs() <= 366 * 24 * 3600,
        "it must be above zero, and a year at most"
    );
    Ok(time)
}

/// Starts wrappers. It holds all that they need, checked.
pub struct WrapperFactory {
    args: PoolArgs,
    app: AppName,
    store: Store,
    authorities: Vec<String>,
    routers: Vec<String>,
    launch: Arc<Launch>,
    simulation: Option<Simulation>,
    leases: Arc<AtAuthority>,
}

struct AtAuthority(ForWrapper);

impl Leases for AtAuthority {
    fn release(&self, token: Secret) {
        self.0.release(token);
    }

    fn vouch(&self, token: Secret) -> Result<(), String> {
        self.0.vouch(token).map_err(|error| error.to_string())
    }

    fn locate(&self, token: Secret) -> Result<Whereabouts, String> {
        self.0.locate(token).map_err(|error| error.to_string())
    }
}

impl WrapperFactory {
    pub fn new(
        args: PoolArgs,
        app: AppName,
        store: Store,
        (authorities, routers): (Vec<String>, Vec<String>),
        trust_dir: &Path,
        quoter_file: Option<&Path>,
    ) -> Result<Self> {
        let roots = Roots::of(Purpose::Authority, trust_dir)?;
        let leases = Arc::new(AtAuthority(ForWrapper::start(authorities.clone(), &roots)));
        let launch = Arc::new(args.launch.prepare(trust_dir)?);
        let simulation = quoter_file.map(|file| launch.simulation(file)).transpose()?;
        if let Some(Simulation { mrenclave, .. }) = &simulation {
            tracing::info!(%mrenclave, "simulation mode: no hardware protects the instances");
        }
        Ok(Self { args, app, store, authorities, routers, launch, simulation, leases })
    }

    pub fn simulated_measurement(&self) -> Option<Digest> {
        self.simulation.as_ref().map(|simulation| simulation.mrenclave)
    }

    pub async fn start(
        &self,
        name: String,
        token: Option<Secret>,
        routers: TcpListener,
    ) -> Result<Wrapper> {
        let config = Config {
            name,
            app: self.app.clone(),
            token,
            strategy: self.args.strategy,
            standby: self.args.standby,
            max: self.args.max,
            launcher: self.launch.clone(),
            leases: self.leases.clone(),
            store: self.store.clone(),
            scratch_bytes: self.args.scratch_limit.as_u64(),
            settings: Settings {
                bind: routers.local_addr()?.ip(),
                authorities: self.authorities.clone(),
                routers: self.routers.clone(),
                session_ttl: self.args.session_ttl,
                idle_timeout: self.args.idle_timeout,
                simulation: self.simulation.clone(),
            },
        };
        Ok(Wrapper::start(config, routers).await?)
    }

    /// Gives back the leases of the last instances.
    pub async fn finish(self) {
        let _ = tokio::task::spawn_blocking(move || self.leases.0.finish()).await;
    }
}
