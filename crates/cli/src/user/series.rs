//! The rows of `standby average --by`.

use serde::Serialize;
use standby_meter_client::{Bucket, Metric, Period};

use super::times::ZoneArg;
use crate::output;

const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%:z";

pub(super) fn table(buckets: &[Bucket], period: Period, metric: Metric, zone: &ZoneArg) {
    let (title, format) = match period {
        Period::Day => ("DAY", "%Y-%m-%d"),
        Period::Month => ("MONTH", "%Y-%m"),
        Period::Year => ("YEAR", "%Y"),
        _ => ("HOUR", "%Y-%m-%d %H:%M %Z"),
    };
    let cell = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.3}"));
    let row = |bucket: &Bucket| {
        let [mean, min, max] = figures(bucket, metric).map(cell);
        let energy = cell(bucket.energy) + if bucket.untimed > 0 { "*" } else { "" };
        [zone.show(bucket.from, format), bucket.count.to_string(), mean, min, max, energy]
    };
    let [mean, min, max] = ["MEAN", "MIN", "MAX"].map(|name| format!("{name} {}", metric.unit()));
    output::table([title, "READINGS", &mean, &min, &max, "kWh"], buckets.iter().map(row));
    let untimed: u64 = buckets.iter().map(|bucket| bucket.untimed).sum();
    if untimed > 0 {
        note!(
            "* Leaves out {untimed} of the readings: they have no duration, and none follows within 65 minutes."
        );
    }
}

pub(super) fn csv(buckets: &[Bucket], zone: &ZoneArg) {
    let columns = ["power_kw", "tension_v", "impedance_ohm"]
        .map(|name| format!("mean_{name},min_{name},max_{name}"));
    say!("start,end,readings,energy_kwh,exported_kwh,untimed,{}", columns.join(","));
    let cell = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
    for bucket @ Bucket { count, untimed, .. } in buckets {
        let [start, end] = [bucket.from, bucket.to].map(|time| zone.show(time, RFC_3339));
        let [energy, exported] = [bucket.energy, bucket.exported].map(cell);
        let figures = [Metric::Power, Metric::Tension, Metric::Impedance]
            .map(|metric| figures(bucket, metric).map(cell).join(","));
        say!("{start},{end},{count},{energy},{exported},{untimed},{}", figures.join(","));
    }
}

pub(super) fn json(buckets: &[Bucket], zone: &ZoneArg) {
    #[derive(Serialize)]
    struct Row<'a> {
        start: String,
        #[serde(flatten)]
        bucket: &'a Bucket,
    }
    let rows = buckets.iter().map(|bucket| Row { start: zone.show(bucket.from, RFC_3339), bucket });
    output::json(&rows.collect::<Vec<_>>());
}

fn figures(bucket: &Bucket, metric: Metric) -> [Option<f64>; 3] {
    bucket.of(metric).map_or([None; 3], |of| [of.mean, of.min, of.max].map(Some))
}
