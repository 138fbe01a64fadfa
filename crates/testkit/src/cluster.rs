//! A simulated deployment, set up as a real one is, with each server in a process of its own.

use std::{fs, net::SocketAddr};

use standby_client::{Client, Profile};

use crate::{Etcd, Outcome, Server, Standby, copy_tree, files_under, own_address};

pub struct Cluster {
    // Dropped in this order, so that wrappers can still release their leases.
    pub router: Server,
    pub wrappers: Vec<Server>,
    pub authority: Server,
    pub standby: Standby,
}

impl Cluster {
    pub const DOMAIN: &str = "standby.test";

    /// Starts one wrapper for each list of options. The keys are in `keys/`, and the blobs in
    /// `store/` unless the options name another store.
    pub fn start(standby: Standby, wrappers: &[&[&str]]) -> Self {
        Self::start_as("meter", standby, wrappers)
    }

    /// The same, for another application.
    pub fn start_as(app: &str, standby: Standby, wrappers: &[&[&str]]) -> Self {
        Self::start_with(&["--app", app], standby, wrappers)
    }

    /// The same, with these options of `standby init`.
    pub fn start_with(init: &[&str], standby: Standby, wrappers: &[&[&str]]) -> Self {
        standby
            .run(&[&["init", "keys", "--simulated", "--domain", Self::DOMAIN], init].concat())
            .ok();
        let authority = Server::start(&standby, &["authority", "--dir=keys/authority"]);
        let entry = measure(&standby, wrappers.first().unwrap_or(&&[][..]));
        edit_policy(
            &standby,
            &authority.address.to_string(),
            "enclaves = []",
            &format!("enclaves = [{entry}]"),
        );
        owner(&standby, &authority.address.to_string(), "store start").ok();

        let router = own_address();
        let start = |options: &&[&str]| {
            start_wrapper(&standby, (&authority.address.to_string(), router), options)
        };
        let wrappers: Vec<_> = wrappers.iter().map(start).collect();
        let addresses: Vec<_> = wrappers.iter().map(|wrapper| wrapper.address).collect();
        Self { router: start_router(&standby, &addresses, router), wrappers, authority, standby }
    }

    /// The policy's entry for a wrapper with these options, and the roots as they are now.
    pub fn measure(&self, options: &[&str]) -> String {
        measure(&self.standby, options)
    }

    /// One more wrapper, which no router knows of.
    pub fn start_wrapper(&self, options: &[&str]) -> Server {
        start_wrapper(
            &self.standby,
            (&self.authority.address.to_string(), self.router.address),
            options,
        )
    }

    /// One more router, over these wrappers.
    pub fn start_router(&self, wrappers: &[SocketAddr]) -> Server {
        start_router(&self.standby, wrappers, own_address())
    }

    /// Moves the authority's state to `etcd`, and restarts it over that.
    pub fn move_to(&mut self, etcd: &Etcd) {
        self.authority.arguments.extend(etcd.options());
        let arguments = self.authority.arguments.iter().map(String::as_str);
        self.standby.run(&arguments.chain(["--move-to-etcd"]).collect::<Vec<_>>()).ok();
        self.authority.restart();
        self.authority.wait_until_ready();
    }

    /// One more authority over the same state, which no wrapper knows of.
    pub fn start_replica(&self) -> Server {
        let is_shared = |it: &&str| !it.starts_with("--listen=") && !it.starts_with("--admin=");
        let arguments = self.authority.arguments.iter().map(String::as_str).filter(is_shared);
        let mut replica = Server::start(&self.standby, &arguments.collect::<Vec<_>>());
        replica.wait_until_ready();
        replica
    }

    /// Runs a command of the owner or an operator, split at its spaces.
    pub fn owner(&self, line: &str) -> Outcome {
        owner(&self.standby, &self.authority.address.to_string(), line)
    }

    /// Replaces text in the policy, raises its serial and uploads it.
    pub fn edit_policy(&self, old: &str, new: &str) {
        edit_policy(&self.standby, &self.authority.address.to_string(), old, new);
    }

    /// Enrols users as a real service would. Their profiles are `users/USER/ROLE`.
    pub fn add_users(&self, users: &[&str]) {
        self.enrol(users, &[]);
    }

