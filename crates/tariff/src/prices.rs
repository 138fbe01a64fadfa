//! A tariff, and the prices that it gives.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use super::when::{Clock, Months, Weekdays, Written};

const MAX_RATES: usize = 200;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tariff {
    pub currency: Option<String>,
    timezone: Option<String>,
    price: f64,
    export_price: Option<f64>,
    standing_charge: Option<f64>,
    #[serde(default, alias = "rate", skip_serializing_if = "Vec::is_empty")]
    rates: Vec<Rate>,
    #[serde(skip)]
    zone: Option<TimeZone>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rate {
    from: Option<Written<Clock>>,
    to: Option<Written<Clock>>,
    days: Option<Written<Weekdays>>,
    months: Option<Written<Months>>,
    since: Option<Written<Date>>,
    until: Option<Written<Date>>,
    price: Option<f64>,
    export_price: Option<f64>,
    standing_charge: Option<f64>,
}

/// For each kWh.
#[derive(Clone, Copy, PartialEq)]
struct Prices {
    drawn: f64,
    exported: f64,
}

impl Tariff {
    pub fn checked(mut self) -> Result<Self> {
        ensure!(self.rates.len() <= MAX_RATES, "it has more than {MAX_RATES} rates");
        ensure!(
            self.timezone.is_some() || self.rates.is_empty(),
            "rates need a `timezone`, such as \"Europe/Paris\""
        );
        let name = self.timezone.get_or_insert_with(|| "UTC".into()).trim();
        self.zone =
            Some(crate::zone(name).context("`timezone` needs a name such as \"Europe/Paris\"")?);
        let is_name = |it: &String| it.chars().count() <= 8 && !it.contains(char::is_control);
        ensure!(self.currency.iter().all(is_name), "`currency` takes up to 8 characters");
        check_amounts([Some(self.price), self.export_price, self.standing_charge])?;
        for (number, rate) in (1..).zip(&self.rates) {
            rate.check().with_context(|| format!("rate {number}"))?;
        }
        Ok(self)
    }

    fn at(&self, time: i64) -> Prices {
        let clock = self.clock_at(time);
        Prices {
            drawn: self.latest(clock, |rate| rate.price).unwrap_or(self.price),
            exported: self
                .latest(clock, |rate| rate.export_price)
                .or(self.export_price)
                .unwrap_or(0.0),
        }
    }

    /// Of energy that is drawn and exported from `time` on, in kWh, while no price changes.
    pub fn cost(&self, time: i64, drawn: f64, exported: f64) -> f64 {
        let prices = self.at(time);
        drawn * prices.drawn - exported * prices.exported
    }

    /// The times within `span` at which a price changes, in order.
    pub fn changes(&self, span: &Range<i64>) -> Vec<i64> {
        let clocks =
            self.rates.iter().flat_map(|rate| [&rate.from, &rate.to]).flatten().map(|it| it.0.0);
        let mut clocks = Vec::from_iter(clocks.chain([0]));
        clocks.sort_unstable();
        clocks.dedup();
        let mut times = Vec::new();
        for (date, _) in self.days(span).filter(|_| !self.rates.is_empty()) {
            for &clock in &clocks {
                let clock =
                    DateTime::from(date).saturating_add(SignedDuration::from_secs(clock.into()));
                let both = self.zone().to_ambiguous_timestamp(clock);
                times.extend([both.earlier(), both.later()].into_iter().flatten());
            }
        }
        let shifts = self.zone().following(instant(span.start)).map(|it| it.timestamp());
        times.extend(shifts.take_while(|it| it.as_second() < span.end));
        let mut times = Vec::from_iter(times.into_iter().map(Timestamp::as_second));
        times.sort_unstable();
        times.dedup();
        times.retain(|time| {
            (span.start + 1..span.end).contains(time) && self.at(*time) != self.at(time - 1)
        });
        times
    }

    /// For that share of each day which lies in `span`, on the days that `covered` touches.
    pub fn standing_charge(&self, span: &Range<i64>, covered: &Range<i64>) -> f64 {
        let charge = |(date, day): (Date, Range<i64>)| {
            let share = (day.end.min(span.end) - day.start.max(span.start)) as f64
                / (day.end - day.start).max(1) as f64;
            let charge =
                self.latest(date.into(), |rate| rate.standing_charge).or(self.standing_charge);
            share * charge.unwrap_or(0.0)
        };
        self.days(span)
            .filter(|(_, day)| day.start < covered.end && covered.start < day.end)
            .map(charge)
            .sum()
    }

    fn latest(&self, clock: DateTime, amount: fn(&Rate) -> Option<f64>) -> Option<f64> {
        self.rates.iter().rev().filter(|rate| rate.applies(clock)).find_map(amount)
    }

    /// Those that `span` touches, each with its own span.
    fn days(&self, span: &Range<i64>) -> impl Iterator<Item = (Date, Range<i64>)> {
        let start = |date: Date| Some(self.zone().to_timestamp(date.into()).ok()?.as_second());
        let dates = std::iter::successors(Some(self.clock_at(span.start).date()), |date| {
            date.tomorrow().ok()
        });
        dates
            .map_while(move |date| Some((date, start(date)?..start(date.tomorrow().ok()?)?)))
            .take_while(|(_, day)| day.start < span.end)
    }

    fn clock_at(&self, time: i64) -> DateTime {
        self.zone().to_datetime(instant(time))
    }

    fn zone(&self) -> &TimeZone {
        self.zone.as_ref().expect("the tariff has been checked")
    }
}

impl Rate {
    fn check(&self) -> Result<()> {
        let amounts = [self.price, self.export_price, self.standing_charge];
        ensure!(amounts != [None; 3], "it has no `price`, `export_price` or `standing_charge`");
        ensure!(self.from.is_some() == self.to.is_some(), "`from` and `to` go together");
        ensure!(
            self.hours().is_none_or(|(from, to)| from != to),
            "`from` is the same as `to`: leave both out for all day"
        );
        ensure!(
            self.from.is_none() || self.standing_charge.is_none(),
            "a `standing_charge` is for whole days, with no `from`"
        );
        let is_empty = self
            .since
            .as_ref()
            .zip(self.until.as_ref())
            .is_some_and(|(since, until)| since.0 >= until.0);
        ensure!(!is_empty, "`until` is the day after the last, so it must be later than `since`");
        let is_always = self.from.is_none()
            && self.days.is_none()
            && self.months.is_none()
            && self.since.is_none()
            && self.until.is_none();
        ensure!(!is_always, "it does not say when it applies");
        check_amounts(amounts)
    }

    fn hours(&self) -> Option<(i32, i32)> {
        self.from.as_ref().zip(self.to.as_ref()).map(|(from, to)| (from.0.0, to.0.0))
    }

    fn applies(&self, clock: DateTime) -> bool {
        let second = clock.duration_since(clock.start_of_day()).as_secs() as i32;
        let (weekday, month) =
            (clock.weekday().to_monday_zero_offset() as usize, clock.month() as usize - 1);
        self.hours().is_none_or(|(from, to)| {
            if from < to { (from..to).contains(&second) } else { !(to..from).contains(&second) }
        }) && self.days.as_ref().is_none_or(|days| days.0.0.contains(&weekday))
            && self.months.as_ref().is_none_or(|months| months.0.0.contains(&month))
            && self.since.as_ref().is_none_or(|since| since.0 <= clock.date())
            && self.until.as_ref().is_none_or(|until| clock.date() < until.0)
    }
}

fn check_amounts(amounts: [Option<f64>; 3]) -> Result<()> {
    ensure!(amounts.iter().flatten().all(|it| it.abs() <= 1e9), "an amount must be within ±1e9");
    Ok(())
}

fn instant(time: i64) -> Timestamp {
    Timestamp::from_second(time).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tariff(rates: &str) -> Result<Tariff> {
        toml::from_str::<Tariff>(&format!(
            "timezone = 'Europe/Paris'\nprice = 1\nstanding_charge = 2\n{rates}"
        ))?
        .checked()
    }

    fn time(text: &str) -> i64 {
        text.parse::<Timestamp>().unwrap().as_second()
    }

    #[test]
    fn the_last_rate_that_applies_gives_the_price() {
        let tariff = tariff(
            "[[rates]]\nfrom = '10pm'\nto = 06:00:00\nprice = 2\n[[rates]]\ndays = ['Sat', 'sunday']\nprice = 3\n\
             [[rates]]\nmonths = 'nov-feb'\nsince = 2025-01-01\nuntil = '2025-02-01'\nprice = 4\nexport_price = 5",
        )
        .unwrap();
        for (at, price) in [
            ("2024-07-01T19:59Z", 1.0),
            ("2024-07-01T20:00Z", 2.0),
            ("2024-07-02T03:59Z", 2.0),
            ("2024-07-02T04:00Z", 1.0),
            ("2024-07-05T22:00Z", 3.0),
            ("2024-12-31T22:59Z", 2.0),
            ("2024-12-31T23:00Z", 4.0),
            ("2025-02-03T12:00Z", 1.0),
        ] {
            assert_eq!(tariff.at(time(at)).drawn, price, "{at}");
        }
        assert_eq!([1_736_000_000, 0].map(|at| tariff.at(at).exported), [5.0, 0.0]);
    }

    #[test]
    fn every_change_of_price_is_found_when_the_clocks_change_too() {
        let tariff = tariff("[[rates]]\nfrom = '02:30'\nto = '07:00'\nprice = 2").unwrap();
        for day in ["2024-03-30T12:00Z", "2024-10-26T12:00Z"] {
            let span = time(day)..time(day) + 2 * 86_400;
            let minutes =
                span.clone().step_by(60).filter(|at| tariff.at(*at) != tariff.at(at - 60));
            assert_eq!(tariff.changes(&span), Vec::from_iter(minutes), "{day}");
        }
    }

    #[test]
    fn the_standing_charge_is_for_the_days_that_have_begun() {
        let tariff = tariff("[[rates]]\nsince = 2024-10-28\nstanding_charge = 10").unwrap();
        let covered = time("2024-10-27T12:00Z")..time("2024-10-28T12:00Z");
        assert_eq!(
            tariff
                .standing_charge(&(time("2024-10-01T00:00Z")..time("2024-11-01T00:00Z")), &covered),
            12.0
        );
        assert_eq!(
            tariff.standing_charge(&(covered.start..covered.start + 3600), &covered),
            2.0 / 25.0
        );
    }

    #[test]
    fn a_rate_that_cannot_be_meant_is_refused() {
        for (rate, cause) in [
            ("price = 2", "when it applies"),
            ("days = 'mon'", "no `price`"),
            ("from = '22:00'\nprice = 2", "go together"),
            ("from = 22\nto = 6\nprice = 2", "time of day"),
            ("days = 'mo'\nprice = 2", "mon-fri"),
            ("since = '01/02/2025'\nprice = 2", "a date"),
            ("since = 2025-02-01\nuntil = 2025-02-01\nprice = 2", "later than"),
            ("days = 'mon'\nprice = nan", "1e9"),
            ("days = 'mon'\nprise = 2", "unknown field"),
        ] {
            let error = format!("{:#}", tariff(&format!("[[rates]]\n{rate}")).err().expect(rate));
            assert!(error.contains(cause), "{error}");
        }
    }
}
