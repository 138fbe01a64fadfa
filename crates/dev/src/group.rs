//! `dev --authority-members`: the authority as a group of simulated enclaves.
//!
//! The state moves from its file into the group at the start, and back at the end. So a directory
//! works with the option or without it. If `dev` is killed the group dies too, and the next run
//! recovers as an owner would.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use standby_authority::{Config, deployment::Deployment};
use standby_authority_client::Remote;
use standby_launch::{Kind, LaunchArgs, OwnEnclave};
use standby_member_client::{
    Checkpoint, Logbook, Owner, Papers, Post, Settings, Shape, Stage, Status, checkpoints_in,
    reserve,
};
use standby_owner::{Directory, site::recover_heads};
use standby_proto::Digest;
use standby_servers::member;
use standby_store::Location;
use tokio::task::JoinSet;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(10);
const KEYS_LAST: Duration = Duration::from_hours(90 * 24);
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub(crate) struct GroupArgs {
    /// Run the authority as a group of 3 or 5 simulated enclaves, and replace any that dies
    #[arg(long, value_name = "N", value_parser = member::group_size)]
    authority_members: Option<u8>,
    /// Their slim binary, standby-member [default: this program, or for Gramine the one beside --app-command]
    #[arg(long, value_name = "PATH", requires = "authority_members")]
    member_command: Option<PathBuf>,
}

pub(crate) struct Group {
    deployment: Deployment,
    pub(crate) addresses: Vec<SocketAddr>,
    pub(crate) measurement: Digest,
    posts: Vec<Arc<Post>>,
    keepers: std::sync::Mutex<JoinSet<()>>,
    _reserved: Vec<Option<socket2::Socket>>,
}

impl GroupArgs {
    /// How many, and what runs them. It starts nothing.
    pub(crate) fn plan(self, instances: &LaunchArgs) -> Result<Option<(u8, LaunchArgs)>> {
        let Some(size) = self.authority_members else { return Ok(None) };
        let (launcher, folder) = instances.kind();
        let mut app_command = self.member_command;
        if app_command.is_none() && launcher != Kind::Native {
            let own = std::env::current_exe()?;
            let mut beside =
                folder.into_iter().chain(own.parent()).map(|it| it.join(standby_member::NAME));
            app_command = Some(beside.find(|it| it.is_file()).context(
                "members under Gramine need their slim binary: build standby-member, and name it with --member-command",
            )?);
        }
        let enclave = OwnEnclave { launcher, app_command, enclave: None };
        Ok(Some((size, enclave.launch(standby_member::NAME, member::BUILT_IN)?)))
    }
}

impl Group {
    /// The members are blank until [`Self::provision`]. They listen beside the router if that is on loopback.
    pub(crate) fn start(
        deployment: Deployment,
        (size, launch): (u8, LaunchArgs),
        router: IpAddr,
    ) -> Result<Self> {
        let ip = Some(router).filter(IpAddr::is_loopback).unwrap_or(Ipv4Addr::LOCALHOST.into());
        let reserved = (0..size).map(|_| reserve((ip, 0).into())).collect::<Result<Vec<_>, _>>()?;
        let (addresses, _reserved): (Vec<_>, _) = reserved.into_iter().unzip();
        let launch = Arc::new(launch.prepare(&deployment.trust_dir())?);
        let (simulation, folder) =
            (launch.simulation(&deployment.quoter_file())?, deployment.dir().join("checkpoints"));
        standby_pki::files::create_private_dir(&folder)?;
        let (mut posts, mut keepers) = (Vec::new(), JoinSet::new());
        for (number, &listen) in (1..).zip(&addresses) {
            let settings = Settings {
                listen,
                advertise: listen.to_string(),
                peers: addresses
                    .iter()
                    .filter(|it| **it != listen)
                    .map(ToString::to_string)
                    .collect(),
                memory_mib: standby_member::ENCLAVE_MIB.into(),
                log: member::log_level(),
                simulation: Some(simulation.clone()),
                collateral: None,
                checkpoint: Some((
                    folder.join(format!("member-{number}.checkpoint")),
                    CHECKPOINT_EVERY,
                )),
            };
            let post = posts.push_mut(member::open_post(launch.clone(), settings)?).clone();
            keepers.spawn(async move {
                post.keep().await.unwrap_or_else(|error| tracing::error!("{error:#}"))
            });
        }
        Ok(Self {
            deployment,
            addresses,
            measurement: simulation.mrenclave,
            posts,
            keepers: keepers.into(),
            _reserved,
        })
    }

