//! A file as people save it gives what the clean one gives.

use standby_meter_client::import::Options;

use crate::{Brief, check, read, readings, refused, warnings};

const CLEAN: &str =
    "Time,Énergie (kWh)\n2024-01-31 00:00,0.25\n2024-01-31 00:30,1200.5\n2024-01-31 01:00,0\n";
const EXPECTED: [Brief; 3] =
    [(0, Some(1800), 0.5), (1800, Some(1800), 2401.0), (3600, Some(1800), 0.0)];

#[test]
fn the_encoding_changes_nothing() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let marked = format!("\u{feff}{CLEAN}");
    let latin = CLEAN.chars().map(|c| c as u8).collect();
    let wide = [&marked, CLEAN]
        .into_iter()
        .flat_map(|text| [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]);
    for file in wide.chain([marked.clone().into_bytes(), latin]) {
        assert_eq!(read(file), EXPECTED);
    }
}

#[test]
fn separators_padding_and_extra_rows_change_nothing() {
    let lines: Vec<&str> = CLEAN.lines().collect();
    let european = CLEAN.replace(',', ";").replace('.', ",");
    for file in [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace('\n', " ,\n\n , \n"),
        CLEAN.replace("1200.5", "\"1,200.5\""),
        CLEAN.replacen('\n', "\n,-\n", 1),
        CLEAN.to_uppercase(),
        european.replace("1200", "1.200"),
        european.replace("1200", "1\u{202f}200"),
        format!("Energy use; by time\nExported,2024-02-01 10:00\n\n{CLEAN}# end\nTotal,41200.75\n"),
        format!("{CLEAN}{CLEAN}"),
        format!("{CLEAN},1200.75\n"),
        [lines[0], lines[3], lines[2], lines[1]].join("\n"),
        [lines[0], lines[2], lines[3], lines[1]].join("\n"),
        european,
    ] {
        assert_eq!(read(&file), EXPECTED, "{file}");
    }
}

#[test]
fn every_spelling_of_a_time_gives_the_same_instant() {
    let spellings = "2024-01-31T13:30:00Z|2024-01-31t13:30z|2024-01-31 13:30:00.999|2024/1/31 13:30|31/01/2024 13:30|\
        1/31/2024 1:30 PM|1/31/24 1:30:00\u{202f}p.m.|31.01.2024 13.30|31 Jan 2024 13:30|31-JAN-24 13:30|\
        January 31st, 2024 at 1:30 pm|Wed, 31 Jan 2024 14:30:00 +0100|31 janvier 2024 13h30|2024-01-31 08:30-05:00|\
        2024-01-31 19:00 GMT+5:30|2024-01-31 14:30 CET|2024-01-31T14:30:00+01:00[Europe/Paris]|2024-01-31 13:30 UTC|\
        2024-01-31 14:30:00+01|20240131T133000Z|202401311330|20240131133000|1706707800|1706707800.5|1706707800000|\
        45322.5625|2024-01-30 24:00 -13:30";
    for time in spellings.split('|') {
        assert_eq!(read(format!("time;kW\n{time};1\n")), [(48_600, None, 1.0)], "{time}");
    }
    assert_eq!(
        read("time;kW\n1/31/2024 12:00 AM;1\n1/31/2024 12:00 PM;1\n"),
        [(0, None, 1.0), (43_200, None, 1.0)]
    );
}

#[test]
fn every_spelling_of_a_unit_is_converted() {
    for (name, power) in [
        ("Power (W)", 0.002),
        ("power_kw", 2.0),
        ("PowerKW", 2.0),
        ("Watts", 0.002),
        ("Load [MW]", 2000.0),
        ("Current power (W)", 0.002),
        ("energyKWh", 4.0),
        ("kW·h", 4.0),
        ("Consumption (k Wh)", 4.0),
        ("kilo watt hours", 4.0),
        ("kW-hr", 4.0),
        ("kWh/h", 2.0),
        ("Sum W", 0.002),
        ("Watt-hours", 0.004),
        ("energyWh", 0.004),
        ("Usage（kWh）", 4.0),
    ] {
        assert_eq!(
            read(format!("time,{name}\n2024-01-31 00:00,2\n2024-01-31 00:30,1\n"))[0].2,
            power,
            "{name}"
        );
    }
}

#[test]
fn a_stray_byte_changes_nothing_around_it() {
    let rows = (0..9_000).map(|row| format!("{},1,Küche,\r\n", crate::T0 + row));
    let clean = format!("time,kW,device,note\r\n{}", rows.collect::<String>());
    let stray = [clean.as_bytes(), b"2024-02-01,1,K\xfcche,\xa0\r\n"].concat();
    let read = readings(check(stray, &Options::default()).unwrap());
    assert_eq!(read.len(), 9_001);
    assert!(read.iter().all(|reading| reading.device == "Küche"));
    refused(format!("{clean}x,1\r\n"), &["line 9002"]);
}

#[test]
fn names_that_look_the_same_are_pointed_out() {
    let file = |other| format!("time,kW,device\n2024-01-31,1,Küche\n2024-01-31,1,{other}\n");
    assert!(warnings(file("küche"), &Options::default()).contains("only in case"));
    assert!(warnings(file("Ku\u{308}che"), &Options::default()).contains("only in Unicode form"));
    assert_eq!(warnings(file("Kuche"), &Options::default()), "");
}

#[test]
fn a_month_and_a_year_are_no_day() {
    refused("Date,kWh\nMar 2024,1\nApr 2024,2\n", &["line 2", "not a date"]);
}
