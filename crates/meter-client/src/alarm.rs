//! Alarms and their crossings.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use standby_client::UserName;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alarm {
    pub metric: Metric,
    pub threshold: f64,
    pub direction: Direction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Metric {
    Power,
    Impedance,
    Tension,
    /// One that only a newer service knows. An alarm on it can be listed and removed, but not written.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Above,
    Below,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredAlarm {
    pub id: u64,
    #[serde(flatten)]
    pub alarm: Alarm,
}

/// A reading that was past an alarm's threshold when the one before it was not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Crossing {
    /// Rises in the order in which crossings are found.
    pub id: u64,
    /// The household, if this comes from a service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserName>,
    /// The reading's.
    pub timestamp: i64,
    pub device: String,
    #[serde(flatten)]
    pub alarm: Alarm,
    pub value: f64,
}

impl Alarm {
    pub fn new(metric: Metric, direction: Direction, threshold: f64) -> Self {
        Self { metric, threshold, direction }
    }
}

impl Metric {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Power => "kW",
            Self::Impedance => "ohms",
            Self::Tension => "V",
            Self::Unknown => "units",
        }
    }
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "power" => Ok(Self::Power),
            "impedance" => Ok(Self::Impedance),
            "tension" | "voltage" => Ok(Self::Tension),
            _ => Err("expected power, tension (or voltage) or impedance".into()),
        }
    }
}

/// As in `power above 5 kW`.
impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metric.serialize(&mut *f)?;
        f.write_str(" ")?;
        self.direction.serialize(&mut *f)?;
        write!(f, " {} {}", self.threshold, self.metric.unit())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alarm_on_a_metric_of_a_newer_service_is_still_read() {
        let json = r#"{"id": 1, "metric": "frequency", "threshold": 51, "direction": "above",
            "timestamp": 0, "device": "", "value": 52}"#;
        let alarm = Alarm::new(Metric::Unknown, Direction::Above, 51.0);
        assert_eq!(serde_json::from_str::<StoredAlarm>(json).unwrap().alarm, alarm);
        assert_eq!(serde_json::from_str::<Crossing>(json).unwrap().alarm, alarm);
    }
}
