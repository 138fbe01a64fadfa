//! `standby meter`, fed by real meters' formats: P1 telegrams, devices' JSON, and an MQTT broker.

use std::{
    fs,
    net::{SocketAddr, TcpStream},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use standby_testkit::{Dev, Outcome, own_address, wait_until};

use crate::{background::Background, dev};

const TELEGRAM: &str = "/XYZ5 TEST\r\n\r\n0-0:1.0.0(240301190000W)\r\n0-0:96.1.1(4531)\r\n1-0:1.7.0(00.250*kW)\r\n\
    1-0:2.7.0(01.000*kW)\r\n1-0:32.7.0(230.0*V)\r\n!232D\r\n";
const TASMOTA: &str =
    r#"{"Time":"2024-03-01T19:00:00","ENERGY":{"Total":9.1,"Power":1193,"Voltage":231}}"#;
/// 18:00 in UTC, and so 19:00 in Amsterdam.
const TIME: i64 = 1_709_316_000;

/// Each reading's device and power, and its time if that is `TIME`.
fn stored(dev: &Dev) -> Value {
    let readings = dev.standby.line("export --format=json").json();
    let brief = |it: &Value| {
        json!([it["device"].as_str().unwrap_or(""), it["power"], it["timestamp"] == TIME])
    };
    readings.as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn telegrams_and_other_devices_json_come_on_standard_input() {
    let dev = dev(&[]);
    let mut meter = Background::start(&dev.standby, "meter --timezone=Europe/Amsterdam");
    let (cut, damaged) = (&TELEGRAM[43..], TELEGRAM.replace("00.250", "09.250"));
    let old = "/OLD\r\n\r\n0-0:96.1.1(4532)\r\n1-0:1.7.0(0001.50*kW)\r\n!\r\n";
    meter.feed(&format!("{cut}{TELEGRAM}{damaged}{old}{TASMOTA}\n"));
    assert!(meter.finish());
    meter.says("Skipped line 21: the telegram's checksum is wrong");
    assert_eq!(stored(&dev), json!([["E1", -0.75, true], ["E2", 1.5, false], ["", 1.193, true]]));
}

#[test]
fn watts_need_their_unit_and_get_a_warning_without_it() {
    let dev = dev(&[]);
    for (options, line, warns) in [
        ("--device=a", "1193", true),
        ("--device=b --unit=W", "1193", false),
        ("--device=c --unit=W --field=SML.P", r#"{"SML":{"P":"1193","Q":5}}"#, false),
    ] {
        let mut meter = Background::start(&dev.standby, &format!("meter {options}"));
        meter.feed(line);
        assert!(meter.finish());
        let said = meter.says("Stored 1");
        assert_eq!((said.contains("--unit W"), said.contains("1193")), (warns, false), "{said}");
    }
    assert_eq!(
        stored(&dev),
        json!([["a", 1193.0, false], ["b", 1.193, false], ["c", 1.193, false]])
    );
}

struct Mosquitto {
    address: SocketAddr,
    child: Child,
}

impl Mosquitto {
    /// `more` is for the end of its configuration.
    fn start(dev: &Dev, address: SocketAddr, more: &str) -> Self {
        let dir = dev.standby.path("");
        let mut add_user = Command::new("mosquitto_passwd");
        Outcome::of(add_user.args(["-c", "-b", "passwords", "ana", "p@ss"]).current_dir(&dir)).ok();
        let (port, host) = (address.port(), address.ip());
        let user = Outcome::of(Command::new("id").arg("-un")).ok();
        fs::write(
            dir.join("broker"),
            format!("user {user}password_file passwords\nlistener {port} {host}\n{more}"),
        )
        .unwrap();
        let child = Command::new("mosquitto")
            .args(["-c", "broker"])
            .current_dir(&dir)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the broker", || TcpStream::connect(address).is_ok());
        Self { address, child }
    }

    fn publish(&self, topic: &str, message: &str, options: &[&str]) {
        let url = format!("mqtt://{}/{topic}", self.address);
        let mut command = Command::new("mosquitto_pub");
        Outcome::of(
            command
                .args(["-L", &url, "-u", "ana", "-P", "p@ss", "-q", "1", "-m", message])
                .args(options),
        )
        .ok();
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
#[ignore = "needs mosquitto and its clients on the PATH"]
fn tasmota_shelly_and_dsmr_reader_are_read_from_a_broker_through_its_restart() {
    let (dev, address) = (dev(&[]), own_address());
    let broker = Mosquitto::start(&dev, address, "");
    broker.publish("shellies/old/relay/0/power", "5", &["-r"]);
    let topics = "--topic=tele/+/SENSOR --topic=shellies/# --topic=pro/# --topic=dsmr/reading/electricity_currently_delivered";
    let line = format!(
        "meter --interval=100ms --timezone=Europe/Amsterdam --mqtt=mqtt://ana:p%40ss@{address} {topics}"
    );
    let meter = Background::start(&dev.standby, &line);
    meter.says("shellies/old/relay/0/power: it was retained");
    broker.publish("tele/plug/SENSOR", TASMOTA, &[]);
    broker.publish("shellies/em/emeter/0/voltage", "230.1", &[]);
    broker.publish("shellies/em/emeter/0/power", "-500.00", &[]);
    broker.publish("shellies/em/emeter/1/power", "250", &[]);
    meter.says("shellies/em/emeter/0/voltage: it is no power");
    wait_until("three readings", || stored(&dev).as_array().unwrap().len() == 3);

    drop(broker);
    meter.says("The broker is away");
    let broker = Mosquitto::start(&dev, address, "");
    wait_until("a second subscription", || meter.says("").matches("Subscribed").count() == 2);
    broker.publish(
        "pro/events/rpc",
        r#"{"params":{"ts":1709316000.4,"em:0":{"total_act_power":2000}}}"#,
        &[],
    );
    broker.publish("dsmr/reading/electricity_currently_returned", "0.750", &[]);
    let expected = json!([
        ["plug", 1.193, true],
        ["em/emeter/0", -0.5, false],
        ["em/emeter/1", 0.25, false],
        ["pro", 2.0, true],
        ["dsmr", -0.75, false]
    ]);
    wait_until("five readings", || stored(&dev) == expected);
    assert!(!meter.stop().contains("p%40ss"));
}

#[test]
#[ignore = "needs mosquitto and its clients on the PATH"]
fn a_broker_must_be_trusted_and_must_take_the_password() {
    let (dev, plain, secure) = (dev(&[]), own_address(), own_address());
    for name in ["broker", "other"] {
        let made = rcgen::generate_simple_self_signed([secure.ip().to_string()]).unwrap();
        fs::write(dev.standby.path(format!("{name}.crt")), made.cert.pem()).unwrap();
        fs::write(dev.standby.path(format!("{name}.key")), made.signing_key.serialize_pem())
            .unwrap();
    }
    let tls = format!(
        "listener {} {}\ncertfile broker.crt\nkeyfile broker.key\n",
        secure.port(),
        secure.ip()
    );
    let broker = Mosquitto::start(&dev, plain, &tls);
    let line = |password, ca| {
        format!(
            "meter --interval=100ms --topic=dsmr/raw --mqtt=mqtts://ana:{password}@{secure} --mqtt-ca={ca}.crt"
        )
    };
    dev.standby.line(&line("wrong", "broker")).fails_with("the password");
    dev.standby.line(&line("p%40ss", "other")).fails_with("not trusted");
    let meter = Background::start(&dev.standby, &line("p%40ss", "broker"));
    meter.says("Subscribed");
    broker.publish("dsmr/raw", TELEGRAM, &[]);
    wait_until("the reading", || stored(&dev) == json!([["E1", -0.75, true]]));
}
