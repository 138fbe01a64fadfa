//! A deployment run as a real one is: the policy, leases, enrolment and rotation.

use std::fs;

use serde_json::Value;
use standby_meter_client::{MeterSession, Selection};
use standby_pki::read_chain;
use standby_testkit::{Cluster, Raw, Signal, files_under, wait_for, wait_until};

use crate::{AVERAGE, dev, readings, standby};

fn cluster() -> Cluster {
    let cluster = Cluster::start(standby(), &[&["--standby=1"]]);
    cluster.add_users(&["bob"]);
    cluster
}

fn bob(cluster: &Cluster, role: &str) -> Raw {
    Raw::logged_in(&cluster.profile("bob", role))
}

fn leases(cluster: &Cluster) -> Vec<Value> {
    cluster.owner("lease list --json").json().as_array().unwrap().clone()
}

fn accepted_entry(cluster: &Cluster) -> String {
    let policy = fs::read_to_string(cluster.standby.path("keys/policy.toml")).unwrap();
    policy.split_once("enclaves = [").unwrap().1.split(']').next().unwrap().to_owned()
}

#[test]
fn code_that_the_policy_stops_naming_cannot_start_and_status_says_what_to_add() {
    let mut cluster = cluster();
    let entry = accepted_entry(&cluster);
    cluster.edit_policy(&entry, "");
    cluster.wrappers[0].restart();
    let status = format!("status --admin={}", cluster.router.admin);
    let line = entry.trim_matches(['{', '}', ' ']);
    wait_until("the reason", || {
        cluster.standby.line(&status).ok().contains(&format!("add `{line}`"))
    });

    assert_eq!(standby_testkit::http_get(cluster.router.admin, "/readyz"), None);
    cluster.edit_policy("enclaves = []", &format!("enclaves = [{entry}]"));
    bob(&cluster, "meter").logout();
}

#[test]
fn a_signed_policy_is_uploaded_without_the_owners_key_and_cannot_be_replayed() {
    let cluster = cluster();
    cluster.owner("policy sign --out=old.signed").ok();
    cluster.edit_policy("max_leases = 10000", "max_leases = 77");
    cluster.owner("policy sign --out=new.signed").ok();
    fs::remove_dir_all(cluster.standby.path("keys/owner")).unwrap();

    cluster.owner("policy upload").fails_with("signing needs the owner's key");
    cluster.owner("policy upload new.signed").ok();
    cluster.owner("policy upload old.signed").fails_with("`serial` must be above");
    assert_eq!(cluster.owner("policy show --json").json()["policy"]["apps"][0]["max_leases"], 77);
}

#[tokio::test]
async fn a_suspended_lease_serves_nothing_and_a_terminated_one_ends_its_instance() {
    let cluster = cluster();
    let mut session = bob(&cluster, "customer");
    cluster.owner("lease suspend --user=bob").ok();
    assert!(session.get(AVERAGE).expect_error(503, "unavailable").contains("suspended"));
    cluster.owner("lease resume --user=bob").ok();
    session.get(AVERAGE).ok();

    let mut library = cluster.client("bob", "customer").login().await.unwrap();
    cluster.owner("lease terminate --user=bob").ok();
    session.post("/v1/metrics", &readings(0..1, 1.0)).expect_error(503, "unavailable");
    assert_eq!(library.average(&Selection::default()).await.unwrap().count, 0);
    cluster.owner("lease terminate --user=nobody").fails_with("no live lease");
}

#[test]
fn a_wrapper_releases_the_lease_of_an_instance_that_is_killed() {
    let dev = dev(&["--wrappers=1", "--standby=0"]);
    let count = || dev.standby.line("lease list --json").json().as_array().unwrap().len();
    let _session = Raw::logged_in(&dev.profile("bob", "meter"));
    let of_bob = || dev.standby.line("lease list").ok().contains(" bob ");
    assert!(of_bob());
    standby_testkit::signal(
        wait_for("bob's instance", || dev.pids("user", "bob").pop()),
        Signal::KILL,
    );
    wait_until("the release", || !of_bob() && count() == dev.instances().len());
}

#[test]
fn leases_are_renewed_through_a_restart_of_the_authority() {
    let mut cluster = cluster();
    cluster.edit_policy("certificate_days", "lease_seconds = 12\ncertificate_days");
    cluster.wrappers[0].restart();
    let mut session = bob(&cluster, "customer");
    let expiry = |cluster: &Cluster| {
        leases(cluster).into_iter().find(|lease| lease["user"] == "bob").unwrap()["expires"]
            .as_u64()
    };
    let first = expiry(&cluster);
    cluster.authority.restart();
    wait_until("a renewal", || expiry(&cluster) > first);
    session.post("/v1/metrics", &readings(0..1, 1.0)).ok();
}

