//! A cluster whose wrapper reaches the authority and the store only through a trap.

use std::process::{Child, Stdio};

use standby_testkit::{
    Cluster, FakeS3, Held, Outcome, Signal, Step, Trap, is_running, signal, wait_until,
};

use super::visitor::Visitor;

pub(super) const STORE: &str = "--store=s3://bucket/live";

pub(crate) struct Rig {
    pub(crate) cluster: Cluster,
    pub(super) s3: FakeS3,
    pub(crate) trap: Trap,
}

impl Rig {
    /// With one user, bob, and no spare instance whose traffic could spring the trap.
    pub(crate) fn start() -> Self {
        let trap = Trap::default();
        let s3 = FakeS3::start(trap.clone());
        let standby = s3.serve_to(crate::standby());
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

    /// Runs a command of the owner's on the store.
    pub(super) fn order(&self, line: &str) -> Outcome {
        self.cluster.owner(&format!("{line} {STORE}"))
    }

    /// Starts one, whose requests to the store pass through a `trap` of its own.
    pub(super) fn begin(&self, line: &str, trap: &Trap) -> Child {
        let standby = self.s3.beside(trap.clone()).serve_to(self.cluster.standby.clone());
        let line =
            format!("{line} {STORE} --dir=keys --authority={}", self.cluster.authority.address);
        let mut command = standby.command(&Vec::from_iter(line.split(' ')));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Starts one, and holds it when it first comes to `step`.
    pub(super) fn hold(&self, line: &str, step: Step) -> (Child, Held) {
        let trap = Trap::default();
        let waiting = trap.set(step);
        (self.begin(line, &trap), waiting.caught())
    }

    pub(super) fn lose_heads(&mut self) {
        self.cluster.authority.stop(Signal::TERM);
        super::remove_state(&self.cluster.standby.path("keys/authority"));
        self.cluster.authority.restart();
        self.cluster.owner("policy upload").ok();
    }

    pub(super) fn files_of_bob(&self) -> usize {
        self.s3.state().objects.keys().filter(|name| name.starts_with("live/meter/bob/")).count()
    }

    pub(super) fn instances(&self) -> Vec<u32> {
        let pool = self.cluster.wrappers[0].page("/v1/pool");
        let instances = pool["instances"].as_array().unwrap().iter();
        instances.filter_map(|instance| Some(instance["pid"].as_u64()? as u32)).collect()
    }

    pub(crate) fn kill_instances(&self) {
        for pid in self.instances() {
            signal(pid, Signal::KILL);
            wait_until("the instance to die", || !is_running(pid));
        }
    }
}
