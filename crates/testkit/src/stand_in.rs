//! What the authority takes for an instance, with no process, vault or store behind it.

use std::{fs, net::SocketAddr, sync::Arc, time::Duration};

use rustls::ServerConfig;
use standby_attest::{Enclave, Quoter};
use standby_authority_client::{Answer, Replicas};
use standby_client::Profile;
use standby_pki::{ClientVerifier, Key, Purpose, Roots, read_chain, tls};
use standby_proto::{
    Der, Digest, Secret,
    authority::{AuthorityProtocol, Call, Reason, Refusal, Reply, Request},
    sharing::Pass,
    storage::{BlobId, Contents, Head, RootRef},
};

use crate::{Cluster, Raw, Standby, wait::PATIENCE, wait_for};

const CODE: Digest = Digest([7; 32]);

pub struct StandIn {
    standby: Standby,
    app: &'static str,
    authority: Replicas<AuthorityProtocol>,
    key: Key,
    token: Secret,
    evidence: Vec<u8>,
}

impl StandIn {
    pub const APP: &str = "stand-in";

    /// Adds their application to the policy.
    pub fn allow(cluster: &Cluster, max_leases: usize) {
        cluster.edit_policy("[apps.meter]", &Self::entry(max_leases));
    }

    /// What takes the place of `[apps.meter]` for that.
    pub fn entry(max_leases: usize) -> String {
        let (app, secret) = (Self::APP, Secret::random().expose_hex());
        format!(
            "[apps.{app}]\nmax_leases = {max_leases}\nvault_secrets = {{ 1 = \"{}\" }}\n\
             accept.enclaves = [{{ mrenclave = \"{CODE}\" }}]\n\n[apps.meter]",
            secret.as_str()
        )
    }

    /// Has the policy take them for the smart meter's code too.
    pub fn allow_as_meters(cluster: &Cluster) {
        cluster.edit_policy(
            "\nenclaves = [",
            &format!("\nenclaves = [{{ mrenclave = \"{CODE}\" }}, "),
        );
    }

    /// One that is admitted to `app`, and bound to `user`.
    pub fn bound(cluster: &Cluster, app: &'static str, user: &str) -> Self {
        let mut stand_in =
            Self { app, ..Self::new(&cluster.standby, &[cluster.authority.address]) };
        assert!(stand_in.admit());
        stand_in.login(user);
        stand_in
    }

    pub fn pass(&mut self, service: &str) -> Result<Pass, Refusal> {
        let call = Call::Pass { service: service.parse().unwrap() };
        match self.ask(&Request::Leased { lease: self.token.digest(), call })? {
            Reply::Pass(pass) => Ok(pass),
            other => panic!("{other:?}"),
        }
    }

    /// Connects with its pass to the smart meter's account that `profile` is for.
    pub fn dial(&self, pass: &Pass, profile: &Profile) -> Raw {
        let config = tls::to_service(&self.key, pass, &"meter".parse().unwrap()).unwrap();
        Raw::connect_with(profile, Raw::tls_with(profile, config))
    }

    pub fn new(standby: &Standby, replicas: &[SocketAddr]) -> Self {
        let quoter = fs::read_to_string(standby.path("keys/simulator/quoter")).unwrap();
        let quoter = Quoter::simulated(&quoter, Enclave::measured(CODE)).unwrap();
        let roots = Roots::of(Purpose::Authority, &standby.path("keys/trust")).unwrap();
        let (key, replicas) = (Key::generate(), replicas.iter().map(ToString::to_string).collect());
        Self {
            standby: standby.clone(),
            app: Self::APP,
            authority: Replicas::new(replicas, &roots, &key, PATIENCE),
            token: Secret::random(),
            evidence: quoter.evidence(key.public()).unwrap(),
            key,
        }
    }

    /// False if every lease is in use.
    pub fn admit(&mut self) -> bool {
        match self.ask_to_be_admitted() {
            Ok(_) => true,
            Err(refusal) if refusal.message.contains("leases are in use") => false,
            Err(refusal) => panic!("{refusal}"),
        }
    }

    /// Is admitted, and gives what it needs to pass for an instance of `user`.
    pub fn serving(mut self, user: &str) -> Arc<ServerConfig> {
        let Ok(Reply::Admitted(admission)) = self.ask_to_be_admitted() else { panic!("refused") };
        let chain = admission.chain.into_iter().map(|cert| cert.into_vec().into()).collect();
        let roots = Roots::of(Purpose::Clients, &self.standby.path("keys/trust")).unwrap();
        let clients = ClientVerifier::new(&roots).unwrap();
        tls::instance(&self.key, chain, clients, user.parse().unwrap(), &[])
    }

    /// With the profile `users/USER/customer`.
    pub fn login(&mut self, user: &str) -> Head {
        match self.call(Call::Login { chain: self.chain_of(user) }) {
            Reply::LoggedIn { head, .. } => head,
            other => panic!("{other:?}"),
        }
    }

    /// Is admitted and logs in, unless either is refused.
    pub fn try_to_enter(&mut self, user: &str) -> Result<Reply, Refusal> {
        self.ask_to_be_admitted()?;
        let call = Call::Login { chain: self.chain_of(user) };
        self.ask(&Request::Leased { lease: self.token.digest(), call })
    }

    /// Commits a made-up root on top of `expected`, and returns the new head.
    pub fn swap(&mut self, expected: Head) -> Head {
        let new = Self::successor(expected);
        let reply = self.call(Call::Commit { expected, new, bytes: 4096 });
        assert!(matches!(reply, Reply::Swapped { .. }), "{reply:?}");
        new
    }

    /// A head with a made-up root, which differs each time.
    pub fn successor(Head { epoch, version, .. }: Head) -> Head {
        let (version, writer) = (version + 1, standby_proto::random_bytes());
        let blob = BlobId { epoch, version, writer, part: 0 };
        let root = RootRef { blob, offset: 0, len: 4096, hash: Digest::of(&writer) };
        Head { epoch, version, contents: Contents::Database(root) }
    }

    /// Asks each replica once at most. `None` if none answered.
    pub fn attempt(&mut self, call: Call) -> Option<Answer<Result<Reply, Refusal>>> {
        self.authority
            .call(&Request::Leased { lease: self.token.digest(), call }, Duration::ZERO)
            .ok()
    }

    fn chain_of(&self, user: &str) -> Vec<Der> {
        let chain = read_chain(&self.standby.path(format!("users/{user}/customer/cert.pem")));
        chain.unwrap().iter().map(|cert| cert.to_vec().into()).collect()
    }

    pub fn release(mut self) {
        self.ask(&Request::Release(self.token.clone())).unwrap();
    }

    fn ask_to_be_admitted(&mut self) -> Result<Reply, Refusal> {
        let (lease, app) = (self.token.digest(), self.app.parse().unwrap());
        self.ask(&Request::Join { lease, app, evidence: self.evidence.clone().into() })
    }

    fn call(&mut self, call: Call) -> Reply {
        self.ask(&Request::Leased { lease: self.token.digest(), call }).unwrap()
    }

    /// Sends `request` unchanged until its outcome is known.
    fn ask(&mut self, request: &Request) -> Result<Reply, Refusal> {
        wait_for("the authority's answer", || {
            let reply = self.authority.call(request, Duration::ZERO).ok()?.reply;
            Some(reply).filter(|it| !it.as_ref().is_err_and(|it| it.reason == Reason::Failed))
        })
    }
}
