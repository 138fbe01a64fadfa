//! JSON and JSON Lines.

use standby_meter_client::import::Options;

use crate::{check, read, refused};

#[test]
fn the_apis_readings_are_taken_as_they_are_and_nulls_are_counted() {
    let lines = "{\"timestamp\":1706659200,\"power\":1500}\n\n{\"power\":null,\"timestamp\":1706659260}\r\n\
        {\"timestamp\":1706659320,\"power\":-1,\"duration\":5,\"device\":null}";
    assert_eq!(read(lines), [(0, None, 1500.0), (120, Some(5), -1.0)]);
    assert_eq!(check(lines, &Options::default()).unwrap().summary().skipped, 1);
}

#[test]
fn rows_are_found_inside_envelopes_and_their_keys_read_as_columns() {
    for file in [
        r#"{"data":{"homes":[{"consumption":{"nodes":[{"from":"2024-01-31T01:00:00+01:00","to":"2024-01-31T02:00:00+01:00",
            "consumption":0.5,"consumptionUnit":"kWh","tags":["a"]}]},"id":1}]},"next":null}"#,
        r#"[[{"state":"500","attributes":{"unit_of_measurement":"W"},"last_changed":"2024-01-31T00:00:00Z","duration_s":3600}]]"#,
        r#"[{"timestamp":"2024-01-31T00:00:00Z","duration":3600,"power":0.5,"note":"x"}]"#,
    ] {
        assert_eq!(read(file), [(0, Some(3600), 0.5)], "{file}");
    }
}

#[test]
fn a_bad_object_is_named_by_its_line_and_within_one_line_by_its_number() {
    let good = r#"{"timestamp":1706659200,"power":1}"#;
    for (object, cause) in [
        (r#"{"timestamp":1706659200000,"power":1}"#, "Unix seconds"),
        (r#"{"timestamp":-1,"power":1}"#, "Unix seconds"),
        (r#"{"timestamp":1706659260,"power":1,"duration":0}"#, "366 days"),
        (r#"{"timestamp":1706659260,"power":"high"}"#, "high"),
        (r#"{"timestamp":1706659260,"power":[1]}"#, "not a number"),
        (r#"{"timestamp":1706659260,"power":1,"power":2}"#, "twice"),
        (r#"{"power":1}"#, "timestamp"),
    ] {
        refused(format!("{good}\n\n{object}\n"), &["line 3:", cause]);
        refused(format!("[{good},{object}]"), &["line 1: object 2", cause]);
    }
    refused(format!("[{good},\n5]"), &["line 2:", "expected an object"]);
    refused(format!("[{good},\n{good}"), &["line 2:", "JSON"]);
    refused(
        format!("{}{{\"timestamp\":1,\"powr\":1}}", format!("{good}\n").repeat(1000)),
        &["line 1001:", "powr"],
    );
}
