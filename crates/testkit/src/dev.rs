//! `standby dev`, in the `.standby` of a temporary directory.

use std::path::PathBuf;

use serde_json::Value;
use standby_client::{Client, Profile};

use crate::{Server, Standby};

pub struct Dev {
    pub server: Server,
    pub standby: Standby,
}

impl Dev {
    /// Starts it with these options, and waits until a login can be served.
    pub fn start(standby: Standby, options: &[&str]) -> Self {
        let mut server = Server::start(&standby, &[&["dev"], options].concat());
        server.wait_until_ready();
        Self { server, standby }
    }

    /// Kills it if it runs, and starts it again.
    pub fn restart(&mut self) {
        self.server.restart();
        self.server.wait_until_ready();
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.standby.path(".standby").join(relative)
    }

    pub fn add_users(&self, users: &[&str]) {
        self.standby.run(&[&["user", "add"], users].concat()).ok();
    }

    pub fn profile(&self, user: &str, role: &str) -> Profile {
        Profile::load(&self.path(&format!("users/{user}/{role}"))).unwrap()
    }

    pub fn client(&self, user: &str, role: &str) -> Client {
        Client::new(self.profile(user, role)).unwrap()
    }

    pub fn instances(&self) -> Vec<Value> {
        self.server.page("/v1/status")["instances"].as_array().unwrap().clone()
    }

    /// The processes of the instances whose `field` in the status has this `value`.
    pub fn pids(&self, field: &str, value: &str) -> Vec<u32> {
        let instances = self.instances().into_iter().filter(|instance| instance[field] == value);
        instances.map(|instance| instance["pid"].as_u64().unwrap() as u32).collect()
    }
}
