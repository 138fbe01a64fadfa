//! What is exported is imported exactly, from a file that is read only once.

use std::io::Write;

use standby_meter_client::Reading;
use standby_meter_client::export::{Format, Writer};
use standby_meter_client::import::{self, Options};

use crate::{T0, check, readings};

fn export(readings: &[Reading], format: Format) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), format).unwrap();
    readings.iter().for_each(|reading| writer.write(reading).unwrap());
    writer.finish().unwrap()
}

#[test]
fn any_readings_come_back_exactly_in_every_format() {
    let devices = [
        "",
        "=1+1",
        "'",
        "'a",
        "-",
        "@x",
        " padded ",
        "a,\"b\";=c",
        "\"q\"",
        "null",
        "Total",
        "#1",
        "電表",
        "sensor.x",
        "1-0:(x",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for count in [1, 2, 3, 5, 1500] {
        let mut all: Vec<Reading> = (0..count)
            .map(|at| {
                let mut value = || match random.u8(..5) {
                    0 => None,
                    1 => Some([1.234, 0.0, 1e9, -1e9, 5e-324, 500.0][random.usize(..6)]),
                    _ => Some((random.f64() - 0.5) * 10_f64.powi(random.i32(-9..9))),
                };
                let (power, impedance, tension) = (value(), value(), value());
                let timestamp = [at, T0 + at * 60, 99_999_999_999 - at][random.usize(..3)];
                let duration = random.bool().then(|| [1, 59, 240, 31_622_400][random.usize(..4)]);
                Reading::at(timestamp)
                    .with_duration(duration)
                    .with_power(power)
                    .with_impedance(impedance)
                    .with_tension(tension)
                    .with_device(devices[random.usize(..devices.len())])
            })
            .collect();
        let files = ["csv", "json", "jsonl"].map(|format| export(&all, format.parse().unwrap()));
        all.sort_by_key(|reading| (reading.device.clone(), reading.timestamp));
        for file in files {
            let mut back = readings(check(&file, &Options::default()).unwrap());
            back.sort_by_key(|reading| (reading.device.clone(), reading.timestamp));
            assert_eq!(back, all);
        }
    }
    for format in [Format::Csv, Format::Json] {
        assert_eq!(readings(check(export(&[], format), &Options::default()).unwrap()), []);
    }
}

#[test]
fn an_export_has_the_documented_form_and_keeps_a_formula_as_text() {
    let reading = Reading::at(T0).with_power(-1.5);
    let both = [reading.clone(), reading.with_duration(60).with_device("=A1")];
    let text = |format| String::from_utf8(export(&both, format)).unwrap();
    assert_eq!(
        text(Format::Csv),
        "time,duration_s,power_kw,impedance_ohm,tension_v,device\n2024-01-31T00:00:00Z,,-1.5,,,\n2024-01-31T00:00:00Z,60,-1.5,,,'=A1\n"
    );
    assert_eq!(
        text(Format::JsonLines).lines().next(),
        Some(r#"{"timestamp":1706659200,"power":-1.5}"#)
    );
    assert_eq!(serde_json::from_str::<Vec<Reading>>(&text(Format::Json)).unwrap(), both);
}

#[test]
fn rows_beyond_one_sorted_run_are_merged_and_the_file_is_not_needed_again() {
    let rows: String =
        (0..70_000).map(|row| format!("{},{row}\n", T0 + 69_000 - row % 69_000)).collect();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "time,kW\n{rows}").unwrap();
    let mut reported = Vec::new();
    let checked =
        import::check(file.path(), &Options::default(), |bytes| reported.push(bytes)).unwrap();
    assert!(reported.is_sorted() && reported.len() > 1);
    assert_eq!(reported.last(), Some(&file.as_file().metadata().unwrap().len()));
    drop(file);

    assert_eq!(checked.summary().duplicates, 1000);
    let powers = readings(checked).into_iter().map(|reading| reading.power.unwrap() as i64);
    assert!(powers.eq((1000..69_000).rev().chain((69_000..70_000).rev())));
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_like_a_file() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"time,kW\n2024-01-31,2\n").unwrap();
    let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
    drop(writer);
    let checked = import::check(path.as_ref(), &Options::default(), |_| ()).unwrap();
    assert_eq!(readings(checked), [Reading::at(T0).with_power(2.0)]);
}

#[test]
fn an_export_that_a_spreadsheet_saved_again_gains_no_durations() {
    let all: Vec<_> =
        (0..4).map(|at| Reading::at(T0 + at * 60).with_power(0.5).with_device("=a")).collect();
    let saved =
        String::from_utf8(export(&all, Format::Csv)).unwrap().replace(',', ";").replace('.', ",");
    assert_eq!(readings(check(saved, &Options::default()).unwrap()), all);
}
