//! A cluster whose wrapper reaches the authority and the store only through a trap.

use std::net::SocketAddr;

use standby_testkit::{Cluster, Signal, Standby, is_running, signal, wait_until};

use super::{fake_s3::FakeS3, steps::Trap, visitor::Visitor};

pub(super) const STORE: &str = "--store=s3://bucket/live";

pub(super) struct Rig {
    pub(super) cluster: Cluster,
    pub(super) s3: FakeS3,
    pub(super) trap: Trap,
}

impl Rig {
    /// With one user, bob, and no spare instance whose traffic could spring the trap.
    pub(super) fn start() -> Self {
        let trap = Trap::default();
        let s3 = FakeS3::start(trap.clone());
        let standby = with_s3(s3.address).with_env("AWS_DISABLE_BULK_DELETE", "true");
        let mut cluster = Cluster::start(standby, &[&[STORE, "--strategy=on-demand"]]);
        let (proxy, wrapper) =
            (trap.before_authority(cluster.authority.address), &mut cluster.wrappers[0]);
        wrapper.arguments.retain(|argument| !argument.starts_with("--authority="));
        wrapper.arguments.push(format!("--authority={proxy}"));
        wrapper.restart();
        cluster.add_users(&["bob"]);
        Self { cluster, s3, trap }
    }

    pub(super) fn bob(&self) -> Visitor {
        Visitor::new(self.cluster.profile("bob", "customer"))
    }

    pub(super) fn instances(&self) -> Vec<u32> {
        let pool = self.cluster.wrappers[0].page("/v1/pool");
        let instances = pool["instances"].as_array().unwrap().iter();
        instances.filter_map(|instance| Some(instance["pid"].as_u64()? as u32)).collect()
    }

    pub(super) fn kill_instances(&self) {
        for pid in self.instances() {
            signal(pid, Signal::KILL);
            wait_until("the instance to die", || !is_running(pid));
        }
    }
}

/// A `standby` with static credentials for the S3 server at this loopback address.
pub(super) fn with_s3(server: SocketAddr) -> Standby {
    let endpoint = format!("http://{server}");
    crate::standby()
        .with_env("AWS_ENDPOINT_URL_S3", &endpoint)
        .with_env("AWS_ALLOW_HTTP", "true")
        .with_env("AWS_ACCESS_KEY_ID", "test")
        .with_env("AWS_SECRET_ACCESS_KEY", "test-secret")
        .with_env("NO_PROXY", &server.ip().to_string())
}
