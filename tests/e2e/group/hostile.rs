//! Real members under a host that a seed controls. `crates/group` has the same in virtual time,
//! with far more faults and with cuts between any two members.

mod relay;

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use relay::{Mood, Relay};
use standby_proto::{
    authority::{Call, Reason, Reply},
    storage::Head,
};
use standby_testkit::{
    Group, HeadStep, History, Signal, StandIn, own_address, seeds, signal, wait_until,
};

use super::{
    clock::{set_clock, with_a_clock},
    kill,
};
use crate::standby;

const USERS: [&str; 2] = ["ana", "bob"];

#[test]
fn head_reads_and_swaps_are_linearizable() {
    seeds(0..1).for_each(|seed| run(seed, false));
}

#[test]
#[ignore = "needs Debian's libfaketime"]
fn they_are_while_the_clocks_move_too() {
    seeds(1..2).for_each(|seed| run(seed, true));
}

struct Scene {
    group: Group,
    relays: [Relay; 3],
    histories: [History; 2],
    is_over: AtomicBool,
}

fn run(seed: u64, moves_clocks: bool) {
    let (standby, addresses) = (standby(), [(); 3].map(|()| own_address()));
    Group::init(&standby);
    let relays = addresses.map(Relay::to);
    let options = |place: usize| {
        let clock = moves_clocks.then(|| with_a_clock(&standby, &format!("member-{place}")));
        clock.into_iter().chain([format!("--advertise={}", relays[place].address)]).collect()
    };
    let group = Group::blank(standby.clone(), addresses, options);
    group.rewrite_policy("[apps.meter]", &StandIn::entry(10_000));
    group.accept(&[]);
    _ = ["group provision", "store start"].map(|line| group.owner(line).ok());
    group.add_users(&USERS);
    let scene = &Scene { group, relays, histories: Default::default(), is_over: false.into() };
    thread::scope(|scope| {
        for caller in 0..6 {
            scope.spawn(move || call(scene, caller % 3, caller % 2));
        }
        let host = scope.spawn(|| misbehave(scene, seed, moves_clocks)).join();
        scene.is_over.store(true, SeqCst);
        host.unwrap();
    });
    for (history, user) in scene.histories.iter().zip(USERS) {
        let (call, mut last) = (history.begin(), StandIn::new(&standby, &addresses));
        assert!(last.admit());
        history.end(call, HeadStep::Read(value(last.login(user))));
        assert!(history.is_linearizable(), "seed {seed}, the head of {user}");
    }
}

fn value(head: Head) -> u64 {
    head.root().map_or(0, |root| u64::from_be_bytes(root.blob.writer[..8].try_into().unwrap()))
}

/// Each caller keeps to one member, so a member that is cut off or was paused is still asked.
fn call(scene: &Scene, place: usize, user: usize) {
    let history = &scene.histories[user];
    while !scene.is_over.load(SeqCst) {
        let mut instance = StandIn::new(&scene.group.standby, &[scene.group.hosts[place].address]);
        // A clock that has moved may refuse it.
        let mut has_lease = instance.try_to_enter(USERS[user]).is_ok();
        while has_lease && !scene.is_over.load(SeqCst) {
            // To spare the checker, and the other tests' processor.
            thread::sleep(std::time::Duration::from_millis(40));
            let call = history.begin();
            let expected = match instance.attempt(Call::ReadHead).map(|it| it.reply) {
                Some(Ok(Reply::Head(head))) => head,
                other => {
                    has_lease = !matches!(other, Some(Err(it)) if it.reason == Reason::NoLease);
                    continue;
                }
            };
            history.end(call, HeadStep::Read(value(expected)));
            let (new, call) = (StandIn::successor(expected), history.begin());
            let (from, to) = (value(expected), value(new));
            let answer = instance.attempt(Call::Commit { expected, new, bytes: 1 });
            let step = match answer.map(|it| (it.reply, it.resent)) {
                Some((Ok(Reply::Swapped { .. }), _)) => HeadStep::Swapped { from, to },
                Some((Ok(Reply::Moved), false)) => HeadStep::Refused { from },
                _ => HeadStep::InDoubt { from, to },
            };
            history.end(call, step);
        }
    }
}

fn misbehave(Scene { group, relays, histories, .. }: &Scene, seed: u64, moves_clocks: bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    let progress = || {
        let swaps = || histories.iter().map(History::swaps).sum::<usize>();
        let goal = swaps() + 8;
        wait_until("more swaps", || swaps() >= goal);
    };
    let mut deeds = [0, 0, 1, 1, 2, 3, 4, 5];
    random.shuffle(&mut deeds);
    for deed in deeds {
        let leader = group.await_whole();
        let place = if random.bool() { leader } else { random.usize(..3) };
        if moves_clocks {
            let offset = random.choice(["+0", "+3m", "-3m", "+2d", "-900d", "+80d"]).unwrap();
            set_clock(&group.standby, &format!("member-{}", random.usize(..3)), offset);
        }
        let pid = group.pid(place);
        match deed {
            0 => kill(pid),
            1 => signal(pid, Signal::STOP),
            2 => relays[place].set(Mood::Cut),
            3 => relays.iter().for_each(|relay| relay.set(Mood::Slow(random.u64(20..120)))),
            4 => relays[place].set(Mood::Replay),
            // The same command line as a voter's, and so the same address in the others' eyes.
            _ => {
                let options = [
                    format!("--advertise={}", relays[place].address),
                    format!("--peer={}", group.authority()),
                ];
                let clone = group.start_host(own_address(), &options);
                wait_until("the clone to be let in", || clone.log().contains("is in a group"));
                progress();
            }
        }
        progress();
        signal(group.pid(place), Signal::CONT);
        relays.iter().for_each(|relay| relay.set(Mood::Fair));
        progress();
    }
    (0..3)
        .filter(|_| moves_clocks)
        .for_each(|it| set_clock(&group.standby, &format!("member-{it}"), "+0"));
    group.await_whole();
}
