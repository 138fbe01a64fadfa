//! What the authority takes for an instance, with no process, vault or store behind it.

use std::{fs, net::SocketAddr, sync::Arc, time::Duration};

use rustls::ServerConfig;
use standby_attest::{Enclave, Quoter};
use standby_authority_client::Replicas;
use standby_client::Profile;
use standby_pki::{ClientVerifier, Key, Purpose, Roots, read_chain, tls};
use standby_proto::{
    Digest, Secret,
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
        let (app, secret) = (Self::APP, Secret::random().expose_hex());
        let entry = format!(
            "[apps.{app}]\nmax_leases = {max_leases}\nvault_secrets = {{ 1 = \"{}\" }}\n\
             accept.enclaves = [{{ mrenclave = \"{CODE}\" }}]\n\n[apps.meter]",
            secret.as_str()
        );
        cluster.edit_policy("[apps.meter]", &entry);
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
        let chain = read_chain(&self.standby.path(format!("users/{user}/customer/cert.pem")));
        let chain = chain.unwrap().iter().map(|cert| cert.to_vec().into()).collect();
        match self.call(Call::Login { chain }) {
            Reply::LoggedIn { head, .. } => head,
            other => panic!("{other:?}"),
        }
    }

    /// Commits a made-up root on top of `expected`, and returns the new head.
    pub fn swap(&mut self, expected: Head) -> Head {
        let (Head { epoch, .. }, version) = (expected, expected.version + 1);
        let blob = BlobId { epoch, version, writer: standby_proto::random_bytes(), part: 0 };
        let contents = Contents::Database(RootRef { blob, offset: 0, len: 4096, hash: CODE });
        let new = Head { epoch, version, contents };
        let reply = self.call(Call::Commit { expected, new, bytes: 4096 });
        assert!(matches!(reply, Reply::Swapped { .. }), "{reply:?}");
        new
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
