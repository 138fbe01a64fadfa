//! A real authority, and a store and a place for backups in memory.

use std::{collections::BTreeMap, fmt, ops::ControlFlow, sync::Arc, time::Duration};

use standby_authority::{Authority, Config, Platform, Policy, deployment::Deployment};
use standby_authority_client::Line;
use standby_pki::{Key, files::read_text, issue};
use standby_proto::{
    Der, Digest,
    authority::{Refusal, Reply, Request},
    operator::{Account, Command, OperatorCommand, Outcome, OwnerCommand},
    orders::Record,
};
use standby_store::{Failure, Files, Listed};

use crate::{
    oracle::{Cause, Oracle},
    schedule::Actor,
};

pub(crate) const USERS: [&str; 3] = ["ana", "bob", "eve"];
pub(crate) const CODE: Digest = Digest([1; 32]);
const START: Duration = Duration::from_secs(1_800_000_000);

/// Each file's bytes, and when it was written.
#[derive(Clone, Default)]
pub(crate) struct Disk(pub(crate) BTreeMap<String, (Arc<Vec<u8>>, Duration)>);

pub(crate) struct World {
    pub(crate) now: Duration,
    pub(crate) store: Disk,
    pub(crate) backups: Disk,
    pub(crate) oracle: Oracle,
    pub(crate) succeeded: Vec<&'static str>,
    pub(crate) deployment: Deployment,
    authority: Authority,
    owner: Key,
    dir: tempfile::TempDir,
}

pub(crate) fn account(user: &str) -> Account {
    Account { app: "meter".parse().unwrap(), user: user.parse().unwrap() }
}

impl World {
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let deployment = Deployment::at(dir.path());
        deployment
            .create(
                &"example.test".parse().unwrap(),
                &account("any").app,
                Platform::Simulated,
                START,
            )
            .unwrap();
        let (authority, owner) = (
            Authority::open(Config::new(deployment.authority_dir())).unwrap(),
            deployment.owner_key().unwrap(),
        );
        let (store, backups, oracle, succeeded) = Default::default();
        let world = Self {
            now: START,
            store,
            backups,
            oracle,
            succeeded,
            deployment,
            authority,
            owner,
            dir,
        };
        world.upload_policy();
        world.own(Command::Owner(OwnerCommand::Start)).unwrap();
        world
    }

    pub(crate) fn lose_heads(&mut self) {
        let state_file = Some(self.dir.path().join(format!("{:?}.db", self.now)));
        self.authority =
            Authority::open(Config { state_file, ..Config::new(self.deployment.authority_dir()) })
                .unwrap();
        self.upload_policy();
        self.oracle.heads_were_lost();
    }

    pub(crate) fn chain_of(&self, user: &str) -> Vec<Der> {
        let (user, role) = (account(user).user, "customer".parse().unwrap());
        let request = issue::request(&Key::generate(), &user, &role).unwrap();
        let (ca, term) = (
            issue::Ca::new(&self.deployment.client_issuer().unwrap()).unwrap(),
            issue::Term { now: START, life: START / 100 },
        );
        let chain = ca.client(&standby_pki::Client::enrolled(user, role, START), &request, term);
        chain.unwrap().iter().map(|cert| cert.to_vec().into()).collect()
    }

    pub(crate) fn answer(&mut self, peer: &[u8], request: Request) -> Result<Reply, Refusal> {
        let reply = self.authority.answer(peer, request, self.now);
        if matches!(reply, Ok(Reply::Swapped { .. })) {
            self.judge(&Cause::Instance);
        }
        reply
    }

    pub(crate) fn records(&self) -> BTreeMap<Account, Record> {
        let listed = self.own(Command::Operator(OperatorCommand::Records { after: None }));
        let Ok(Outcome::Records(records)) = listed else { panic!("{listed:?}") };
        records.into_iter().collect()
    }

    pub(crate) fn delete(&mut self, paths: &[String]) {
        paths.iter().for_each(|path| _ = self.store.0.remove(path));
        self.oracle.check_store(&self.store);
    }

    fn judge(&mut self, cause: &Cause) {
        let records = self.records();
        self.oracle.heads_are(records, cause, &self.store);
    }

    fn own(&self, command: Command) -> Result<Outcome, Refusal> {
        self.authority.obey(self.owner.public(), command, self.now)
    }

    fn upload_policy(&self) {
        let text = read_text(&self.deployment.policy_file()).unwrap();
        let text =
            text.replace("enclaves = []", &format!("enclaves = [{{ mrenclave = \"{CODE}\" }}]"));
        self.own(Command::UploadPolicy(Policy::sign(&text, &self.owner).unwrap())).unwrap();
    }
}

