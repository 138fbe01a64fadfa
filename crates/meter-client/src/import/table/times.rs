//! Reads when each row of a table starts and how long it lasts.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::columns::Columns;
use super::dialect::{Dialect, ORDER_REMEDY};
use super::moment::{self, Day, Moment};
use super::number;
use super::rows::{Heading, Row};
use crate::import::collector::check_duration;
use crate::import::error::{Error, quote};
use crate::import::local_time::{self, Instant};
use crate::import::options::DateOrder;

const DAY: i64 = 86_400;

pub(super) struct Times<'a> {
    pub(super) heading: &'a Heading,
    pub(super) columns: &'a Columns,
    pub(super) dialect: Dialect,
    /// The zone of times that name none, or none for UTC by default.
    pub(super) zone: Option<TimeZone>,
    /// Seconds in a unit of the duration column.
    pub(super) duration_unit: Option<f64>,
    /// An end that is only a date takes in that day.
    pub(super) last_day_included: bool,
    /// Some time named no zone.
    pub(super) zoneless: bool,
    /// The user gave the order of dates.
    pub(super) order_given: bool,
    pub(super) previous_day: Option<Day>,
}

impl Times<'_> {
    pub(super) fn read(&mut self, row: &Row<'_>) -> Result<(Instant, Option<u32>), Error> {
        if self.heading.verbatim
            && self.heading.separator.is_none()
            && let Ok(seconds) = row.cell(0).parse()
        {
            return Ok((Instant::Exact(seconds), self.stated_duration(row)?));
        }
        let start = self.moment(row, &self.columns.time)?;
        self.check_year(row, start.day)?;
        let instant = self.instant(row, start)?;
        let end = match start.until {
            Some(clock) => Some(Moment { clock: Some(clock), ..Moment::default() }),
            None if self.columns.end.iter().all(|&column| number::is_missing(row.cell(column))) => {
                None
            }
            None => Some(self.moment(row, &self.columns.end)?),
        };
        match end {
            Some(end) => Ok((
                instant,
                Some(check_duration(self.length(row, start, instant, end)?, row.line)?),
            )),
            None => Ok((instant, self.stated_duration(row)?)),
        }
    }

    /// 24/01/30 followed by 24/01/31 is the next day, though each alone is a fair date with the year last.
    fn check_year(&mut self, row: &Row<'_>, day: Option<Day>) -> Result<(), Error> {
        let unsure = !self.order_given && self.dialect.order != Some(DateOrder::YearFirst);
        match (std::mem::replace(&mut self.previous_day, day), day) {
            (Some(Day::Open { numbers: a, .. }), Some(Day::Open { numbers: b, .. }))
                if unsure && a[..2] == b[..2] && a[2] != b[2] && b[2] < 100 =>
            {
                Err(Error::at(
                    row.line,
                    "only the date's last number changes; pass --date-order ymd if that is the day",
                ))
            }
            _ => Ok(()),
        }
    }

    fn length(
        &mut self,
        row: &Row<'_>,
        start: Moment,
        from: Instant,
        end: Moment,
    ) -> Result<i64, Error> {
        let dated = end.day.is_some();
        let mut end =
            Moment { day: end.day.or(start.day), offset: end.offset.or(start.offset), ..end };
        if end.clock.is_none() && self.last_day_included {
            end.clock = Some(DAY as i32);
        }
        let on_clock = local_time::seconds(self.civil(row, end)?)
            - local_time::seconds(self.civil(row, start)?);
        let seconds = match from {
            // 02:30 to 02:00 crosses the change. 02:30 to 03:00 is half an hour in either pass.
            Instant::Repeated { shift, .. } if on_clock + shift > 0 => {
                on_clock + if on_clock > 0 { 0 } else { shift }
            }
            _ => {
                if !dated && on_clock <= 0 && (on_clock < -3600 || start.clock.unwrap_or(0) == 0) {
                    end.clock = end.clock.map(|clock| clock + DAY as i32);
                }
                self.instant(row, end)?.earliest() - from.earliest()
            }
        };
        if seconds <= 0 {
            let message = "the interval does not end after it starts; if clocks went back here, pass --timezone";
            return Err(Error::at(row.line, message));
        }
        // An inclusive end names the last second or minute, as in 00:00 to 00:59.
        Ok(match (start.clock.unwrap_or(0) % 60, seconds % 60, seconds % 300) {
            (0, 59, _) => seconds + 1,
            (0, _, 240) if start.clock.unwrap_or(0) % 300 == 0 => seconds + 60,
            _ => seconds,
        })
    }

    fn stated_duration(&self, row: &Row<'_>) -> Result<Option<u32>, Error> {
        let Some(cell) = self.columns.duration.map(|column| row.cell(column)) else {
            return Ok(None);
        };
        if number::is_missing(cell) {
            return Ok(None);
        }
        let seconds = match (number::parse(cell, self.dialect.decimal), self.duration_unit) {
            (Some(count), Some(unit)) => Some(count * unit),
            // Minutes or seconds? The spacing of the rows is the better witness.
            (Some(_), None) => return Ok(None),
            (None, _) => cell.parse::<SignedDuration>().ok().map(|duration| duration.as_secs_f64()),
        };
        let seconds = seconds.or_else(|| {
            moment::parse(cell).filter(|time| time.day.is_none())?.clock.map(f64::from)
        });
        match seconds.filter(|seconds| (seconds - seconds.round()).abs() < 0.01) {
            Some(seconds) => check_duration(seconds.round() as i64, row.line).map(Some),
            None => Err(Error::at(
                row.line,
                format!("{} is not a duration in whole seconds", quote(cell)),
            )),
        }
    }

    fn moment(&self, row: &Row<'_>, columns: &[usize]) -> Result<Moment, Error> {
        let mut whole = Moment::default();
        for (part, &column) in columns.iter().enumerate() {
            let cell = row.cell(column);
            let moment = moment::parse(cell)
                .filter(|moment| part == 0 || moment.clock.is_some())
                .ok_or_else(|| {
                let (cell, name) = (quote(cell), quote(&self.heading.names[column]));
                Error::at(
                    row.line,
                    format!(
                        "{cell} in column {name} is not a date or time such as 2024-01-31 13:30"
                    ),
                )
            })?;
            whole = Moment {
                day: whole.day.or(moment.day),
                offset: moment.offset.or(whole.offset),
                ..moment
            };
        }
        Ok(whole)
    }

    fn civil(&self, row: &Row<'_>, moment: Moment) -> Result<DateTime, Error> {
        let wrong = |cause: &str| {
            Error::at(row.line, format!("{} {cause}", quote(row.cell(self.columns.time[0]))))
        };
        let day = moment.day.ok_or_else(|| wrong("has no date"))?;
        let date = match (day, self.dialect.order) {
            (Day::Known(date), _) => date,
            (_, Some(order)) => day
                .date(order)
                .ok_or_else(|| wrong(&format!("is no date with --date-order {order}")))?,
            _ if day.date(DateOrder::DayFirst).or(day.date(DateOrder::MonthFirst)).is_none() => {
                return Err(wrong("is no date"));
            }
            _ => return Err(wrong(ORDER_REMEDY)),
        };
        let since_midnight = SignedDuration::from_secs(moment.clock.unwrap_or(0).into());
        date.at(0, 0, 0, 0)
            .checked_add(since_midnight)
            .map_err(|_| wrong("is too far in the future"))
    }

    fn instant(&mut self, row: &Row<'_>, moment: Moment) -> Result<Instant, Error> {
        let civil = self.civil(row, moment)?;
        let named =
            self.columns.zone.map(|column| row.cell(column)).filter(|cell| !cell.is_empty());
        if let Some(offset) = moment.offset.or_else(|| named.and_then(moment::offset)) {
            return Ok(Instant::Exact(local_time::seconds(civil) - i64::from(offset)));
        }
        match (named.map(|name| (name, TimeZone::get(name))), &self.zone) {
            (Some((_, Ok(zone))), _) => Ok(Instant::of(civil, &zone)),
            (Some((name, Err(_))), None) => Err(Error::at(
                row.line,
                format!("{} is no known time zone; pass --timezone", quote(name)),
            )),
            (_, zone) => {
                self.zoneless = true;
                Ok(zone.as_ref().map_or_else(
                    || Instant::Exact(local_time::seconds(civil)),
                    |zone| Instant::of(civil, zone),
                ))
            }
        }
    }
}
