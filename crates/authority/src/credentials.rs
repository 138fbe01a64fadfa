//! The keys and roots that the authority keeps online.

use std::{fs, path::Path, sync::Arc};

use standby_attest::{Collateral, Manufacturer};
use standby_pki::{
    ClientVerifier, Error, Purpose, Roots,
    files::read_text,
    issue::{Ca, Identity, expiry},
    read_chain,
};
use standby_proto::{Digest, Secret};

use crate::{EtcdConfig, monitor::Expiry};

pub(crate) const OWNER_KEY: &str = "owner.der";
pub(crate) const SIMULATED_ROOT: &str = "simulated-root.der";
pub(crate) const SIMULATED_COLLATERAL: &str = "simulated-collateral.json";
pub(crate) const STATE_FILE: &str = "state.db";
pub(crate) const STATE_KEY: &str = "state.key";

pub(crate) fn online_file(purpose: Purpose) -> String {
    format!("online-{}.pem", purpose.name())
}

pub(crate) struct Credentials {
    pub(crate) tls: Arc<rustls::ServerConfig>,
    pub(crate) instances: Ca,
    pub(crate) clients: Ca,
    pub(crate) client_verifier: ClientVerifier,
    /// What a profile's `ca.pem` holds.
    pub(crate) instance_roots: String,
    /// The owner's SubjectPublicKeyInfo.
    pub(crate) owner: Vec<u8>,
    /// Made from the key of the state, which outlasts lost state, new roots and a new owner's key.
    pub(crate) deployment: Option<Digest>,
    pub(crate) simulator: Option<(Manufacturer, Arc<Collateral>)>,
}

impl Credentials {
    pub(crate) fn read(dir: &Path) -> Result<Self, Error> {
        let online = |purpose| Identity::read(&dir.join(online_file(purpose)));
        let bytes = |name| fs::read(dir.join(name)).map_err(Error::in_file(&dir.join(name)));
        if dir.join(OWNER_KEY).try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::in_file(dir)(
                "is not the `authority` directory that `standby init` makes",
            ));
        }
        let identity = online(Purpose::Authority)?;
        let mut simulator = None;
        if dir.join(SIMULATED_ROOT).exists() {
            let path = dir.join(SIMULATED_COLLATERAL);
            let collateral =
                Collateral::from_json(&read_text(&path)?).map_err(Error::in_file(&path))?;
            simulator =
                Some((Manufacturer::Simulated(bytes(SIMULATED_ROOT)?), Arc::new(collateral)));
        }
        Ok(Self {
            tls: standby_pki::tls::authority(&identity.key, identity.chain)?,
            instances: Ca::new(&online(Purpose::Instances)?)?,
            clients: Ca::new(&online(Purpose::Clients)?)?,
            client_verifier: ClientVerifier::new(&Roots::of(Purpose::Clients, dir)?)?,
            instance_roots: read_text(&dir.join(Purpose::Instances.roots_file()))?.to_string(),
            owner: bytes(OWNER_KEY)?,
            deployment: state_key(dir)
                .ok()
                .map(|key| Digest::of(&[b"standby deployment 1", &key.expose()[..]].concat())),
            simulator,
        })
    }
}

/// What encrypts the state in etcd.
pub(crate) fn state_key(dir: &Path) -> Result<Secret, Error> {
    let path = dir.join(STATE_KEY);
    if !path.exists() {
        return Err(Error::in_file(&path)("is missing: `standby roots issue` provides it"));
    }
    read_text(&path)?.trim().parse().map_err(Error::in_file(&path))
}

pub(crate) fn expiries(dir: &Path, etcd: Option<&EtcdConfig>) -> Result<Vec<Expiry>, Error> {
    let mut files = Vec::new();
    for purpose in Purpose::ALL {
        files.push(("root", purpose.name(), dir.join(purpose.roots_file())));
        files.push(("online", purpose.name(), dir.join(online_file(purpose))));
    }
    if let Some(EtcdConfig { ca, cert, .. }) = etcd {
        files.extend([("root", "etcd", ca.clone()), ("online", "etcd", cert.clone())]);
    }
    let read = |(kind, purpose, path): (_, _, std::path::PathBuf)| {
        let ends = read_chain(&path)?.iter().map(expiry).collect::<Result<Vec<_>, _>>();
        let at = ends.map_err(Error::in_file(&path))?.into_iter().min().unwrap_or_default();
        Ok(Expiry { kind, purpose, at })
    };
    files.into_iter().map(read).collect()
}
