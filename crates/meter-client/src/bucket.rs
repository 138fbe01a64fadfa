//! What the readings of one span of time come to.

use serde::{Deserialize, Serialize};

use crate::Metric;

/// Of the readings that start from `from` and before `to`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bucket {
    pub from: i64,
    pub to: i64,
    pub count: u64,
    pub power: Option<Summary>,
    pub impedance: Option<Summary>,
    pub tension: Option<Summary>,
    /// Net, in kWh. `None` if no reading has both a power and a known length.
    pub energy: Option<f64>,
    /// The kWh of the readings with negative power, as a positive number.
    pub exported: Option<f64>,
    /// Readings that have a power but no known length, and so are missing from `energy`.
    pub untimed: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

impl Bucket {
    pub fn of(&self, metric: Metric) -> Option<Summary> {
        match metric {
            Metric::Power => self.power,
            Metric::Impedance => self.impedance,
            Metric::Tension => self.tension,
            Metric::Unknown => None,
        }
    }
}