#[test]
fn adding_a_measurement_rolling_the_pool_and_removing_the_old_one_drops_no_session() {
    let mut cluster = cluster();
    cluster.add_users(&["carol"]);
    let (old, mut session) = (accepted_entry(&cluster), bob(&cluster, "customer"));

    // The roots are measured with the code, so new roots make a new measurement.
    cluster.standby.line("roots add --dir=keys").ok();
    let new = cluster.measure(&[]);
    assert_ne!(new, old);
    cluster.edit_policy(&old, &format!("{old}, {new}"));
    let next = cluster.start_wrapper(&[]);
    cluster.router.arguments.push(format!("--wrapper={}", next.address));
    cluster.router.restart();
    standby_testkit::signal(cluster.wrappers[0].pid(), Signal::TERM);
    wait_until("only bob's instance to be left of the old code", || {
        leases(&cluster)
            .iter()
            .filter(|lease| old.contains(lease["mrenclave"].as_str().unwrap()))
            .count()
            == 1
    });
    cluster.edit_policy(&format!("{old}, "), "");

    session = session.reconnect();
    session.post("/v1/metrics", &readings(0..3, 1.0)).ok();
    Raw::logged_in(&cluster.profile("carol", "meter")).logout();
    session.logout();
    assert_eq!(bob(&cluster, "customer").get(AVERAGE).ok()["count"], 3);
}

#[test]
fn the_operator_sees_no_private_key_and_enrols_only_whom_the_file_names() {
    let cluster = cluster();
    cluster.standby.line("user request carol dave --domain=standby.test --out=mine").ok();
    fs::create_dir(cluster.standby.path("inbox")).unwrap();
    let send = |name: &str, as_name: &str| {
        fs::copy(
            cluster.standby.path("mine").join(name),
            cluster.standby.path("inbox").join(as_name),
        )
        .unwrap()
    };
    send("carol.meter.csr", "carol.meter.csr");
    send("carol.customer.csr", "dave.customer.csr");
    fs::remove_dir_all(cluster.standby.path("keys/owner")).unwrap();
    cluster.owner("user enrol inbox --out=outbox").fails_with("it asks to be carol as customer");
    assert!(!cluster.standby.path("outbox").exists());

    send("dave.customer.csr", "dave.customer.csr");
    assert_eq!(
        cluster.owner("user enrol inbox --out=outbox").ok(),
        "outbox/carol/meter\noutbox/dave/customer\n"
    );
    for file in
        ["inbox", "outbox"].into_iter().flat_map(|dir| files_under(&cluster.standby.path(dir)))
    {
        assert!(
            !String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("PRIVATE"),
            "{file:?}"
        );
    }
}

#[test]
fn users_are_revoked_in_bulk_and_a_renewed_certificate_goes_with_its_original() {
    let cluster = cluster();
    cluster.add_users(&["carol", "dave"]);
    let certificate = || fs::read(cluster.profile("bob", "meter").file("cert.pem")).unwrap();
    let original = certificate();
    fs::write(cluster.standby.path("stolen.pem"), &original).unwrap();
    cluster.standby.line("account renew --profile=users/bob/meter").ok();
    assert_ne!(certificate(), original);
    bob(&cluster, "meter").logout();

    fs::write(cluster.standby.path("leavers"), "\u{feff}Carol\r\n\r\ndave\r\n").unwrap();
    fs::remove_dir_all(cluster.standby.path("keys/owner")).unwrap();
    cluster.owner("user revoke --from=leavers").ok();
    cluster.owner("user revoke --cert=stolen.pem").ok();
    for (user, role) in [("bob", "meter"), ("carol", "customer"), ("dave", "meter")] {
        let refusal = Raw::connect(&cluster.profile(user, role)).login(None);
        assert!(refusal.expect_error(403, "forbidden").contains("revoked"));
    }
    bob(&cluster, "customer").logout();
}

#[test]
fn roots_and_intermediates_rotate_with_an_overlap_and_clients_that_renew_never_notice() {
    let mut cluster = cluster();
    cluster.add_users(&["carol"]);
    bob(&cluster, "meter").post("/v1/metrics", &readings(0..3, 1.0)).ok();
    let step = |cluster: &mut Cluster, command: &str| {
        let old = accepted_entry(cluster);
        cluster.standby.line(&format!("roots {command} --dir=keys")).ok();
        cluster.authority.restart();
        cluster.edit_policy(&old, &cluster.measure(&[]));
        cluster.wrappers[0].restart();
        assert_eq!(
            cluster.standby.line("average --json --profile=users/bob/customer").json()["count"],
            3
        );
        cluster.standby.line("account renew --profile=users/bob/customer").ok();
    };
    step(&mut cluster, "issue");
    step(&mut cluster, "add");
    cluster.standby.line("average --profile=users/carol/customer").ok();
    step(&mut cluster, "issue 2");
    step(&mut cluster, "retire 1");
    assert_eq!(read_chain(&cluster.profile("bob", "customer").file("ca.pem")).unwrap().len(), 1);
    cluster.standby.line("average --profile=users/carol/customer").fails_with("ca.pem");
}
