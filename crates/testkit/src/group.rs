//! A simulated deployment whose authority is a group, with each server in a process of its own.

use std::{fs, net::SocketAddr, os::unix::fs::PermissionsExt};

use serde_json::Value;
use standby_client::Profile;

use crate::{
    Cluster, Outcome, Server, Standby, child_of,
    cluster::{enrol, measure, owner, rewrite_policy, start_router, start_wrapper},
    own_address, wait_for,
};

pub struct Group {
    /// The router and the wrapper, once [`Self::serve`] has started them. They are dropped first.
    pub front: Vec<Server>,
    /// The members' hosts.
    pub hosts: Vec<Server>,
    pub standby: Standby,
    router: SocketAddr,
}

impl Group {
    /// A new deployment, with three members that have these options, and a started store.
    pub fn start(standby: Standby, options: &[&str]) -> Self {
        Self::init(&standby);
        let group = Self::blank(standby, [(); 3].map(|()| own_address()), |_| owned(options));
        group.owner("group provision").ok();
        group.owner("store start").ok();
        group
    }

    /// Makes `keys/`, with a policy that accepts the smart meter.
    pub fn init(standby: &Standby) {
        standby.run(&["init", "keys", "--simulated", "--domain", Cluster::DOMAIN]).ok();
        rewrite_policy(
            standby,
            "enclaves = []",
            &format!("enclaves = [{}]", measure(standby, &[])),
        );
    }

    /// Blank members for the deployment in `keys/`, whose policy is made to accept them. `options`
    /// gives each its own, by its place.
    pub fn blank(
        standby: Standby,
        addresses: [SocketAddr; 3],
        options: impl Fn(usize) -> Vec<String>,
    ) -> Self {
        let mut group =
            Self { front: Vec::new(), hosts: Vec::new(), standby, router: own_address() };
        let peers = format!("--peer={}", addresses.map(|it| it.to_string()).join(","));
        for (place, address) in addresses.into_iter().enumerate() {
            let mut options = options(place);
            group.accept(&options);
            if !options.iter().any(|it| it.starts_with("--peer")) {
                options.push(peers.clone());
            }
            options.push(format!("--checkpoint=hosts/{address}/checkpoint"));
            group.hosts.push(group.start_host(address, &options));
        }
        group
    }

    /// One more, which `options` must give its peers.
    pub fn start_host(&self, address: SocketAddr, options: &[String]) -> Server {
        let fixed = ["member", "--trust=keys/trust", "--simulate=keys/simulator/quoter"];
        let arguments = Vec::from_iter(fixed.into_iter().chain(options.iter().map(String::as_str)));
        Server::start_at(&self.standby, &arguments, address)
    }

    /// Adds the entry of a member with these options to the policy's file, and returns it.
    pub fn accept(&self, options: &[String]) -> String {
        let is_code =
            |it: &&String| it.starts_with("--app-command=") || it.starts_with("--enclave=");
        let code = options.iter().find(is_code).map_or("--member", String::as_str);
        let entry = self.standby.run(&["enclave", "measure", "--trust=keys/trust", code]).ok();
        let (entry, path) = (entry.trim(), self.standby.path("keys/policy.toml"));
        let (policy, list) =
            (fs::read_to_string(&path).unwrap(), "[authority]\naccept.enclaves = [");
        if !policy.contains(list) {
            fs::write(path, format!("{policy}\n{list}]\n")).unwrap();
        }
        if !policy.contains(entry) {
            rewrite_policy(&self.standby, list, &format!("{list}{entry},"));
        }
        entry.to_owned()
    }

    /// The option for a member with a measurement of its own, which runs with these variables.
    pub fn variant(standby: &Standby, name: &str, variables: &str) -> String {
        let (path, program) = (standby.path(name), standby.command(&[]).get_program().to_owned());
        let script = format!(
            "#!/bin/sh\n# {name}\n{variables} exec {} simulated-member\n",
            program.display()
        );
        // By another process, since a child that this one forks meanwhile would keep it open for writing.
        fs::write(path.with_extension("draft"), script).unwrap();
        Outcome::of(std::process::Command::new("cp").arg(path.with_extension("draft")).arg(&path))
            .ok();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        format!("--app-command={name}")
    }

    /// Starts a wrapper with these options, and a router.
    pub fn serve(&mut self, options: &[&str]) {
        let wrapper = start_wrapper(&self.standby, (&self.authority(), self.router), options);
        self.front = vec![start_router(&self.standby, &[wrapper.address], self.router), wrapper];
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.hosts.iter().map(|host| host.address).collect()
    }

    /// As `--authority` takes it.
    pub fn authority(&self) -> String {
        Vec::from_iter(self.addresses().iter().map(ToString::to_string)).join(",")
    }

    /// Runs a command of the owner or an operator, split at its spaces.
    pub fn owner(&self, line: &str) -> Outcome {
        owner(&self.standby, &self.authority(), line)
    }

    /// Replaces text in the policy's file, and raises its serial.
    pub fn rewrite_policy(&self, old: &str, new: &str) {
        rewrite_policy(&self.standby, old, new);
    }

    pub fn add_users(&self, users: &[&str]) {
        enrol(&self.standby, (&self.authority(), self.router), users, &[]);
    }

    pub fn profile(&self, user: &str, role: &str) -> Profile {
        Profile::load(&self.standby.path(format!("users/{user}/{role}"))).unwrap()
    }

    /// What each member says, in the order of their hosts.
    pub fn members(&self) -> Vec<Value> {
        let status: Value =
            serde_json::from_str(&self.owner("group status --json").stdout).unwrap();
        status["members"].as_array().unwrap().clone()
    }

    /// Waits until the voters are three members who answer, and returns the leader's place.
    pub fn await_whole(&self) -> usize {
        wait_for("a whole group", || {
            let members = self.members();
            let leader = members.iter().position(|it| it["state"] == "leader")?;
            let voters = members[leader]["voters"].as_array()?;
            let agrees = |it: &&Value| {
                voters.contains(&it["id"]) && it["voters"] == members[leader]["voters"]
            };
            (voters.len() == 3 && members.iter().filter(agrees).count() == 3).then_some(leader)
        })
    }

    /// The process of the member that a host runs.
    pub fn pid(&self, place: usize) -> u32 {
        child_of(self.hosts[place].pid())
    }
}

fn owned(options: &[&str]) -> Vec<String> {
    options.iter().map(|&it| it.to_owned()).collect()
}
