//! The keys and roots that the authority keeps online.

#[cfg(feature = "standalone")]
pub(crate) mod files;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use standby_attest::{Collateral, Manufacturer};
use standby_pki::{
    ClientVerifier, Error, Purpose, Roots, chain_in,
    issue::{Ca, Identity},
};
use standby_proto::{Digest, Secret};

use crate::monitor::Expiry;

/// All that the owner gives an authority, as files or to a group's first member.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kit {
    /// A key and its certificate for each of [`Purpose::ALL`], in PEM form.
    pub(crate) online: [String; 3],
    pub(crate) roots: [String; 3],
    /// The owner's SubjectPublicKeyInfo.
    pub owner: Vec<u8>,
    /// What encrypts the state wherever a host may see it. The first release's may have none.
    pub state_key: Option<Secret>,
    /// The simulated platform's root, and its collateral.
    pub(crate) simulator: Option<(Vec<u8>, String)>,
}

pub(crate) struct Credentials {
    pub(crate) tls: Arc<rustls::ServerConfig>,
    pub(crate) instances: Ca,
    pub(crate) clients: Ca,
    pub(crate) client_verifier: ClientVerifier,
    /// What a profile's `ca.pem` holds.
    pub(crate) instance_roots: String,
    pub(crate) owner: Vec<u8>,
    /// Made from the key of the state, which outlasts lost state, new roots and a new owner's key.
    pub(crate) deployment: Option<Digest>,
    pub(crate) simulator: Option<(Manufacturer, Arc<Collateral>)>,
}

impl Kit {
    pub fn identity(&self, purpose: Purpose) -> Result<Identity, Error> {
        Identity::from_pem(&self.online[purpose as usize])
    }

    pub fn expiries(&self) -> Result<Vec<Expiry>, Error> {
        let of = |kind, pems: &[String; 3]| {
            Purpose::ALL
                .map(|it| Expiry::of(kind, it.name(), &chain_in(pems[it as usize].as_bytes())?))
        };
        of("root", &self.roots).into_iter().chain(of("online", &self.online)).collect()
    }
}

pub(crate) fn verifier(
    (root, collateral): &(Vec<u8>, String),
) -> Result<(Manufacturer, Arc<Collateral>), Error> {
    let collateral =
        Collateral::from_json(collateral).map_err(|error| Error::Invalid(error.to_string()))?;
    Ok((Manufacturer::Simulated(root.clone()), Arc::new(collateral)))
}

impl Credentials {
    pub(crate) fn new(kit: &Kit) -> Result<Self, Error> {
        let identity = kit.identity(Purpose::Authority)?;
        Ok(Self {
            tls: standby_pki::tls::authority(&identity.key, identity.chain)?,
            instances: Ca::new(&kit.identity(Purpose::Instances)?)?,
            clients: Ca::new(&kit.identity(Purpose::Clients)?)?,
            client_verifier: ClientVerifier::new(&Roots::from_pem(
                &kit.roots[Purpose::Clients as usize],
            )?)?,
            instance_roots: kit.roots[Purpose::Instances as usize].clone(),
            owner: kit.owner.clone(),
            deployment: kit.state_key.as_ref().map(deployment_id),
            simulator: kit.simulator.as_ref().map(verifier).transpose()?,
        })
    }
}

/// What a store is marked with.
pub(crate) fn deployment_id(state_key: &Secret) -> Digest {
    Digest::of(&[b"standby deployment 1", &state_key.expose()[..]].concat())
}
