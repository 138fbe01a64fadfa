//! Intel's collateral, which the host fetches, so that the enclave needs no HTTP.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use standby_attest::{Collateral, PlatformId};
use standby_authority::Collaterals;
use standby_channel::blocking::{Caller, dial};
use standby_proto::Secret;

use crate::protocol::CollateralProtocol;

/// The host asks a caching service for four documents.
const TIMEOUT: Duration = Duration::from_secs(25);

pub(crate) struct FromHost(SocketAddr, Secret);

impl FromHost {
    pub(crate) fn at(host: SocketAddr, token: Secret) -> Self {
        Self(host, token)
    }

    pub(crate) fn json(&self, platform: &PlatformId) -> Result<String, String> {
        let ask = || {
            Caller::<CollateralProtocol, _>::connect(dial(self.0, TIMEOUT)?, Some(&self.1))?
                .call(&(platform.fmspc.clone(), platform.ca.to_owned()))
        };
        ask().map_err(|error| format!("cannot ask the member's host for collateral: {error}"))?
    }
}

impl Collaterals for FromHost {
    fn get(&self, platform: &PlatformId, _now: Duration) -> Result<Arc<Collateral>, String> {
        Collateral::from_json(&self.json(platform)?).map(Arc::new).map_err(|it| it.to_string())
    }
}
