//! P1 telegrams.

use standby_meter_client::import::Options;

use crate::{check, flags, read, read_with, readings, refused};

pub(crate) fn telegram(time: &str, drawn: &str) -> String {
    let text = format!(
        "/XXX5METER\r\n\r\n1-3:0.2.8(50)\r\n0-0:1.0.0({time})\r\n0-0:96.1.1(4531)\r\n1-0:1.8.1(001000.000*kWh)\r\n\
         1-0:1.7.0({drawn}*kW)\r\n1-0:2.7.0(00.250*kW)\r\n1-0:32.7.0(229.5*V)\r\n!"
    );
    format!("{text}{:04X}\r\n", crc::Crc::<u16>::new(&crc::CRC_16_ARC).checksum(text.as_bytes()))
}

#[test]
fn a_telegram_gives_net_power_and_tension_whatever_ends_its_lines() {
    let file = telegram("240131010000W", "01.500");
    assert_eq!(read(file.replace('\r', "")), [(0, None, 1.25)]);
    assert_eq!(read(file.replace('\r', "  ")), [(0, None, 1.25)]);
    let reading = &readings(check(&file, &Options::default()).unwrap())[0];
    assert_eq!((reading.tension, reading.device.as_str()), (Some(229.5), "E1"));
    assert_eq!(read_with(&file, &flags("--timezone Dublin"))[0].0, 3600);
}

#[test]
fn the_season_letter_tells_the_repeated_hour_apart() {
    let file = telegram("241027023000S", "01.000") + &telegram("241027023000W", "02.000");
    for options in ["", "--timezone Paris"] {
        assert_eq!(
            read_with(&file, &flags(options)).iter().map(|r| r.0 % 86_400).collect::<Vec<_>>(),
            [1800, 5400]
        );
    }
}

#[test]
fn a_wrong_checksum_is_refused_unless_the_flag_leaves_it_out() {
    let good = telegram("240131010000W", "01.500");
    let file = good.clone() + &telegram("240131010010W", "01.500").replace("01.500", "91.500");
    refused(&file, &["line 20", "checksum", "--skip-damaged"]);
    assert_eq!(read_with(&file, &flags("--skip-damaged")), [(0, None, 1.25)]);
    refused(format!("{}!\r\n", good.split('!').next().unwrap()), &["checksum"]);
    refused("/XXX5METER\r\n\r\n1-0:1.7.0(0001.50*kW)\r\n!\r\n", &["no time"]);
}

#[test]
fn a_capture_may_start_and_stop_within_a_telegram() {
    let whole = telegram("240131010000W", "01.500");
    let checked =
        check(format!("{}{whole}{}", &whole[40..], &whole[..60]), &Options::default()).unwrap();
    assert_eq!(checked.summary().readings, 1);
    assert!(checked.summary().to_string().contains("damaged: 2"));
}
