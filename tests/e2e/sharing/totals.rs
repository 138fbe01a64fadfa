//! A neighbourhood's totals, and what keeps one household's part hidden.

use serde_json::json;
use standby_testkit::{Dev, Raw};

use super::{DAY, NOVEMBER, Street, hours};

const TOTAL: &[&str] = &["period", "households", "energy"];
const HOMES: [&str; 3] = ["ana", "bob", "cy"];

/// Each home draws 1 kW on the first two days, and only two of them on the third.
fn three_homes() -> Street {
    let street = Street::with("--kind=totals --at-least=3");
    street.0.add_users(&["ana", "cy"]);
    for home in HOMES {
        street.push(home, &hours(0..if home == "cy" { 48 } else { 72 }, 1.0));
        street.by(home, "share add grid --from=2023").ok();
    }
    street
}

#[test]
fn a_total_is_released_once_when_its_period_is_closed_with_enough_households() {
    let street = three_homes();
    assert_eq!(street.report(TOTAL), json!([]));
    street.push("ana", &hours(0..1, 3.0));
    street.delivered("ana");
    street.utility("service close --to=2023-11-02T23:00").ok();
    assert_eq!(street.report(TOTAL), json!([["2023-11-01", 3, 74.0]]));
    assert!(street.utility("service close --to=2023-11-04").ok().contains("Withheld for good"));
    let released = json!([["2023-11-01", 3, 74.0], ["2023-11-02", 3, 72.0]]);

    street.push("cy", &hours(0..72, 5.0));
    street.by("ana", "delete --from=2023 --to=2024 --yes").ok();
    HOMES.iter().for_each(|home| drop(street.delivered(home)));
    street.utility("service close --to=2023-11-04").ok();
    street.utility("service close --to=2999").fails_with("is not over");
    assert_eq!(street.report(TOTAL), released);
}

#[test]
fn a_service_that_was_restored_or_erased_releases_no_earlier_period_again() {
    for orders in [
        &["store restore saved --user=grid --yes"][..],
        &["user erase grid --yes", "user reopen grid"],
    ] {
        let street = three_homes();
        street.owner("store backup saved").ok();
        street.utility("service close --to=2023-11-02").ok();
        orders.iter().for_each(|order| drop(street.owner(order).ok()));

        street.0.add_users(&["dee"]);
        street.push("dee", &hours(0..48, 7.0));
        street.by("dee", "share add grid --from=2023").ok();
        HOMES.iter().for_each(|home| drop(street.delivered(home)));
        assert!(
            street.utility("service close --to=2023-11-04").ok().contains("was restored or erased")
        );
        assert_eq!(street.report(TOTAL), json!([]), "{orders:?}");
    }
}

#[test]
fn hours_follow_the_services_zone_and_a_part_of_one_does_not_count() {
    let street = Street::with("--kind=totals --at-least=2 --by=hour --timezone=Asia/Kolkata");
    street.0.add_users(&["ana"]);
    let quarter =
        |at: i64| json!({ "timestamp": NOVEMBER + at * 900, "duration": 900, "power": 4 });
    for (home, from) in [("ana", "2023"), ("bob", "2023-11-01T06:15")] {
        street.push(home, &(2..10).map(quarter).collect());
        street.by(home, &format!("share add grid --from={from}")).ok();
    }
    street.utility("service close --to=2024").ok();
    assert_eq!(street.report(TOTAL), json!([["2023-11-01T07:00+05:30", 2, 8.0]]));
}

#[test]
fn nothing_of_a_period_leaves_until_it_is_over() {
    let street = Street::with("--kind=totals");
    let today = standby_authority::now().as_secs().cast_signed() / DAY * DAY;
    street.by("bob", "share add grid --from=2023").ok();
    street.push(
        "bob",
        &[today - DAY, today + DAY]
            .map(|at| json!({ "timestamp": at, "duration": 60, "power": 1 }))
            .into(),
    );
    let sent = street.by("bob", "share sent grid --json").json()["sent"].take();
    let parts =
        sent.as_array().unwrap().iter().flat_map(|it| it["message"]["periods"].as_array().unwrap());
    assert_eq!(Vec::from_iter(parts.map(|part| &part["from"])), [today - DAY]);
}

#[test]
fn a_service_has_no_way_to_its_database_its_keys_or_guests() {
    let street = three_homes();
    let mut utility = Raw::logged_in(&street.0.profile("grid", "utility"));
    for route in [
        "GET /v1/database",
        "PUT /v1/standby/database",
        "GET /v1/keys",
        "POST /v1/keys",
        "POST /v1/keys/rotate",
        "POST /v1/standby/guests",
        "POST /v1/standby/shares",
        "GET /v1/metrics",
        "GET /v1/crossings",
        "DELETE /v1/account",
    ] {
        let (method, path) = route.split_once(' ').unwrap();
        utility.request(method, path, b"").unwrap().expect_error(403, "forbidden");
    }
    crate::bob(&street.0, "customer").get("/v1/report").expect_error(403, "forbidden");
    street.utility("account renew").ok();
}

#[test]
fn the_first_run_shows_a_total_and_leaves_alice_the_only_user() {
    let dev = Dev::start(crate::standby(), &[]);
    assert!(dev.server.log().contains("5 households used 49.7 kWh"), "{}", dev.server.log());
    assert_eq!(dev.standby.line("share list --json").json(), json!({ "shares": [] }));
}
