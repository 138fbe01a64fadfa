//! How up to date a platform is.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A platform's patch level, as Intel's collateral names it.
// Policies and profiles hold the names, and control messages the positions: only add to the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TcbStatus {
    UpToDate,
    OutOfDateConfigurationNeeded,
    OutOfDate,
    ConfigurationAndSWHardeningNeeded,
    ConfigurationNeeded,
    SWHardeningNeeded,
    Revoked,
    TDRelaunchAdvised,
    TDRelaunchAdvisedConfigurationNeeded,
}

impl fmt::Display for TcbStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use serde::de::{IntoDeserializer, value::Error};

    use super::*;

    #[test]
    fn each_status_of_the_verifier_has_the_same_name_and_position_here() {
        for position in 0..16_u32 {
            let from = || IntoDeserializer::<Error>::into_deserializer(position);
            let theirs = dcap_qvl::TcbStatus::deserialize(from()).map(|it| it.to_string());
            let ours = TcbStatus::deserialize(from()).map(|it| it.to_string());
            assert_eq!(ours.ok(), theirs.ok());
        }
    }
}
