//! The rules against a real state file, in virtual time.

mod admission;
mod clients;
mod clock;
mod heads;
mod keyless;
mod orders;
mod policy;
mod replicas;
mod sharing;

use std::cell::Cell;

use standby_attest::{Enclave, Quoter};
use standby_pki::{Key, files::read_text, issue};
use standby_proto::{
    Der, Digest, Secret,
    authority::Reason,
    operator::{Enrolment, OperatorCommand, OwnerCommand},
    storage::Head,
};

use super::*;
use crate::{
    Authority, Config, Platform, Policy, credentials::files as credentials, deployment::Deployment,
};

const CODE: Digest = Digest([1; 32]);
const START: Duration = Duration::from_secs(1_800_000_000);
const DAY: u64 = 24 * 3600;

struct World {
    _dir: tempfile::TempDir,
    deployment: Deployment,
    authority: Authority,
    now: Cell<Duration>,
    steady: Cell<Instant>,
    serial: Cell<u64>,
}

struct Instance {
    key: Key,
    token: Secret,
    evidence: Der,
}

impl World {
    /// With a policy that accepts [`CODE`], and a first epoch.
    fn new() -> Self {
        let world = Self::fresh();
        world.upload(&[]).unwrap();
        world.own(OwnerCommand::BeginEpoch { epoch: 1, replaces: None }).unwrap();
        world
    }

    fn fresh() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let deployment = Deployment::at(dir.path());
        let (domain, app) = ("example.test".parse().unwrap(), "meter".parse().unwrap());
        deployment.create(&domain, &app, Platform::Simulated, START).unwrap();
        let authority = open(&deployment);
        Self {
            _dir: dir,
            deployment,
            authority,
            now: Cell::new(START),
            steady: Cell::new(Instant::now()),
            serial: Cell::new(0),
        }
    }

    fn wait(&self, seconds: u64) {
        self.now.set(self.now.get() + Duration::from_secs(seconds));
        self.steady.set(self.steady.get() + Duration::from_secs(seconds));
    }

    fn sweep(&self) {
        self.authority.at(self.now.get()).sweep(self.steady.get()).unwrap();
    }

    /// The next policy: the first one, accepting [`CODE`], with `edits` made to its text.
    fn policy(&self, edits: &[(&str, &str)]) -> String {
        self.serial.set(self.serial.get() + 1);
        let text = read_text(&self.deployment.policy_file())
            .unwrap()
            .replace("serial = 1", &format!("serial = {}", self.serial.get()))
            .replace("enclaves = []", &format!("enclaves = [{{ mrenclave = \"{CODE}\" }}]"));
        edits.iter().fold(text, |text, (old, new)| {
            assert!(text.contains(old), "{old}");
            text.replace(old, new)
        })
    }

    fn upload(&self, edits: &[(&str, &str)]) -> Result<Outcome, Refusal> {
        let signed =
            Policy::sign(&self.policy(edits), &self.deployment.owner_key().unwrap()).unwrap();
        self.command(&Key::generate(), Command::UploadPolicy(signed))
    }

    fn command(&self, key: &Key, command: Command) -> Result<Outcome, Refusal> {
        self.authority.obey(key.public(), command, self.now.get())
    }

    fn own(&self, command: OwnerCommand) -> Result<Outcome, Refusal> {
        self.command(&self.deployment.owner_key().unwrap(), Command::Owner(command))
    }

    fn operate(&self, command: OperatorCommand) -> Result<Outcome, Refusal> {
        self.command(&self.deployment.operator_key().unwrap(), Command::Operator(command))
    }

    fn launch(&self, mrenclave: Digest) -> Instance {
        let quoter = read_text(&self.deployment.quoter_file()).unwrap();
        let key = Key::generate();
        let quoter = Quoter::simulated(&quoter, Enclave::measured(mrenclave)).unwrap();
        Instance {
            evidence: quoter.evidence(key.public()).unwrap().into(),
            key,
            token: Secret::random(),
        }
    }

    fn admit(&self, instance: &Instance) -> Result<Reply, Refusal> {
        self.authority.answer(instance.key.public(), instance.admit(), self.now.get())
    }

    fn admitted(&self) -> Instance {
        let instance = self.launch(CODE);
        self.admit(&instance).unwrap();
        instance
    }

    fn call(&self, instance: &Instance, call: Call) -> Result<Reply, Refusal> {
        let request = Request::Leased { lease: instance.token.digest(), call };
        self.authority.answer(instance.key.public(), request, self.now.get())
    }

    fn enrol(&self, user: &str, role: &str) -> Vec<Der> {
        let (user, role) = (user.parse().unwrap(), role.parse().unwrap());
        let request = issue::request(&Key::generate(), &user, &role).unwrap();
        let outcome = self.operate(OperatorCommand::Enrol(vec![Enrolment { user, role, request }]));
        let Outcome::Enrolled { certs, .. } = outcome.unwrap() else { panic!() };
        self.wait(1);
        parse_chain(certs[0].as_ref().unwrap())
    }

    fn login(&self, instance: &Instance, chain: &[Der]) -> Result<Head, Refusal> {
        let Reply::LoggedIn { head, .. } =
            self.call(instance, Call::Login { chain: chain.to_vec() })?
        else {
            panic!()
        };
        Ok(head)
    }

    fn logged_in(&self, user: &str) -> (Instance, Head) {
        let instance = self.admitted();
        let head = self.login(&instance, &self.enrol(user, "customer")).unwrap();
        (instance, head)
    }
}

impl Instance {
    fn admit(&self) -> Request {
        let (lease, evidence) = (self.token.digest(), self.evidence.clone());
        Request::Admit { lease, app: "meter".parse().unwrap(), evidence }
    }
}

fn open(deployment: &Deployment) -> Authority {
    Authority::open(Config::new(deployment.authority_dir())).unwrap()
}

fn parse_chain(pem: &str) -> Vec<Der> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .map(|cert| cert.unwrap().to_vec().into())
        .collect()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Refusal>, reason: Reason, words: &str) {
    let refusal = result.unwrap_err();
    assert!(refusal.reason == reason && refusal.message.contains(words), "{refusal:?}");
}
