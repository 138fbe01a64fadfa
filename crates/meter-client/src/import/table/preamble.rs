//! What the rows above a table's header say about it.

use csv::StringRecord;
use jiff::tz::TimeZone;

use super::rows::clean;
use super::words::Words;
use crate::import::options::Unit;

#[derive(Default)]
pub(super) struct Preamble {
    pub(super) unit: Option<Unit>,
    pub(super) zone: Option<TimeZone>,
    pub(super) enedis: bool,
    /// An Enedis list of each day's peak, which is no measure of the day.
    pub(super) peaks: bool,
    /// In seconds.
    pub(super) interval: Option<u32>,
    /// Its values are fed into the grid.
    pub(super) export: bool,
}

impl Preamble {
    pub(super) fn read(rows: &[StringRecord]) -> Self {
        let mut this = Self::default();
        let mut units = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            for (column, cell) in row.iter().map(clean).enumerate() {
                // A label's value follows a colon, or stands beside or below it.
                let (label, own) = cell.split_once([':', '=']).unwrap_or((cell, ""));
                let places = [
                    Some(own),
                    row.get(column + 1),
                    rows.get(at + 1).and_then(|below| below.get(column)),
                ];
                let mut values = places.into_iter().flatten().map(clean);
                let label = Words::of(label);
                if label.has("unit units uom unite einheit eenheid") {
                    units.extend(values.find_map(|value| value.parse::<Unit>().ok()));
                } else if label.has("timezone zone tz") {
                    this.zone = this.zone.or(values.find_map(|value| TimeZone::get(value).ok()));
                } else if label.joined() == "grandeur metier" {
                    this.export = values.any(|value| value.eq_ignore_ascii_case("production"));
                } else if label.joined() == "pas en minutes" {
                    this.interval = values
                        .find_map(|value| value.parse::<u16>().ok())
                        .filter(|&minutes| minutes > 0)
                        .map(|minutes| u32::from(minutes) * 60);
                }

                this.peaks |= label.joined() == "puissance maximale quotidienne";
                this.enedis |= label.has("prm") || label.joined().contains("courbe de charge");
            }
        }
        this.unit = units.first().copied().filter(|first| units.iter().all(|unit| unit == first));

        this
    }
}