    /// With these options of `standby service add`. Its profile is `users/NAME/utility`.
    pub fn add_service(&self, name: &str, options: &str) {
        self.owner(&format!("service add {name} {options}")).ok();
        self.enrol(&[name], &["--role=utility"]);
    }

    fn enrol(&self, users: &[&str], options: &[&str]) {
        enrol(
            &self.standby,
            (&self.authority.address.to_string(), self.router.address),
            users,
            options,
        );
    }

    pub fn profile(&self, user: &str, role: &str) -> Profile {
        Profile::load(&self.standby.path(format!("users/{user}/{role}"))).unwrap()
    }

    pub fn client(&self, user: &str, role: &str) -> Client {
        Client::new(self.profile(user, role)).unwrap()
    }
}

pub(crate) fn measure(standby: &Standby, options: &[&str]) -> String {
    let is_measured = |option: &&str| {
        ["--app-command=", "--program=", "--launcher=native"]
            .iter()
            .any(|it| option.starts_with(it))
    };
    let program = options.iter().copied().filter(is_measured);
    let command: Vec<_> =
        ["enclave", "measure", "--trust=keys/trust"].into_iter().chain(program).collect();
    standby.run(&command).ok().trim().to_owned()
}

pub(crate) fn owner(standby: &Standby, authority: &str, line: &str) -> Outcome {
    standby.line(&format!("{line} --dir=keys --authority={authority}"))
}

fn edit_policy(standby: &Standby, authority: &str, old: &str, new: &str) {
    rewrite_policy(standby, old, new);
    owner(standby, authority, "policy upload").ok();
}

/// Raises its serial too.
pub(crate) fn rewrite_policy(standby: &Standby, old: &str, new: &str) {
    let path = standby.path("keys/policy.toml");
    let policy = fs::read_to_string(&path).unwrap();
    assert!(policy.contains(old), "the policy lacks {old}");
    let serial = policy.split_once("serial = ").unwrap().1.split(' ').next().unwrap();
    let raised = format!("serial = {}", serial.parse::<u64>().unwrap() + 1);
    fs::write(path, policy.replace(&format!("serial = {serial}"), &raised).replace(old, new))
        .unwrap();
}

pub(crate) fn start_wrapper(
    standby: &Standby,
    (authority, router): (&str, SocketAddr),
    options: &[&str],
) -> Server {
    let authority = format!("--authority={authority}");
    let mut arguments =
        vec!["wrapper", &authority, "--trust=keys/trust", "--simulate=keys/simulator/quoter"];
    if !options.iter().any(|option| option.starts_with("--store")) {
        arguments.push("--store=store");
    }
    // A variable and not a flag, which the first release would refuse.
    let standby = standby.clone().with_env("STANDBY_ROUTER", &router.to_string());
    Server::start(&standby, &[&arguments, options].concat())
}

pub(crate) fn start_router(
    standby: &Standby,
    wrappers: &[SocketAddr],
    address: SocketAddr,
) -> Server {
    let wrappers: Vec<_> = wrappers.iter().map(ToString::to_string).collect();
    let mut router = Server::start_at(
        standby,
        &["router", "--domain", Cluster::DOMAIN, "--wrapper", &wrappers.join(",")],
        address,
    );
    router.wait_until_ready();
    router
}

pub(crate) fn enrol(
    standby: &Standby,
    (authority, router): (&str, SocketAddr),
    users: &[&str],
    options: &[&str],
) {
    let address = router.to_string();
    let request =
        ["user", "request", "--out=new", "--domain", Cluster::DOMAIN, "--address", &address];
    standby.run(&[&request, options, users].concat()).ok();
    owner(standby, authority, "user enrol new --out=issued").ok();
    for file in files_under(&standby.path("issued")) {
        let name = file.strip_prefix(standby.path("issued")).unwrap();
        fs::rename(&file, standby.path("new").join(name)).unwrap();
    }
    for user in users {
        copy_tree(&standby.path("new").join(user), &standby.path("users").join(user));
    }
    fs::remove_dir_all(standby.path("new")).unwrap();
}
