//! Local times on the days when clocks change.

use jiff::Timestamp;

use crate::{Brief, T0, flags, read_with, refused, refused_with, zone};

/// Renders six hours from `first` as a local clock shows them, and expects them back in either order.
fn assert_survives(
    name: &str,
    first: &str,
    step: i64,
    header: &str,
    row: impl Fn(&dyn Fn(i64, &str) -> String) -> String,
) {
    let (first, zone) = (first.parse::<Timestamp>().unwrap().as_second(), zone(name));
    let (mut rows, mut expected) = (Vec::new(), Vec::<Brief>::new());
    for at in 0..6 * 3600 / step {
        let (start, energy) = (first + at * step, (at * 7 % 5 + 1) as f64);
        let clock = |later: i64, format: &str| {
            zone.to_datetime(Timestamp::from_second(start + later).unwrap())
                .strftime(format)
                .to_string()
        };
        rows.push(format!("{},{energy}", row(&clock)));
        expected.push((start - T0, Some(step as u32), energy * 3600.0 / step as f64));
    }
    for _ in 0..2 {
        let file = format!("{header},kWh\n{}", rows.join("\n"));
        assert_eq!(read_with(&file, &flags(&format!("--timezone {name}"))), expected, "{file}");
        rows.reverse();
    }
}

#[test]
fn no_reading_is_lost_or_stretched_when_clocks_change() {
    let changes = [
        ("Paris", "2024-10-26T22:00:00Z"),
        ("Paris", "2024-03-30T22:00:00Z"),
        ("Dublin", "2024-10-26T22:00:00Z"),
        ("Los_Angeles", "2024-11-03T06:00:00Z"),
        ("Los_Angeles", "2024-03-10T06:00:00Z"),
    ];
    for (zone, first) in changes {
        for step in [900, 1800, 3600] {
            assert_survives(zone, first, step, "time", |clock| clock(0, "%F %R"));
            assert_survives(zone, first, step, "end time", |clock| clock(step, "%F %R"));
            assert_survives(zone, first, step, "start,end", |clock| {
                clock(0, "%F %R,") + &clock(step, "%F %R")
            });
            assert_survives(zone, first, step, "date,start,end", |clock| {
                clock(0, "%F,%R,") + &clock(step, "%R")
            });
            assert_survives(zone, first, step, "date,start,end", |clock| {
                clock(0, "%F,%R,") + &clock(step - 60, "%R")
            });
        }
    }
}

#[test]
fn a_repeated_hour_that_is_sorted_by_the_clock_or_has_holes_is_still_placed() {
    let minutes = |clocks: &[&str]| {
        let rows =
            clocks.iter().zip(1..).map(|(clock, power)| format!("2024-10-27 {clock},{power}\n"));
        let read =
            read_with(format!("time,kW\n{}", rows.collect::<String>()), &flags("--timezone Paris"));
        read.iter().map(|&(time, _, power)| (time % 86_400 / 60, power as u8)).collect::<Vec<_>>()
    };
    assert_eq!(minutes(&["02:00", "02:00", "02:30", "02:30"]), [(0, 1), (30, 3), (60, 2), (90, 4)]);
    assert_eq!(
        minutes(&["02:10", "02:50", "02:05", "02:55"]),
        [(10, 1), (50, 2), (65, 3), (115, 4)]
    );
}

#[test]
fn a_repeated_hour_without_a_zone_is_refused_rather_than_overwritten() {
    let file = "time,kW\n2024-10-27 01:00,1\n2024-10-27 02:00,2\n2024-10-27 02:00,3\n";
    refused(file, &["line 4", "line 3", "--timezone"]);
    assert_eq!(read_with(file, &flags("--timezone UTC")).len(), 2);
    refused(file.replace(",3", ",2"), &["line 4", "--timezone"]);
    assert_eq!(crate::read("time,kW\n2024-10-27 00:00,1\n2024-10-27 01:00,2\n".repeat(2)).len(), 2);
}

#[test]
fn a_time_that_the_clock_skipped_is_refused_unless_it_is_empty() {
    let file = "time,kW\n2024-03-31 01:00,1\n2024-03-31 02:00,2\n2024-03-31 03:00,3\n";
    refused_with(file, &flags("--timezone Paris"), &["line 3", "--timezone"]);
    assert_eq!(read_with(file.replace(",2\n", ",\n"), &flags("--timezone Paris")).len(), 2);
}

#[test]
fn the_day_of_a_change_has_25_hours() {
    let read = read_with(
        "date,kWh\n2024-10-26,24\n2024-10-27,25\n2024-10-28,12\n",
        &flags("--timezone Paris"),
    );
    assert_eq!(
        read.iter().map(|r| (r.1.unwrap() / 3600, r.2)).collect::<Vec<_>>(),
        [(24, 1.0), (25, 1.0), (24, 0.5)]
    );
}