    /// Blocks.
    pub(crate) fn provision(&self) -> Result<()> {
        let shape = Shape { size: self.posts.len() as u8, life: KEYS_LAST, patience: PATIENCE };
        let source = Config::new(self.deployment.authority_dir()).source()?;
        self.owner()?.provision(shape, Some(&source)).map(drop)
    }

    pub(crate) fn is_ready(&self) -> bool {
        let serves =
            |it: Status| it.is_ready() && it.life.is_some_and(|it| it.stage == Stage::Open);
        self.posts.iter().filter_map(|post| post.status()).any(serves)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_ready() && self.voters().len() == self.posts.len()
    }

    pub(crate) fn status(&self) -> Value {
        let is_stopped = !self.is_ready()
            && self.posts.iter().filter_map(|it| it.status()).any(|it| it.is_stopped());
        json!({ "members": self.voters(), "stopped": is_stopped })
    }

    fn voters(&self) -> Vec<Value> {
        let hosts = self.posts.iter().map(|post| post.host());
        let all = Vec::from_iter(hosts.filter_map(|host| Some((host.pid(), host.status()?))));
        let leaders = all
            .iter()
            .filter(|(_, it)| it.is_leader())
            .filter_map(|(_, it)| Some((it.id, it.standing.as_ref()?)));
        // One that was paused may not know yet that it has been replaced.
        let leader = leaders.min_by_key(|(_, standing)| standing.silence);
        let votes = |status: &Status| {
            let is_listed =
                leader.is_none_or(|(_, it)| it.voters().any(|seat| seat.id == status.id));
            is_listed && status.standing.as_ref().is_some_and(|it| it.is_seated)
        };
        let voters = all.iter().filter(|(_, status)| votes(status));
        voters.map(|(pid, it)| json!({ "pid": pid, "leader": leader.is_some_and(|(id, _)| id == it.id) })).collect()
    }

    /// Moves the state back to its file, and ends the members. Blocks.
    pub(crate) fn stop(&self) {
        self.keepers.lock().expect("no panic while it is held").abort_all();
        let retire = || self.owner()?.retire(&Config::new(self.deployment.authority_dir()));
        if Papers::read(&self.deployment).is_ok_and(|it| it.has_group())
            && let Err(error) = retire()
        {
            tracing::warn!("the next run will recover the authority's state: {error:#}");
        }
        self.posts.iter().for_each(|post| post.host().kill());
    }

    fn owner(&self) -> Result<Owner> {
        Owner::new(
            self.deployment.clone(),
            self.addresses.iter().map(ToString::to_string).collect(),
        )
    }
}

/// Puts the state back in its file, if the last run's group took it along.
pub(crate) fn reclaim_state(deployment: &Deployment) -> Result<()> {
    let config = Config::new(deployment.authority_dir());
    if !config.has_moved() {
        // Lost state is the owner's to mend.
        return if config.file().exists() { Ok(()) } else { Papers::forget(deployment) };
    }
    let papers = Papers::read(deployment)?;
    if papers.has_group() {
        let checkpoint = Checkpoint::latest(deployment, &checkpoints_in(deployment), |why| {
            tracing::warn!("{why}")
        })?;
        config.fill(checkpoint.pages(deployment)?)?;
        return if checkpoint.is_final() { Papers::forget(deployment) } else { Ok(()) };
    }
    anyhow::ensure!(
        papers.is_moving(),
        "{} is out of date, since its state moved to a group: put the file that `standby group retire` wrote in its place",
        config.file().display()
    );
    // That group never served, so the file lacks nothing.
    let mut pages = Vec::new();
    config.source()?.retire(|page| {
        pages.push(Ok(page));
        Ok(())
    })?;
    Ok(config.fill(pages.into_iter()).map(drop)?)
}

/// Mends a state that has come from a checkpoint.
pub(crate) fn catch_up(directory: &Directory, remote: &Remote) -> Result<()> {
    let deployment = directory.deployment();
    if Papers::read(&deployment)?.has_group() {
        tracing::warn!(
            "the authority's group died with the last run, so the heads are recovered from the store"
        );
        Logbook::read(&deployment, &[])?.replay(remote)?;
        recover_heads(remote, &Location::Directory(directory.store()))?;
    }
    Papers::forget(&deployment)?;
    checkpoints_in(&deployment).into_iter().try_for_each(|it| Ok(std::fs::remove_file(it)?))
}
