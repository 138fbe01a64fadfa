//! The bus by itself, under an application whose messages are not safe to repeat.

use std::sync::LazyLock;

use serde_json::{Value, json};
use standby_client::{Client, Session};
use standby_testkit::{Cluster, Raw, Signal, build, signal, wait_until};

use crate::standby;

const ENTRIES: &str = "/v1/entries";
const USERS: [&str; 3] = ["ana", "bob", "cy"];

/// Each user shares with the service `book`.
fn cluster() -> Cluster {
    static APP: LazyLock<String> =
        LazyLock::new(|| format!("--app-command={}", build("standby-ledger", "dev").display()));
    let cluster = Cluster::start_as("ledger", standby(), &[&[&APP]]);
    cluster.add_users(&USERS);
    cluster.add_service("book", "--kind=book");
    for user in USERS {
        cluster.standby.line(&format!("share add book --profile=users/{user}/customer")).ok();
    }
    cluster
}

fn entries(cluster: &Cluster, (account, role): (&str, &str), author: &str) -> Vec<String> {
    let all: Vec<(String, String)> =
        serde_json::from_value(Raw::logged_in(&cluster.profile(account, role)).get(ENTRIES).ok())
            .unwrap();
    all.into_iter().filter(|(by, _)| by == author).map(|(_, text)| text).collect()
}

/// After one more call to the service.
fn share(cluster: &Cluster, user: &str) -> Value {
    cluster.standby.line(&format!("share list --json --profile=users/{user}/customer")).json()["shares"][0].take()
}

#[tokio::test]
async fn each_message_takes_effect_once_and_in_order_whatever_is_killed() {
    for seed in standby_testkit::seeds(0..2) {
        let (mut cluster, mut random) = (cluster(), fastrand::Rng::with_seed(seed));
        let accounts =
            [("ana", "customer"), ("bob", "customer"), ("cy", "customer"), ("book", "utility")];
        let (mut sessions, mut told) = (Vec::<Session>::new(), [const { Vec::new() }; 4]);
        for (account, role) in accounts {
            sessions
                .push(Client::new(cluster.profile(account, role)).unwrap().login().await.unwrap());
        }
        for step in 0..40 {
            let who = random.usize(..4);
            let texts = Vec::from_iter(
                (0..random.usize(1..if who == 3 { 4 } else { 20 }))
                    .map(|at| format!("{step}.{at}")),
            );
            let body = json!({ "texts": texts });
            sessions[who].post_once::<Value>(ENTRIES, &body, &step.to_string()).await.unwrap();
            told[who].extend(texts);
            // A kill lands anywhere in the exchange that this begins.
            let mut hurry = Raw::logged_in(&cluster.profile(USERS[who % 3], "customer"));
            hurry.send("GET", "/v1/standby/shares?deliver=true", "Accept: */*", b"").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..60)));
            match random.u8(..10) {
                0 => cluster.router.restart(),
                1 => cluster.authority.restart(),
                2..5 => kill_instance(&cluster, USERS[who % 3]),
                5..8 => kill_instance(&cluster, "book"),
                _ => {}
            }
            wait_until("the parts to be back", || {
                let mut probe = Raw::connect(&cluster.profile(USERS[0], "customer"));
                probe.request("GET", "/v1/attestation", b"").is_ok_and(|it| it.status == 200)
            });
        }
        for (user, sent) in USERS.into_iter().zip(&told) {
            wait_until("all to arrive", || {
                Some(share(&cluster, user))
                    .is_some_and(|it| it["waiting"] == 0 && it["problem"].is_null())
            });
            assert_eq!(entries(&cluster, accounts[3], user), *sent, "seed {seed}");
            assert_eq!(entries(&cluster, (user, "customer"), "book"), told[3], "seed {seed}");
        }
    }
}

fn kill_instance(cluster: &Cluster, user: &str) {
    let pool = cluster.wrappers[0].page("/v1/pool");
    let own = pool["instances"].as_array().unwrap().iter().filter(|it| it["user"] == user);
    own.for_each(|it| signal(it["pid"].as_u64().unwrap() as u32, Signal::KILL));
}

#[test]
fn a_send_goes_only_with_its_commit_and_within_the_limits() {
    let cluster = cluster();
    let mut bob = Raw::logged_in(&cluster.profile("bob", "customer"));
    bob.post(ENTRIES, &json!({ "texts": ["undone"], "fail": true }))
        .expect_error(400, "bad_request");
    for (texts, words) in
        [(json!(["x".repeat(4095)]), "4096 bytes"), (json!(vec!["x"; 257]), "256 messages")]
    {
        assert!(
            bob.post(ENTRIES, &json!({ "texts": texts }))
                .expect_error(413, "too_large")
                .contains(words)
        );
    }
    let largest = vec!["x".repeat(4094); 250];
    bob.post(ENTRIES, &json!({ "texts": largest })).ok();
    wait_until("all to arrive", || share(&cluster, "bob")["waiting"] == 0);
    assert_eq!(entries(&cluster, ("book", "utility"), "bob"), largest);
}

#[test]
fn a_sender_who_floods_or_is_refused_holds_up_only_themselves() {
    let cluster = cluster();
    cluster.edit_policy("[apps.ledger]", "[apps.ledger]\nquota = 1_000_000");
    let flood = vec!["x".repeat(4000); 5];
    for (user, texts) in [
        ("ana", json!(flood)),
        ("bob", json!(["first", "poison", "third"])),
        ("cy", json!(["hello"])),
    ] {
        Raw::logged_in(&cluster.profile(user, "customer"))
            .post(ENTRIES, &json!({ "texts": texts }))
            .ok();
    }
    let [ana, bob, cy] = USERS.map(|user| share(&cluster, user));
    assert!(ana["problem"].as_str().unwrap().contains("10000 bytes a day"), "{ana}");
    assert!(bob["problem"].as_str().unwrap().contains("that is poison"), "{bob}");
    assert_eq!([ana, bob, cy].map(|it| it["waiting"].clone()), [3, 2, 0]);
    assert_eq!(USERS.map(|user| entries(&cluster, ("book", "utility"), user).len()), [2, 1, 1]);
}

#[test]
fn what_may_have_left_is_listed_before_it_is_confirmed_and_after_the_share_ends() {
    let cluster = cluster();
    Raw::logged_in(&cluster.profile("bob", "customer"))
        .post(ENTRIES, &json!({ "texts": ["first", "poison"] }))
        .ok();
    for line in ["share list", "share revoke book"] {
        let run = |line| {
            cluster.standby.line(&format!("{line} --json --profile=users/bob/customer")).json()
        };
        run(line);
        let sent = run("share sent book")["sent"].take();
        let listed =
            sent.as_array().unwrap().iter().map(|it| json!([it["message"], it["time"].is_i64()]));
        assert_eq!(Value::from_iter(listed), json!([["poison", false], ["first", true]]));
    }
}

#[test]
fn a_guest_commits_nothing_even_through_a_route_that_takes_guests() {
    let cluster = cluster();
    cluster.standby.line("guest add visitor --out=visitor --profile=users/bob/customer").ok();
    let mut guest =
        Raw::logged_in(&standby_client::Profile::load(&cluster.standby.path("visitor")).unwrap());
    guest.get(ENTRIES).ok();
    guest.post(ENTRIES, &json!({ "texts": ["forged"] })).expect_error(403, "forbidden");
    assert_eq!(share(&cluster, "bob")["delivered"], 0);
}
