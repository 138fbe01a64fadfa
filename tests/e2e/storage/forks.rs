//! Two instances for one user, behind routers that do not know of each other.

use std::thread;

use standby_meter_client::{MeterSession, Selection};
use standby_testkit::{Call, Cluster, Leg, Raw, Server, is_running, wait_until};

use super::{
    rig::{Rig, STORE},
    visitor::METRICS,
};
use crate::{AVERAGE, readings};

/// Sends bob's meter to a second wrapper.
fn split(cluster: &Cluster) -> (Server, Server) {
    let wrapper = cluster.start_wrapper(&[STORE, "--standby=1"]);
    let router = cluster.start_router(&[wrapper.address]);
    cluster.profile("bob", "meter").move_to(&router.address.to_string()).unwrap();
    (router, wrapper)
}

#[test]
fn the_loser_of_a_race_answers_superseded_and_ends() {
    let rig = Rig::start();
    let _second = split(&rig.cluster);
    let mut winner = Raw::logged_in(&rig.cluster.profile("bob", "meter"));
    for races in [true, false] {
        rig.bob().average();
        let mut loser = Raw::logged_in(&rig.cluster.profile("bob", "customer"));
        let pids = rig.instances();
        if races {
            let waiting = rig.trap.set((Call::Swap, Leg::Request));
            let write = thread::spawn(move || loser.post(METRICS, &readings(0..9, 9.0)));
            let swap = waiting.caught();
            winner.post(METRICS, &readings(0..1, 1.0)).ok();
            swap.deliver();
            write.join().unwrap().expect_error(409, "superseded");
        } else {
            winner.post(METRICS, &readings(1..2, 1.0)).ok();
            loser.get(AVERAGE).expect_error(409, "superseded");
        }
        wait_until("the loser to end", || !pids.iter().any(|pid| is_running(*pid)));
    }
    assert_eq!(rig.bob().average(), (2, 1.0));
}

#[tokio::test]
async fn the_library_logs_in_again_when_it_is_superseded() {
    let rig = Rig::start();
    let _second = split(&rig.cluster);
    rig.bob().average();
    let mut customer = rig.cluster.client("bob", "customer").login().await.unwrap();
    let before = customer.retries();
    Raw::logged_in(&rig.cluster.profile("bob", "meter")).post(METRICS, &readings(0..3, 1.0)).ok();
    assert_eq!(customer.average(&Selection::default()).await.unwrap().count, 3);
    assert!(customer.retries() > before);
}
