//! `standby-meter-client`, but for its files.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use serde::{Serialize, de::DeserializeOwned};
use standby_meter_client::{
    Alarm, Average, Bucket, Crossing, Device, Direction, MAX_BATCH, MeterSession, Metric, News,
    Page, Period, Reading, Seen, Selection, StoredAlarm, Summary, TimeZone, Watch,
    client::{Error, Session},
    series,
};

use super::_awaited;

implements!(Alarm, Average, Bucket, Crossing, Device, Reading, Seen, StoredAlarm, Summary =>
    Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static);
implements!(Alarm, Average, Bucket, StoredAlarm, Summary => Copy + PartialEq);
implements!(Direction, Metric, Period => Copy + Debug + Eq + Send + Sync);
implements!(Direction, Metric => Serialize + DeserializeOwned);
implements!(Metric, Period => FromStr<Err = String>);

fn _calls(session: &mut Session, of: &Selection, zone: &TimeZone) -> Result<(), Error> {
    let (readings, alarms, edges): (&[Reading], &[Alarm], &[i64]) = (&[], &[], &[]);
    let () = _awaited(session.write_readings(readings))?;
    let () = _awaited(session.write_alarms(alarms))?;
    let _: Average = _awaited(session.average(of))?;
    let _: Vec<Bucket> = _awaited(session.buckets(edges, Some("device")))?;
    let _: Vec<Bucket> = _awaited(series(session, of, Period::Day, zone))?;
    let _: Page = _awaited(session.readings(of, Some(0_u64)))?;
    let _: u64 = _awaited(session.delete_readings(of))?;
    let _: Vec<Device> = _awaited(session.devices())?;
    let _: Vec<StoredAlarm> = _awaited(session.alarms())?;
    let _: Vec<Crossing> = _awaited(session.crossings(1_u32))?;
    _awaited(session.remove_alarm(1_u64))
}

const _: usize = MAX_BATCH;
variants!(Period: Hour Day Month Year Week);

implements!(Reading => Default + PartialEq);
fields!(Reading {
    timestamp: i64,
    duration: Option<u32>,
    power: Option<f64>,
    impedance: Option<f64>,
    tension: Option<f64>,
    device: String,
});
const _: fn(&Reading) -> Option<&'static str> = Reading::fault;

fn _reading(
    duration: impl Into<Option<u32>>,
    value: impl Into<Option<f64>> + Copy,
    device: impl Into<String>,
) -> Reading {
    let reading = Reading::at(0_i64).with_duration(duration).with_device(device);
    reading.with_power(value).with_impedance(value).with_tension(value)
}

implements!(Selection => Clone + Debug + Default + Send + Sync);
fields!(Selection { from: Option<i64>, to: Option<i64>, device: Option<String> });

fn _selection(time: impl Into<Option<i64>> + Copy, device: impl Into<String>) -> Selection {
    Selection::between(time, time).with_device(device)
}

fields!(Average { count: u64, power: Option<f64>, impedance: Option<f64>, tension: Option<f64> });
fields!(Device { name: String, count: u64, first: i64, last: i64 });
implements!(Page => Clone + Debug + DeserializeOwned + Send + Sync);
fields!(Page { readings: Vec<Reading>, next: Option<u64> });
fields!(Summary { mean: f64, min: f64, max: f64 });
fields!(Bucket {
    from: i64,
    to: i64,
    count: u64,
    power: Option<Summary>,
    impedance: Option<Summary>,
    tension: Option<Summary>,
    energy: Option<f64>,
    exported: Option<f64>,
    untimed: u64,
});
const _: fn(&Bucket, Metric) -> Option<Summary> = Bucket::of;

implements!(Alarm => Display);
const _: fn(Metric, Direction, f64) -> Alarm = Alarm::new;
fields!(Alarm { metric: Metric, threshold: f64, direction: Direction });
fields!(StoredAlarm { id: u64, alarm: Alarm });
implements!(Crossing => PartialEq);
fields!(Crossing { user: Option<standby_client::UserName> });
fields!(Crossing { id: u64, timestamp: i64, device: String, alarm: Alarm, value: f64 });
variants!(Metric: Power Impedance Tension Unknown);
const _: fn(Metric) -> &'static str = Metric::unit;
// Users may match it with no other arm.
const _: fn(Direction) = |(Direction::Above | Direction::Below)| {};

implements!(Seen => Default);
implements!(Watch => Send + 'static);
const _: fn(Seen) -> Watch = Watch::new;
const _: fn(&Watch) -> &Seen = Watch::seen;
const _: fn(&Watch) -> usize = Watch::backlog;
implements!(News => Debug + Send + Sync);
variants!(News: Connected);
const _: fn(Crossing) -> News = News::Crossing;
const _: fn(Error) -> News = News::Away;

fn _news(watch: &mut Watch, session: &mut Session) -> Result<News, Error> {
    _awaited(watch.next(session))
}
