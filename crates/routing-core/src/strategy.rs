use std::{fmt, str::FromStr};

/// Which instances a pool keeps beside those that are in use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Spares that belong to nobody, as many as recent arrivals call for.
    #[default]
    Standby,
    /// None: every login waits for a start.
    OnDemand,
    /// One for each resident, logged in or not.
    Trivial,
}

#[derive(Debug, thiserror::Error)]
#[error("expected standby, on-demand or trivial")]
pub struct UnknownStrategy;

impl FromStr for Strategy {
    type Err = UnknownStrategy;

    fn from_str(text: &str) -> Result<Self, UnknownStrategy> {
        [Self::Standby, Self::OnDemand, Self::Trivial]
            .into_iter()
            .find(|strategy| strategy.to_string() == text)
            .ok_or(UnknownStrategy)
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Standby => "standby",
            Self::OnDemand => "on-demand",
            Self::Trivial => "trivial",
        })
    }
}
