//! Bills, and the tariff that a utility publishes.

use serde_json::json;
use standby_testkit::{Signal, signal};

use super::{Street, columns, hours};

const BILL: &[&str] = &["user", "period", "energy"];

#[test]
fn a_meters_push_makes_the_bill_and_a_correction_or_a_deletion_mends_it() {
    let street = Street::with("--kind=billing");
    street.by("bob", "share add grid --from=2023").ok();
    street.push("bob", &hours(710..730, 2.0));
    street.await_report(BILL, json!([["bob", "2023-11", 20.0], ["bob", "2023-12", 20.0]]));
    street.push("bob", &hours(710..711, -3.0));
    let both_ways = json!([[15.0, 18.0, 3.0, null], [20.0, 20.0, 0.0, null]]);
    street.await_report(&["energy", "drawn", "exported", "cost"], both_ways);
    street.by("bob", "delete --from=2023-12 --to=2024 --yes").ok();
    street.await_report(BILL, json!([["bob", "2023-11", 15.0]]));
    assert!(street.utility("service report").ok().contains("bob   2023-11  15.000"));
}

#[test]
fn a_published_tariff_reaches_the_household_and_prices_its_bills_as_its_own_command_does() {
    let street = Street::with("--kind=billing --timezone=Europe/Paris");
    street.push("bob", &hours(-24 * 40..24 * 40, 1.5));
    street.push("bob", &hours(10..14, -2.0));
    street.by("bob", "share add grid --from=2023").ok();
    let tariff = "currency = 'EUR'\ntimezone = 'Europe/Paris'\nprice = 0.25\nexport_price = 0.125\n\
                  standing_charge = 0.5\n[[rates]]\nfrom = '22:00'\nto = '06:00'\nprice = 0.0625";
    street.write("tariff.toml", tariff);
    street.utility("tariff set tariff.toml").ok();
    street.push("bob", &json!([]));
    street.await_report(&["currency"], json!(vec![["EUR"]; 4]));

    assert_eq!(street.by("bob", "tariff show --json").json()["service"], "grid");
    let own = street.by("bob", "average --by=month --timezone=Europe/Paris --json").json();
    assert_eq!(street.report(&["energy", "cost"]), columns(&own, &["energy", "cost"]));
    // A later reading makes the days between two readings days of supply.
    street.push("bob", &hours(24 * 70..24 * 70 + 1, 1.0));
    let own = street.by("bob", "average --by=month --timezone=Europe/Paris --json").json();
    street.await_report(&["energy", "cost"], columns(&own, &["energy", "cost"]));
    // October has the hour that the clocks repeat.
    assert_eq!(street.report(&["period", "drawn"])[1], json!(["2023-10", 745.0 * 1.5]));

    // The household's own tariff is for its own figures, and never for a bill.
    street.write("own.toml", "price = 9");
    street.by("bob", "tariff set own.toml").ok();
    street.utility("tariff remove").ok();
    street.delivered("bob");
    assert_eq!(street.report(&["cost"]), json!(vec![[()]; 5]));
}

#[test]
fn only_the_shares_span_is_billed_and_two_shares_of_one_month_add_up() {
    let street = Street::with("--kind=billing");
    street.push("bob", &hours(0..240, 1.0));
    street.by("bob", "share add grid --from=2023-11-02 --until=2023-11-04").ok();
    assert_eq!(street.report(BILL), json!([["bob", "2023-11", 48.0]]));
    street.by("bob", "share revoke grid").ok();
    street.by("bob", "share add grid --from=2023-11-10").ok();
    assert_eq!(street.report(BILL), json!([["bob", "2023-11", 72.0]]));
    for cut in ["--from=2023-11-03", "--until=2023-11-10T12:00"] {
        street
            .by("bob", &format!("share add grid {cut}"))
            .fails_with("has one bill for the readings from");
    }
    street.by("bob", "share add grid --from=2023-11-02 --until=2024").ok();
    assert_eq!(street.report(BILL), json!([["bob", "2023-11", 216.0]]));
    assert!(street.by("bob", "share add grid --until=never --json").json()["until"].is_null());
}

#[test]
fn a_service_that_hangs_costs_the_household_nothing_and_has_it_all_afterwards() {
    let street = Street::with("--kind=billing");
    street.by("bob", "share add grid --from=2023").ok();
    let _utility = standby_testkit::Raw::logged_in(&street.0.profile("grid", "utility"));
    let service = street.0.pids("user", "grid")[0];
    signal(service, Signal::STOP);
    let mut meter = crate::bob(&street.0, "meter");
    // Each is of another month, and there are more than an outbox holds.
    for month in 0..300 {
        meter.post("/v1/metrics", &hours(-month * 744..-month * 744 + 1, 1.0)).ok();
    }
    assert_eq!(street.by("bob", "average --json").json()["count"], 300);
    street.by("bob", "share add grid --from=1990").ok();
    signal(service, Signal::CONT);
    street.delivered("bob");
    street.await_report(&["energy"], json!(vec![[1.0]; 300]));
}

#[test]
fn a_load_can_share_and_a_long_report_comes_whole() {
    let street = Street::with("--kind=billing");
    let users = ["a", "b", "c", "d", "e"];
    street.0.add_users(&users);
    let months = (-500..0)
        .flat_map(|month| hours(month * 744..month * 744 + 1, 1.0).as_array().unwrap().clone());
    let months = months.collect();
    for user in users {
        street.push(user, &months);
        street.by(user, "share add grid --from=1970").ok();
    }
    assert_eq!(street.report(&["user"]), json!(users.map(|user| vec![[user]; 500]).concat()));
    street.owner("load --as=meters --duration=1s --active=1 --share=grid").ok();
    assert!(street.report(&["user"]).as_array().unwrap().contains(&json!(["bob"])));
}
