//! Which genuine enclaves the owner accepts.

use serde::{Deserialize, Serialize};
use standby_proto::Digest;

use crate::{Enclave, Genuine, Refusal, TcbStatus};

/// The `accept` table of an application in a policy.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// Several during an upgrade. With none, nothing is accepted.
    #[serde(default)]
    pub enclaves: Vec<AcceptedEnclave>,
    /// Accepted beside `UpToDate`.
    #[serde(default)]
    pub statuses: Vec<TcbStatus>,
    #[serde(default)]
    pub advisories: Vec<String>,
    #[serde(default)]
    pub debug: bool,
}

/// Every field that is given must match. An entry with neither hash would match any enclave in
/// the world, so it cannot be read or made.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Entry")]
pub struct AcceptedEnclave(Entry);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    mrenclave: Option<Digest>,
    mrsigner: Option<Digest>,
    product: Option<u16>,
    #[serde(default)]
    min_svn: u16,
}

impl Rules {
    pub fn check(&self, genuine: &Genuine) -> Result<(), Refusal> {
        if genuine.enclave.debug && !self.debug {
            return Err(Refusal::Debug);
        }
        self.check_enclave(&genuine.enclave)?;
        let status = genuine.tcb_status;
        if status != TcbStatus::UpToDate && !self.statuses.contains(&status) {
            return Err(Refusal::Status(status));
        }
        let accepted = |id: &String| self.advisories.iter().any(|own| own.eq_ignore_ascii_case(id));
        let others: Vec<_> =
            genuine.advisories.iter().filter(|id| !accepted(id)).cloned().collect();
        if others.is_empty() { Ok(()) } else { Err(Refusal::Advisories(others)) }
    }

    /// Narrows the entries field by field, so that the refusal is that of the nearest one.
    fn check_enclave(&self, enclave: &Enclave) -> Result<(), Refusal> {
        let mut entries: Vec<&Entry> = self.enclaves.iter().map(|accepted| &accepted.0).collect();
        let mut narrow = |fits: &dyn Fn(&Entry) -> bool, refusal| {
            entries.retain(|entry| fits(entry));
            if entries.is_empty() { Err(refusal) } else { Ok(()) }
        };
        let Enclave { mrenclave, mrsigner, product, svn, .. } = *enclave;
        narrow(
            &|own| own.mrenclave.is_none_or(|own| own == mrenclave),
            Refusal::Measurement(mrenclave),
        )?;
        narrow(&|own| own.mrsigner.is_none_or(|own| own == mrsigner), Refusal::Signer(mrsigner))?;
        narrow(&|own| own.product.is_none_or(|own| own == product), Refusal::Product(product))?;
        narrow(&|own| own.min_svn <= svn, Refusal::SecurityVersion(svn))
    }
}

impl AcceptedEnclave {
    /// Accepts exactly the code with this measurement.
    pub fn measured(mrenclave: Digest) -> Self {
        Self(Entry { mrenclave: Some(mrenclave), mrsigner: None, product: None, min_svn: 0 })
    }
}

impl TryFrom<Entry> for AcceptedEnclave {
    type Error = &'static str;

    fn try_from(entry: Entry) -> Result<Self, Self::Error> {
        if entry.mrenclave.is_none() && entry.mrsigner.is_none() {
            return Err("an entry in `enclaves` needs `mrenclave`, `mrsigner` or both");
        }
        Ok(Self(entry))
    }
}
