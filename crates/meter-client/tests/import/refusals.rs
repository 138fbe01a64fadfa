//! Bad input is refused with its line and its cause.

use standby_meter_client::import::{self, Options};

use crate::{check, flags, refused, refused_with};

#[test]
fn a_bad_row_is_named_by_its_line_whatever_ends_the_lines() {
    for (row, cause) in [
        ("2024-01-31 00:01,abc,", "\"abc\" in column \"kW\""),
        ("2024-01-31 00:01,inf,", "not a number"),
        ("2024-01-31 00:01,2e9,", "1e9"),
        ("2024-01-31 00:01,1,5,x", "more cells"),
        ("2024-01-31 00:01", "ends after 1"),
        ("2024-02-30 00:01,1,", "not a date"),
        ("2024-01-31 25:00,1,", "not a date"),
        ("2024-01-31 00:01 IST,1,", "not a date"),
        (",1,", "not a date"),
        ("1969-12-31 00:00,1,", "1970"),
        ("9999-12-31 00:00,1,", "99,999,999,999"),
        ("2024-01-31 00:01,1,\"open", "quote"),
        ("2024-01-31 00:01,\x1b[2J,", "\\u{1b}"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let lines = [
                "Title",
                "time,kW,note",
                "2024-01-31 00:00,1,\"two",
                "lines\"",
                "",
                row,
                "2024-01-31 00:02,1,",
            ];
            refused(lines.join(end), &["line 6:", cause]);
        }
    }
    refused("elapsed time,kW\n36000,1\n36060,2\n", &["--time-column"]);
    refused("time,voltage (kV)\n2024-01-31 00:00,0.23\n", &["voltage (kV)", "convert it"]);
    refused("Date,Hour,kWh\n2024-01-31,1,1\n", &["Hour", "13:30"]);
    refused("time,kW\nyesterday,1\n", &["line 2:", "yesterday"]);
}

#[test]
fn what_the_service_would_refuse_is_refused_first() {
    let row = |device: &str| format!("2024-01-31 00:00,1,{device}\n");
    let file = |rows: String| format!("time,kW,device\n{rows}");
    let devices = |count: u32| file((0..count).map(|number| row(&format!("d{number}"))).collect());
    assert_eq!(check(devices(1000), &Options::default()).unwrap().summary().devices, 1000);
    refused(devices(1001), &["line 1002", "1,000 devices"]);
    assert!(check(file(row(&"é".repeat(32))), &Options::default()).is_ok());
    refused(file(row(&"é".repeat(33))), &["line 2", "64 bytes"]);
    refused(file(row("a\tb")), &["line 2", "control character"]);
    refused_with(file(row("a")), &flags("--device a\nb"), &["--device", "control character"]);
    refused("start,end,kW\n2022-01-01,2024-01-01,1\n", &["line 2", "366 days"]);
    refused("start,end,kW\n2024-01-31 10:00,2024-01-31 08:00,1\n", &["line 2", "end"]);
    refused_with("time,kW\n2024-01-31,1\n", &flags("--interval 0s"), &["--interval"]);
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    refused("", &["empty"]);
    refused("time,kW\n", &["no readings"]);
    refused("time,kW\n2024-01-31,?\n", &["no readings", "1"]);
    refused("2024-01-31,1\n2024-02-01,1\n", &["header"]);
    refused(b"PK\x03\x04", &["workbook", "CSV"]);
    refused("<html><body>Log in</body></html>", &["Green Button"]);
    let missing = import::check("no/such.csv".as_ref(), &Options::default(), |_| ()).unwrap_err();
    assert!(missing.to_string().starts_with("cannot read no/such.csv"));
}

#[test]
fn a_record_without_end_is_refused_at_its_limit() {
    let long = "x".repeat(2 << 20);
    refused(format!("time,kW\n2024-01-31,1\n\"{long}"), &["line 3", "1 MiB"]);
    refused(format!("{{\"device\":\"{long}\"}}"), &["line 1", "1 MiB"]);
    refused(format!("<feed>{long}"), &["line 1", "1 MiB"]);
    refused("<a>".repeat(5000), &["nested"]);
    refused("[".repeat(5000), &["recursion limit"]);
}

#[test]
fn a_damaged_file_is_read_or_refused_and_never_yields_more_or_less_than_it_promised() {
    let files = [
        "Unit;W\nDate;Start;End;Énergie kWh;device\n31/01/2024;00:00;00:29;1.000,5;a\n31 Jan 2024;1:00 PM +01;24:00;2;a\n".into(),
        "time,Total kWh,duration_s\n1706659200,100,60\n45322.5,101,PT1H\n2024-10-27T02:30,102,\n".into(),
        r#"{"a":[{"time":"2024-01-31","p":{"W":1e3}},{"time":1706659200,"p":{"W":null}}]}"#.into(),
        crate::green_button::feed(&[crate::green_button::series("1/MeterReading/1", "<uom>72</uom>", 3600, 5)]),
        crate::dsmr::telegram("240131010000W", "01.500"),
    ];
    let (mut random, options) = (fastrand::Rng::with_seed(7), flags("--timezone Paris"));
    for round in 0..1000 {
        let mut file = files[round % files.len()].clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let (at, bytes) = (random.usize(..file.len()), b"0199-:.,;\"\n/<{[ \xc3\0");
            file.splice(
                at..at + random.usize(..2),
                vec![bytes[random.usize(..bytes.len())]; random.usize(..4)],
            );
        }
        check(&file, &options).map(crate::readings).ok();
    }
}
