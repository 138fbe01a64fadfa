//! Published data sets, against figures that were worked out apart from this code.

use std::path::Path;

use standby_meter_client::import::{self, Checked, Options};

use crate::readings;

fn check(name: &str) -> Checked {
    let data = std::env::var("STANDBY_TEST_DATA")
        .expect("STANDBY_TEST_DATA names the directory of test data");
    import::check(&Path::new(&data).join("meters").join(name), &Options::default(), |_| ()).unwrap()
}

/// Readings, skipped rows, duplicates and mean power.
fn figures(checked: &Checked) -> (u64, u64, u64, String) {
    let summary = checked.summary();
    (
        summary.readings,
        summary.skipped,
        summary.duplicates,
        format!("{:.6}", summary.mean_power.unwrap()),
    )
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn the_uci_household_has_its_known_mean() {
    let checked = check("uci_household_2010-07.txt");
    assert_eq!(figures(&checked), (3285, 1, 0, "0.742196".into()));
    let first = &readings(checked)[0];
    assert_eq!(
        (first.timestamp, first.duration, first.tension),
        (1_279_180_140, Some(60), Some(241.15))
    );
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn the_london_household_has_its_known_energy() {
    let checked = check("lcl_MAC000002.csv");
    assert_eq!(figures(&checked), (3996, 1, 3, "0.508119".into()));
    let energy: f64 = readings(checked)
        .iter()
        .map(|r| r.power.unwrap() * f64::from(r.duration.unwrap()) / 3600.0)
        .sum();
    assert_eq!(format!("{energy:.3}"), "1015.222");
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn the_green_button_sample_has_its_known_mean() {
    assert_eq!(figures(&check("greenbutton_nine_days.xml")), (216, 0, 0, "0.923903".into()));
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn telegrams_of_dsmr_4_and_5_pass_their_checksums() {
    let read: Vec<_> = readings(check("dsmr_p1_telegrams.txt"))
        .iter()
        .map(|r| (r.timestamp, r.power, r.tension))
        .collect();
    assert_eq!(
        read,
        [(1_479_067_077, Some(2.027), None), (1_483_381_202, Some(0.244), Some(230.0))]
    );
}
