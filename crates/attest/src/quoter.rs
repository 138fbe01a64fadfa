//! Where an instance gets its evidence.

use std::{io, path::Path};

use standby_proto::instance::Simulation;

use crate::{Enclave, evidence, gramine, simulated_quote::SimulatedQuoter};

pub struct Quoter(Source);

enum Source {
    Sgx,
    Simulated(Box<SimulatedQuoter>, Enclave),
}

#[derive(Debug, thiserror::Error)]
pub enum QuoteError {
    #[error("there is no SGX quoting here, and the wrapper is not in simulation mode")]
    NoPlatform,
    #[error("the simulated platform's key is damaged")]
    BadSimulation,
    #[error("cannot get a quote (is the AESM service reachable?): {0}")]
    Sgx(#[from] io::Error),
}

impl Quoter {
    /// The processor, wherever there is one to ask; only otherwise, the `simulation` offered.
    pub fn detect(simulation: Option<&Simulation>) -> Result<Self, QuoteError> {
        if gramine::has_dcap(Path::new(gramine::DEVICE)) {
            return Ok(Self(Source::Sgx));
        }
        let simulation = simulation.ok_or(QuoteError::NoPlatform)?;
        Self::simulated(&simulation.quoter, Enclave::measured(simulation.mrenclave))
    }

    /// Vouches for whatever `enclave` says, with a simulated platform's `quoter`.
    pub fn simulated(quoter: &str, enclave: Enclave) -> Result<Self, QuoteError> {
        let quoter = SimulatedQuoter::parse(quoter).ok_or(QuoteError::BadSimulation)?;
        Ok(Self(Source::Simulated(Box::new(quoter), enclave)))
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self.0, Source::Simulated(..))
    }

    /// Evidence that this enclave holds `public_key`, a DER SubjectPublicKeyInfo.
    pub fn evidence(&self, public_key: &[u8]) -> Result<Vec<u8>, QuoteError> {
        let claims = evidence::claims(public_key);
        let report_data = evidence::report_data(&claims);
        let quote = match &self.0 {
            Source::Sgx => gramine::quote(Path::new(gramine::DEVICE), &report_data)?,
            Source::Simulated(quoter, enclave) => quoter.quote(enclave, &report_data),
        };
        Ok(evidence::join(quote, claims))
    }
}
