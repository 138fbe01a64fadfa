//! Sets of roots and chains of certificates, as PEM files hold them.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use zeroize::Zeroizing;

use crate::Error;

const MAX_PEM_BYTES: u64 = 1 << 20;

/// A certificate, then those that lead from it towards a root.
pub type Chain = Vec<CertificateDer<'static>>;

/// Whom a set of roots vouches for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Authority,
    Instances,
    Clients,
}

impl Purpose {
    pub const ALL: [Self; 3] = [Self::Authority, Self::Instances, Self::Clients];

    pub fn name(self) -> &'static str {
        match self {
            Self::Authority => "authority",
            Self::Instances => "instances",
            Self::Clients => "clients",
        }
    }

    /// The file, in a trust directory, that holds this set.
    pub fn roots_file(self) -> String {
        format!("{}.pem", self.name())
    }
}

/// One or more roots. There are several while one replaces another.
#[derive(Debug, Clone)]
pub struct Roots(pub(crate) Arc<RootCertStore>);

impl Roots {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::new(read_chain(path)?).map_err(Error::in_file(path))
    }

    pub fn of(purpose: Purpose, trust_dir: &Path) -> Result<Self, Error> {
        Self::read(&trust_dir.join(purpose.roots_file()))
    }

    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Self::new(chain_in(pem.as_bytes())?)
    }

    pub fn new(roots: Chain) -> Result<Self, Error> {
        let mut store = RootCertStore::empty();
        roots.into_iter().try_for_each(|root| store.add(root))?;
        Ok(Self(Arc::new(store)))
    }
}

/// Every certificate in a PEM file, of which there must be one at least.
pub fn read_chain(path: &Path) -> Result<Chain, Error> {
    chain_in(&read_pem(path)?).map_err(Error::in_file(path))
}

pub fn chain_in(pem: &[u8]) -> Result<Chain, Error> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Chain, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(Error::Invalid("holds no certificate in PEM form, or a damaged one".into())),
    }
}

pub fn first_in_pem(pem: &str) -> Option<CertificateDer<'static>> {
    CertificateDer::from_pem_slice(pem.as_bytes()).ok()
}

pub(crate) fn read_pem(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    let mut pem = Zeroizing::new(Vec::with_capacity(4096));
    File::open(path)
        .and_then(|file| file.take(MAX_PEM_BYTES + 1).read_to_end(&mut pem))
        .map_err(Error::in_file(path))?;
    if pem.len() as u64 > MAX_PEM_BYTES {
        return Err(Error::in_file(path)("is over the limit of 1 MiB"));
    }
    if pem.starts_with("\u{feff}".as_bytes()) {
        pem.drain(..3);
    }
    Ok(pem)
}
