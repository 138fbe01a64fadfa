//! `average --by` and `export`.

use std::fs;

use serde_json::{Value, json};
use standby_testkit::test_data;

use crate::{bob, dev, readings};

#[test]
fn rows_follow_the_zones_calendar_and_energy_says_what_it_leaves_out() {
    let dev = dev(&[]);
    // Every half hour of 26 to 28 October 2024 in Paris, with no durations.
    let half_hour = |n: i64| json!({ "timestamp": 1_729_893_600 + n * 1800, "power": 2 });
    bob(&dev, "meter").post("/v1/metrics", &(0..146).map(half_hour).collect()).ok();
    let table = dev.standby.line("average --by=day --timezone=Europe/Paris");
    assert!(table.stderr.contains("Leaves out 1 of"), "{table:?}");
    assert_eq!(
        table.ok(),
        "DAY         READINGS  MEAN kW  MIN kW  MAX kW  kWh\n\
         2024-10-26  48        2.000    2.000   2.000   48.000\n\
         2024-10-27  50        2.000    2.000   2.000   50.000\n\
         2024-10-28  48        2.000    2.000   2.000   47.000*\n"
    );
    let csv = dev.standby.line("average --by=hour --timezone=Asia/Kolkata --from=2024 --csv").ok();
    assert_eq!(
        csv.lines().nth(1).unwrap(),
        "2024-10-26T03:00:00+05:30,2024-10-26T04:00:00+05:30,1,1,0,0,2,2,2,,,,,,"
    );
    let last = dev.standby.line("average --by=month --from=2024-10-28T22:30 --json").json();
    assert_eq!((&last[0]["energy"], &last[0]["untimed"]), (&Value::Null, &json!(1)));
    assert_eq!(dev.standby.line("average --by=day --from=2025 --json").json(), json!([]));
    dev.standby.line("average --from=01/02/2024").fails_with("ambiguous");
}

#[test]
fn an_export_of_several_pages_imports_as_the_same_readings_in_every_format() {
    let dev = dev(&[]);
    let mut meter = bob(&dev, "meter");
    meter.post("/v1/metrics", &readings(0..10_001, 0.1)).ok();
    let odd = json!([{ "timestamp": 1_600_000_000, "duration": 7, "tension": 229.9, "device": "=1+1, \"x\"" }]);
    meter.post("/v1/metrics", &odd).ok();
    let formats = ["csv", "json", "jsonl"];
    dev.add_users(&formats);
    let run = |line: &str, user: &str| {
        dev.standby.line(&format!("{line} --profile=.standby/users/{user}/customer")).ok()
    };
    let original = run("export --format=jsonl", "bob");
    assert_eq!(original.lines().count(), 10_002);
    for format in formats {
        run(&format!("export --output=all.{format}"), "bob");
        run(&format!("import all.{format}"), format);
        assert!(run("export --format=jsonl", format) == original, "{format}");
    }
    assert!(fs::read_to_string(dev.standby.path("all.csv")).unwrap().contains(",\"'=1+1"));
    dev.standby
        .line("export --output=all.xlsx --profile=.standby/users/bob/customer")
        .fails_with("cannot write .xlsx");
    std::os::unix::fs::symlink("all.csv", dev.standby.path("link.jsonl")).unwrap();
    run("export --output=link.jsonl", "bob");
    assert!(std::fs::read_to_string(dev.standby.path("all.csv")).unwrap() == original);
    let chosen = run("export --format=json --to=2021", "bob");
    assert_eq!(serde_json::from_str::<Value>(&chosen).unwrap(), odd);
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn the_london_and_green_button_files_have_their_published_figures_after_two_imports() {
    let dev = dev(&[]);
    dev.standby.line("alarm add power above 1.5").ok();
    for (file, count, mean, kwh) in [
        ("lcl_MAC000002.csv", 3996, "0.508119", "1015.222"),
        ("greenbutton_nine_days.xml", 216, "0.923903", "199.563"),
    ] {
        let path = test_data(&format!("meters/{file}"));
        let crossings = [(); 2].map(|()| {
            dev.standby.run(&["import", &path, "--device", file]).ok();
            dev.standby.line("alarm crossings --last=10000 --json").json()
        });
        assert!(crossings[0] == crossings[1] && crossings[0] != json!([]));
        let average = format!("average --device={file}");
        assert_eq!(dev.standby.line(&average).ok(), format!("{count} readings, {mean} kW\n"));
        for period in ["hour", "day", "month"] {
            let options = format!("--by={period} --timezone=Europe/London --json");
            let rows = dev.standby.line(&format!("{average} {options}")).json();
            let energies = rows.as_array().unwrap().iter().filter_map(|row| row["energy"].as_f64());
            assert_eq!(format!("{:.3}", energies.sum::<f64>()), kwh, "{file} by {period}");
        }
    }
}
