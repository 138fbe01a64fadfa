//! Who cannot send, read or pose as a sender.

use std::{io::Read, net::TcpListener};

use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};
use standby_proto::sharing::Pass;
use standby_testkit::{Cluster, Raw, StandIn};

use super::{NOVEMBER, hours};
use crate::standby;

const BUS: &str = "/v1/standby/bus";

/// With the billing service `grid`, bob, and stand-ins for the meter and for another application.
fn cluster() -> Cluster {
    let cluster = Cluster::start(standby(), &[&[]]);
    StandIn::allow_as_meters(&cluster);
    StandIn::allow(&cluster, 10);
    cluster.add_users(&["bob"]);
    cluster.add_service("grid", "--kind=billing --app=meter");
    cluster
}

fn parcel(pass: &Pass, stream: u64, drawn: f64) -> Value {
    let bill =
        json!({ "period": "", "first": NOVEMBER, "last": NOVEMBER, "drawn": drawn, "exported": 0 });
    let message = json!({ "from": 0, "to": 2 * NOVEMBER, "periods": [bill] });
    json!({ "charter": pass.charter.digest(), "stream": [1, stream], "messages": [[1, message]], "cursors": {} })
}

fn bills(cluster: &Cluster, service: &str) -> Value {
    let report = Raw::logged_in(&cluster.profile(service, "utility")).get("/v1/report").ok();
    super::columns(&report["rows"], &["user", "drawn"])
}

#[test]
fn an_instance_sends_only_in_its_users_name_and_never_from_an_older_consent() {
    let cluster = cluster();
    let mut bobs = StandIn::bound(&cluster, "meter", "bob");
    let pass = bobs.pass("grid").unwrap();
    let mut sender = bobs.dial(&pass, &cluster.profile("grid", "utility"));
    let mut posing = parcel(&pass, 2, 5.0);
    posing["user"] = "ana".into();
    assert_eq!(sender.post(BUS, &posing).ok()["applied"], 1);
    assert_eq!(sender.post(BUS, &parcel(&pass, 2, 6.0)).ok()["applied"], 1);
    assert!(sender.post(BUS, &parcel(&pass, 1, 7.0)).ok()["problem"].is_string());
    assert_eq!(bills(&cluster, "grid"), json!([["bob", 5.0]]));
}

#[test]
fn a_senders_certificate_opens_nothing_but_the_bus_of_its_one_service() {
    let cluster = cluster();
    let mut bobs = StandIn::bound(&cluster, "meter", "bob");
    let pass = bobs.pass("grid").unwrap();
    let utility = cluster.profile("grid", "utility");
    bobs.dial(&pass, &utility).login(None).expect_error(403, "forbidden");
    let mut with_token = bobs.dial(&pass, &utility);
    let session = Raw::logged_in(&utility);
    with_token.token.clone_from(&session.token);
    with_token.get("/v1/report").expect_error(403, "forbidden");

    cluster.add_service("other", "--kind=billing --app=meter");
    for account in [cluster.profile("other", "utility"), cluster.profile("bob", "customer")] {
        assert!(bobs.dial(&pass, &account).request("POST", BUS, b"{}").is_err());
    }
}

#[test]
fn no_client_can_send_or_be_enrolled_as_a_sender() {
    let cluster = cluster();
    for (user, role) in [("grid", "utility"), ("bob", "customer")] {
        Raw::logged_in(&cluster.profile(user, role))
            .post(BUS, &json!({}))
            .expect_error(404, "not_found");
    }
    let request = format!(
        "user request grid --domain={} --address={}",
        Cluster::DOMAIN,
        cluster.router.address
    );
    for role in ["standby-sender", "standby-guest"] {
        cluster.standby.line(&format!("{request} --role={role} --out={role}")).ok();
        cluster.owner(&format!("user enrol {role} --out={role}")).fails_with("Standby's own");
    }
    cluster.standby.line(&format!("{request} --role=customer --out=new")).ok();
    cluster.owner("user enrol new --out=new").ok();
    cluster
        .standby
        .line("account download grid.db --profile=new/grid/customer")
        .fails_with("grid is a service");
}

#[test]
fn another_applications_instance_cannot_send_though_it_has_a_service_of_that_name() {
    let cluster = cluster();
    let mut stranger = StandIn::bound(&cluster, StandIn::APP, "bob");
    assert!(stranger.pass("grid").unwrap_err().message.contains("no service named grid"));
    cluster.owner("service add grid --kind=billing --app=stand-in").ok();
    let (pass, genuine) = (
        stranger.pass("grid").unwrap(),
        StandIn::bound(&cluster, "meter", "bob").pass("grid").unwrap(),
    );
    let mut sender = stranger.dial(&pass, &cluster.profile("grid", "utility"));
    assert!(
        sender
            .post(BUS, &parcel(&genuine, 1, 5.0))
            .expect_error(403, "forbidden")
            .contains("another application")
    );
    assert_eq!(bills(&cluster, "grid"), json!([]));
}

#[test]
fn another_applications_instance_cannot_pose_as_the_service() {
    let cluster = cluster();
    let tls = StandIn::new(&cluster.standby, &[cluster.authority.address]).serving("grid");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let misled = cluster.start_wrapper(&[&format!("--router={}", listener.local_addr().unwrap())]);
    let (router, mut profile) =
        (cluster.start_router(&[misled.address]), cluster.profile("bob", "customer"));
    profile.move_to(&router.address.to_string()).unwrap();
    let mut bob = Raw::logged_in(&profile);
    bob.post("/v1/metrics", &hours(0..10, 1.0)).ok();
    let offer = bob.get("/v1/standby/offer?service=grid").ok();
    bob.post(
        "/v1/standby/shares",
        &json!({ "service": "grid", "charter": offer["charter"], "from": 0 }),
    )
    .ok();

    let mut impostor =
        StreamOwned::new(ServerConnection::new(tls).unwrap(), listener.accept().unwrap().0);
    let heard = impostor.read(&mut [0; 1]);
    assert!(heard.as_ref().is_err_and(|it| it.to_string().contains("AccessDenied")), "{heard:?}");
}

#[test]
fn a_service_that_is_not_shared_with_gets_nothing_and_cannot_call_another() {
    let cluster = cluster();
    cluster.add_service("other", "--kind=billing --app=meter");
    Raw::logged_in(&cluster.profile("bob", "meter")).post("/v1/metrics", &hours(0..10, 1.0)).ok();
    cluster.standby.line("share add grid --from=2023 --profile=users/bob/customer").ok();
    assert_eq!(
        [bills(&cluster, "grid"), bills(&cluster, "other")],
        [json!([["bob", 10.0]]), json!([])]
    );
    cluster.standby.line("share add grid --profile=users/other/utility").fails_with("has no GET");
    let mut unbound = StandIn::new(&cluster.standby, &[cluster.authority.address]);
    assert!(
        unbound.admit()
            && unbound.pass("grid").unwrap_err().message.contains("only a user's instance")
    );
}
