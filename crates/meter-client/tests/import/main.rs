//! Imports files through the public API.

mod real_files;

use std::io::Write;

use standby_meter_client::Reading;
use standby_meter_client::import::{self, Checked, Error, Options};

/// 2024-01-31T00:00:00Z
const T0: i64 = 1_706_659_200;

fn check(file: impl AsRef<[u8]>, options: &Options) -> Result<Checked, Error> {
    let mut named = tempfile::NamedTempFile::new().unwrap();
    named.write_all(file.as_ref()).unwrap();
    import::check(named.path(), options, |_| ())
}

fn readings(checked: Checked) -> Vec<Reading> {
    let promised = checked.summary().readings;
    let readings: Vec<Reading> = checked.readings().collect::<Result<_, _>>().unwrap();
    assert_eq!(readings.len() as u64, promised);
    readings
}

#[test]
fn the_uci_layout_gives_power_and_tension_and_skips_question_marks() {
    let file = "Date;Time;Global_active_power;Global_reactive_power;Voltage;Global_intensity;Sub_metering_1\r\n\
        31/1/2024;00:00:00;1.500;0.200;230.100;6.400;0.000\r\n\
        31/1/2024;00:01:00;?;?;?;?;\r\n\
        31/1/2024;00:02:00;2.250;0.200;231.000;9.400;1.000\r\n";
    let checked = check(file, &Options::default()).unwrap();
    assert_eq!(checked.summary().skipped, 1);
    let reading = |timestamp, power, tension| Reading {
        timestamp,
        duration: Some(60),
        power,
        tension,
        ..Reading::default()
    };
    assert_eq!(
        readings(checked),
        [reading(T0, Some(1.5), Some(230.1)), reading(T0 + 120, Some(2.25), Some(231.0))]
    );
}
