//! Green Button XML: an Atom feed of blocks of readings, and of entries that say what they measure.

mod elements;
mod feed;

use super::collector::{Collector, check_duration};
use super::error::Error;
use super::local_time::Instant;
use super::options::Options;
use super::sample::{Channel, Content, Sample};
use super::source::{Progress, Source};
use feed::{Feed, Flow, Series};

/// Reads the feed twice, since a block may come before its description.
pub(super) fn read(
    source: &Source,
    options: &Options,
    collector: &mut Collector<'_>,
    progress: Progress<'_>,
) -> Result<Content, Error> {
    let feed = Feed::read(source)?;
    let chosen = feed.choose(options)?;
    let (mut entry, mut reading, mut left_out) = (0, IntervalReading::default(), 0);
    elements::walk(source, progress, |element| {
        let series =
            feed.entries.get(entry).and_then(|&number| chosen[usize::from(number?)].as_ref());
        match (element.path.split_once("/IntervalReading").map(|(_, within)| within), series) {
            (Some(""), None) => left_out += 1,
            (Some(""), Some(series)) => {
                std::mem::take(&mut reading).collect(series, element.line, collector)?
            }
            (Some(_), _) if series.is_none() || element.text.is_empty() => {}
            (Some("/timePeriod/start"), _) => reading.start = Some(element.integer()?),
            (Some("/timePeriod/duration"), _) => reading.duration = Some(element.integer()?),
            (Some("/value"), _) => reading.value = Some(element.number()?),
            _ => {}
        }
        entry += usize::from(feed::ends_entry(&element));
        Ok(())
    })?;

    let mut content = Content { format: "Green Button XML", ..Content::default() };
    content.quantity =
        chosen.iter().flatten().next().map(|series| series.quantity).unwrap_or_default();
    content.notes.extend((left_out > 0).then(|| {
        format!("Readings of other quantities or longer intervals left out: {left_out}.")
    }));
    Ok(content)
}

#[derive(Default)]
struct IntervalReading {
    start: Option<i64>,
    duration: Option<i64>,
    value: Option<f64>,
}

impl IntervalReading {
    fn collect(
        self,
        series: &Series,
        line: u32,
        collector: &mut Collector<'_>,
    ) -> Result<(), Error> {
        let Some(device) = collector.device(&series.device, line)? else { return Ok(()) };
        let start =
            self.start.ok_or_else(|| Error::at(line, "the IntervalReading has no start"))?;
        let duration = self.duration.filter(|&seconds| seconds != 0).or(series.interval);
        let duration = duration.map(|seconds| check_duration(seconds, line)).transpose()?;
        // A tenth has no exact float, so a negative power divides.
        let scale = 10_f64.powi(series.power_of_ten.abs());
        let scaled = |value| if series.power_of_ten < 0 { value / scale } else { value * scale };
        let amount = self.value.map(|value| series.unit.normalise(scaled(value)));
        let channel = Channel::default().exported(series.flow == Flow::Export);
        let (value, export) =
            if channel.is_export() { (None, amount.map(f64::abs)) } else { (amount, None) };
        collector.push(
            Instant::Exact(start),
            Sample { duration, value, export, channel, device, line, ..Sample::default() },
        )
    }
}
