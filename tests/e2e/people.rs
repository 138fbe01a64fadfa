//! Who is enrolled, and who gave which order.

use serde_json::{Value, json};
use standby_testkit::{Cluster, Raw};

use crate::{dev, readings, standby};

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn the_list_has_each_users_state_roles_expiry_and_size() {
    let cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["ana", "bob", "cem", "dee", "eve"]);
    for (user, count) in [("bob", 10), ("dee", 10), ("eve", 9000)] {
        Raw::logged_in(&cluster.profile(user, "meter"))
            .post("/v1/metrics", &readings(0..count, 1.0))
            .ok();
    }
    for order in ["revoke cem", "revoke bob --role=meter", "erase dee --store=store --yes"] {
        cluster.owner(&format!("user {order}")).ok();
    }
    let users = &cluster.owner("user list --json").json()["users"];
    assert_eq!(column(users, "name"), json!(["ana", "bob", "cem", "dee", "eve"]));
    assert_eq!(
        column(users, "state"),
        json!(["enrolled", "active", "revoked", "erased", "active"])
    );
    assert_eq!(users[0]["roles"], json!(["customer", "meter"]));
    assert_eq!(users[1]["roles"], json!(["customer"]));
    let chain = standby_pki::read_chain(&cluster.standby.path("users/bob/customer/cert.pem"));
    let expiry = standby_pki::issue::expiry(&chain.unwrap()[0]).unwrap().as_secs() as i64;
    assert_eq!(users[1]["expires"], jiff::Timestamp::from_second(expiry).unwrap().to_string());

    cluster.standby.line("account download eve.db --profile=users/eve/customer").ok();
    let largest = &cluster.owner("user list --sort=size --json").json()["users"][0];
    let size = cluster.standby.path("eve.db").metadata().unwrap().len();
    assert_eq!((&largest["name"], &largest["bytes"]), (&json!("eve"), &json!(size)));
}

#[test]
fn a_role_that_has_never_logged_in_is_listed_and_can_be_revoked() {
    let standby = standby();
    standby.line("user add ana").ok();
    let dev = standby_testkit::Dev::start(standby, &["--no-demo"]);
    Raw::logged_in(&dev.profile("ana", "customer")).logout();
    let roles = || dev.standby.line("user list --json").json()["users"][0]["roles"].take();
    assert_eq!(roles(), json!(["customer", "meter"]));
    dev.standby.line("user revoke ana --role=meter").ok();
    assert_eq!(roles(), json!(["customer"]));
}

#[test]
fn an_order_about_a_misspelt_user_or_application_fails_and_does_nothing_to_the_others() {
    let dev = dev(&[]);
    let mut bob = crate::bob(&dev, "customer");
    for order in ["revoke bbo", "revoke bob bbo", "erase bbo --yes", "reopen bbo"] {
        dev.standby.line(&format!("user {order}")).fails_with("bbo was never enrolled");
    }
    for order in ["erase bob --yes", "reopen bob"] {
        dev.standby.line(&format!("user {order} --app=metre")).fails_with("no application metre");
    }
    dev.standby.line("user revoke bob --role=metre").fails_with("metre");
    bob.get(crate::AVERAGE).ok();
    assert_eq!(
        column(&dev.standby.line("user list --json").json()["users"], "state"),
        json!(["active"])
    );
}

#[test]
fn the_audit_log_has_each_order_with_its_giver_and_outcome_and_outlives_a_restart() {
    let mut cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    Raw::logged_in(&cluster.profile("bob", "customer")).logout();
    cluster.owner("user reopen bob").fails_with("not erased");
    cluster.owner("user list").ok();
    cluster.owner("user revoke bob --role=meter").ok();
    let on_the_store = ["backup saved", "restore saved --yes", "undo --yes", "collect --yes"];
    for order in on_the_store.map(|order| format!("store {order} --store=store")) {
        cluster.owner(&order).ok();
    }
    cluster.owner("user erase bob --yes --store=store").ok();
    cluster.authority.restart();

    let orders = cluster.owner("audit --json").json()["orders"].take();
    let line = |order: &Value| {
        let [who, what, outcome] =
            ["who", "what", "outcome"].map(|key| order[key].as_str().unwrap());
        assert!(order["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
        format!("{} {what}: {outcome}", who.split(' ').next().unwrap())
    };
    let expected = [
        "owner policy upload: done",
        "owner store start: done",
        "operator user enrol: done",
        "owner user reopen: bob is not erased",
        "operator user revoke: done",
        "operator store backup: begun",
        "owner store restore: done",
        "owner store undo: done",
        "owner store collect: begun",
        "owner user erase: done",
    ];
    assert_eq!(Vec::from_iter(orders.as_array().unwrap().iter().map(line)), expected);
    assert!(orders[9]["subject"].as_str().unwrap().contains("bob"));
}