/// An owner's command on the line, and what it may do.
pub(crate) struct Caller(pub(crate) Actor, pub(crate) Cause);

impl Line for Caller {
    fn call(&self, command: Command) -> Result<Outcome, standby_authority_client::Error> {
        let (sent, cause) = (serde_json::to_vec(&command).unwrap(), self.1.clone());
        let answer = self.0.call(move |world| {
            let outcome = world.own(serde_json::from_slice(&sent).unwrap());
            if matches!(outcome, Ok(Outcome::Changed { .. })) {
                world.judge(&cause);
            }
            outcome
        });
        let cause = standby_channel::Error::TimedOut;
        Ok(answer.map_err(|_| standby_authority_client::Error::Unreachable {
            addresses: "it".into(),
            cause,
        })??)
    }
}

/// The store or the backups, across the network.
pub(crate) struct Place {
    pub(crate) actor: Actor,
    pub(crate) is_store: bool,
}

impl Place {
    fn call<T>(
        &self,
        changes: bool,
        effect: impl Fn(&mut Disk, Duration) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let is_store = self.is_store;
        let answer = self.actor.call(move |World { store, backups, oracle, now, .. }| {
            let answer = effect(if is_store { store } else { backups }, *now);
            match (changes, is_store) {
                (true, true) => oracle.check_store(store),
                (true, false) => oracle.check_backups(backups),
                _ => {}
            }
            answer
        });
        answer.map_err(|_| Failure("no answer".into()))
    }
}

impl Files for Place {
    fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Failure> {
        let path = path.to_owned();
        self.call(false, move |disk, _| disk.get(&path, limit))?
    }

    fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        let (path, bytes) = (path.to_owned(), Arc::new(bytes));
        self.call(path.ends_with(".json"), move |disk, now| {
            _ = disk.0.insert(path.clone(), (bytes.clone(), now))
        })
    }

    fn list(
        &self,
        prefix: &str,
        each: &mut dyn FnMut(Listed) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let owned = prefix.to_owned();
        self.call(false, move |disk, _| disk.under(&owned))?.list(prefix, each)
    }

    /// In two halves, so that a kill can come between.
    fn delete(&self, paths: Vec<String>) -> Result<(), Failure> {
        let halves = paths.chunks(paths.len().div_ceil(2).max(1)).map(<[_]>::to_vec);
        Vec::from_iter(halves).into_iter().try_for_each(|paths| {
            self.call(true, move |disk, _| disk.0.retain(|path, _| !paths.contains(path)))
        })
    }
}

impl Disk {
    pub(crate) fn under(&self, prefix: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(path, _)| path.starts_with(prefix))
                .map(|(path, file)| (path.clone(), file.clone()))
                .collect(),
        )
    }
}

/// For reading only.
impl Files for Disk {
    fn get(&self, path: &str, _: u64) -> Result<Option<Vec<u8>>, Failure> {
        Ok(self.0.get(path).map(|(bytes, _)| bytes.to_vec()))
    }

    fn put(&self, path: &str, _: Vec<u8>) -> Result<(), Failure> {
        panic!("a reader wrote {path}")
    }

    fn list(
        &self,
        prefix: &str,
        each: &mut dyn FnMut(Listed) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let mut files = self.under(prefix).0.into_iter();
        _ = files.try_for_each(|(path, (bytes, written))| {
            each(Listed { path, size: bytes.len() as u64, written })
        });
        Ok(())
    }

    fn delete(&self, paths: Vec<String>) -> Result<(), Failure> {
        panic!("a reader deleted {paths:?}")
    }
}

impl fmt::Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("disk")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_store { "store" } else { "backups" })
    }
}
