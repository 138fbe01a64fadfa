//! What a file leaves open is refused with the flag that settles it, and the flag does.

use crate::{check, flags, read, read_with, readings, refused, refused_with};

#[test]
fn day_or_month_first_is_settled_by_any_row_or_by_the_flag() {
    let file = "date,kW\n01/02/2024 00:00,1\n";
    refused(file, &["line 2", "01/02/2024", "--date-order"]);
    assert_eq!(read_with(file, &flags("--date-order dmy"))[0].0, 86_400);
    assert_eq!(read_with(file, &flags("--date-order mdy"))[0].0, -29 * 86_400);
    assert_eq!(read(format!("{file}13/02/2024 00:00,1\n"))[0].0, 86_400);
    refused(format!("{file}13/02/2024 00:00,1\n02/14/2024 00:00,1\n"), &["line 4", "--date-order"]);
    refused("date,kW\n24-01-31 00:00,1\n", &["--date-order"]);
    let year_first = "date,kW\n24/01/30,1\n24/01/31,1\n";
    refused(year_first, &["line 3", "--date-order ymd"]);
    assert_eq!(read_with(year_first, &flags("--date-order ymd"))[1].0, 0);
}

#[test]
fn thousands_or_a_fraction_is_settled_by_any_row_or_by_the_flag() {
    let file = "time;W\n2024-01-31 00:00;1.250\n";
    refused(file, &["line 2", "--decimal"]);
    assert_eq!(read_with(file, &flags("--decimal comma"))[0].2, 1.25);
    assert_eq!(read_with(file, &flags("--decimal point"))[0].2, 0.00125);
    assert_eq!(read(format!("{file}2024-01-31 00:01;3,5\n"))[0].2, 1.25);
    refused("time,kW\n2024-01-31 00:00,\"1,250\"\n", &["--decimal"]);
    refused("time;kW\n2024-01-31 00:00;0.5\n2024-01-31 00:01;0,5\n", &["line 3", "decimal point"]);
    refused("time;kW\n2024-01-31 00:00;0.5\n2024-01-31 00:01;1,250\n", &["line 3", "--decimal"]);
}

#[test]
fn a_unit_is_needed_and_may_not_contradict_the_file() {
    let file = "time,value\n2024-01-31 00:00,500\n";
    refused(file, &["\"value\"", "--unit"]);
    assert_eq!(read_with(file, &flags("--unit W"))[0].2, 0.5);
    refused_with(file.replace("value", "kW"), &flags("--unit W"), &["is in kW", "--unit"]);
    for odd in ["Power (mW)", "Power (m W)", "Power (milliwatts)", "Energy (kWh x1000)"] {
        refused(file.replace("value", odd), &["unit"]);
    }
    refused(file.replace("value", "Consumption (m3)"), &["--column"]);
    refused_with(
        "time,usage,unit\n2024-01-31 00:00,5,therms\n",
        &flags("--unit kW"),
        &["line 2", "therms"],
    );
}

#[test]
fn the_apis_own_names_mean_kilowatts_until_a_value_looks_like_watts() {
    assert_eq!(read("timestamp,power,tension\n1706659200,1.5,230\n"), [(0, None, 1.5)]);
    refused("timestamp,power\n1706659200,1.5\n1706659260,1500\n", &["line 3", "--unit"]);
}

#[test]
fn equal_columns_are_chosen_or_added_by_the_flag() {
    let file = "time,Oven (W),Fridge (W)\n2024-01-31 00:00,2000,100\n2024-01-31 00:01,,100\n";
    refused(file, &["Oven", "Fridge", "--column"]);
    assert_eq!(read_with(file, &flags("--column fridge (w)"))[0].2, 0.1);
    assert_eq!(read_with(file, &flags("--column 2 --column 3")), [(0, Some(60), 2.1)]);
    refused_with(file, &flags("--column kettle"), &["kettle", "Oven"]);
    refused("time,L1 power (W),L2 power (W)\n2024-01-31 00:00,1,2\n", &["--column"]);
    assert_eq!(read("time,L1 (W),L2 (W),Power (W)\n2024-01-31 00:00,1,2,3\n")[0].2, 0.003);
    let two_times = "time,logged,kW\n2024-02-01 00:00,2024-01-31 00:00,1\n";
    assert_eq!(read_with(two_times, &flags("--time-column logged"))[0].0, 0);
}

#[test]
fn energy_without_a_clear_interval_needs_the_flag() {
    let file = |minutes: &[u32]| {
        minutes.iter().fold("time,kWh\n".to_owned(), |file, at| {
            format!("{file}2024-01-31 {}:{:02},1\n", at / 60, at % 60)
        })
    };
    refused(file(&[0]), &["--interval"]);
    assert_eq!(read_with(file(&[0]), &flags("--interval 15m")), [(0, Some(900), 4.0)]);
    assert_eq!(read(file(&[0, 30, 120, 150])).iter().map(|r| r.2).collect::<Vec<_>>(), [2.0; 4]);
    refused(file(&[0, 60, 120, 180, 195, 210, 225, 240]), &["line 3", "--interval"]);
    refused(file(&[0, 30, 60, 70]), &["line 5", "--interval"]);
    refused_with(file(&[0, 30]), &flags("--interval 1h"), &["line 3", "30m"]);
}

#[test]
fn several_series_without_a_device_column_are_not_collapsed() {
    let file = (0..2).fold("time,room,W\n".to_owned(), |file, at| {
        format!("{file}2024-01-31 00:0{at},a,1\n2024-01-31 00:0{at},b,2\n")
    });
    refused(&file, &["line 3", "--device-column", "--keep-last"]);
    let devices: Vec<_> = readings(check(&file, &flags("--device-column room")).unwrap())
        .into_iter()
        .map(|r| r.device)
        .collect();
    assert_eq!(devices.concat(), "aabb");
    assert_eq!(
        read_with(&file, &flags("--keep-last")).iter().map(|r| r.2).collect::<Vec<_>>(),
        [0.002; 2]
    );
    refused_with(&file, &flags("--device-column room --device x"), &["line 3", "--only"]);
    refused_with(&file, &flags("--device-column room --only c"), &["--only"]);
}

#[test]
fn a_later_row_replaces_an_earlier_one_unless_it_has_no_value() {
    assert_eq!(
        read("time,kW\n2024-01-31 00:00,1\n2024-01-31 00:00,2\n2024-01-31 00:00,\n"),
        [(0, None, 2.0)]
    );
}
