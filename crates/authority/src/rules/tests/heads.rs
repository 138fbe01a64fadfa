use standby_proto::{
    operator::Account,
    storage::{BlobId, Contents, RootRef},
};

use super::*;

pub(super) fn after(head: Head) -> Head {
    let version = head.version + 1;
    let blob =
        BlobId { epoch: head.epoch, version, writer: standby_proto::random_bytes(), part: 0 };
    let contents = Contents::Database(RootRef { blob, offset: 0, len: 0, hash: CODE });
    Head { version, contents, ..head }
}

pub(super) fn alice() -> Account {
    Account { app: "meter".parse().unwrap(), user: "alice".parse().unwrap() }
}

impl World {
    /// Whether blobs may be deleted, if the swap succeeded.
    pub(super) fn swap(&self, instance: &Instance, expected: Head, new: Head) -> Option<bool> {
        match self.call(instance, Call::Swap { expected, new }).unwrap() {
            Reply::Swapped { may_delete } => Some(may_delete),
            Reply::Moved => None,
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn of_two_instances_one_swap_wins_and_resending_it_still_succeeds() {
    let world = World::new();
    let ((winner, head), (loser, _)) = (world.logged_in("alice"), world.logged_in("alice"));
    let new = after(head);
    assert!(world.swap(&winner, head, new).is_some());
    assert!(world.swap(&loser, head, after(head)).is_none());
    assert_eq!(world.swap(&winner, head, new), Some(false));
    assert_eq!(world.logged_in("alice").1, new);
    assert_eq!(world.logged_in("bob").1, head);
}

#[test]
fn a_head_cannot_go_back_or_skip() {
    let world = World::new();
    let (instance, expected) = world.logged_in("alice");
    for new in [expected, after(after(expected)), Head { epoch: 9, ..after(expected) }] {
        assert_refused(
            world.call(&instance, Call::Swap { expected, new }),
            Reason::Invalid,
            "follow",
        );
    }
}

#[test]
fn fresh_state_creates_nothing_until_the_owner_begins_an_epoch() {
    let world = World::fresh();
    world.upload(&[]).unwrap();
    let (instance, chain) = (world.admitted(), world.enrol("alice", "meter"));
    assert_refused(world.login(&instance, &chain), Reason::NotNow, "standby store start");

    let begin = || OwnerCommand::BeginEpoch { epoch: 1, replaces: None };
    let operator = world.deployment.operator_key().unwrap();
    assert_refused(world.command(&operator, Command::Owner(begin())), Reason::Denied, "owner");
    world.own(begin()).unwrap();
    assert!(world.login(&instance, &chain).is_ok());
    let again = OwnerCommand::BeginEpoch { epoch: 2, replaces: None };
    assert_refused(world.own(again), Reason::Invalid, "already has heads");
}

#[test]
fn a_new_epoch_replaces_every_head_at_once_and_supersedes_running_instances() {
    let world = World::new();
    let (instance, empty) = world.logged_in("alice");
    let first = after(empty);
    let second = after(first);
    world.swap(&instance, empty, first).unwrap();
    world.own(OwnerCommand::StageHeads { epoch: 2, heads: vec![(alice(), first)] }).unwrap();
    world.swap(&instance, first, second).unwrap();

    world.own(OwnerCommand::Freeze { epoch: 2 }).unwrap();
    world.own(OwnerCommand::BeginEpoch { epoch: 2, replaces: Some(1) }).unwrap();
    assert!(world.swap(&instance, second, after(second)).is_none());
    assert_eq!(world.logged_in("alice").1, Head { epoch: 2, ..first });
    let late = OwnerCommand::StageHeads { epoch: 2, heads: vec![(alice(), empty)] };
    assert_refused(world.own(late), Reason::Invalid, "not later");
}

#[test]
fn no_head_moves_under_a_freeze_and_no_epoch_begins_once_one_may_have() {
    let world = World::new();
    let (instance, empty) = world.logged_in("alice");
    let (first, begin) =
        (after(empty), |epoch| OwnerCommand::BeginEpoch { epoch, replaces: Some(1) });
    let is_frozen = || {
        let swap = world.call(&instance, Call::Swap { expected: empty, new: first });
        assert_refused(swap, Reason::NotNow, "restoring");
        assert_refused(world.own(OwnerCommand::Erase(alice())), Reason::NotNow, "restoring");
    };
    assert_refused(world.own(begin(2)), Reason::Invalid, "may have moved");
    world.own(OwnerCommand::Freeze { epoch: 2 }).unwrap();
    world.wait(100);
    world.own(OwnerCommand::StageHeads { epoch: 2, heads: Vec::new() }).unwrap();
    world.own(OwnerCommand::Thaw { epoch: 3 }).unwrap();
    world.wait(119);
    is_frozen();

    world.wait(1);
    world.swap(&instance, empty, first).unwrap();
    world.own(OwnerCommand::StageHeads { epoch: 2, heads: Vec::new() }).unwrap();
    assert_refused(world.own(begin(2)), Reason::Invalid, "may have moved");

    world.own(OwnerCommand::Freeze { epoch: 3 }).unwrap();
    world.own(OwnerCommand::Freeze { epoch: 4 }).unwrap();
    assert_refused(world.own(begin(3)), Reason::Invalid, "may have moved");
    world.own(OwnerCommand::Thaw { epoch: 4 }).unwrap();
    world.swap(&instance, first, after(first)).unwrap();
}

#[test]
fn two_orders_that_ask_for_one_epoch_get_two_and_only_the_later_begins() {
    let world = World::new();
    let [first, second] = [(); 2].map(|()| match world.own(OwnerCommand::Freeze { epoch: 2 }) {
        Ok(Outcome::Epoch(epoch)) => OwnerCommand::BeginEpoch { epoch, replaces: Some(1) },
        other => panic!("{other:?}"),
    });
    world.own(second).unwrap();
    assert_refused(world.own(first), Reason::Invalid, "run this again");
}

#[test]
fn no_instance_can_replace_a_tombstone_and_versions_go_on_after_it() {
    let world = World::new();
    world.own(OwnerCommand::Erase(alice())).unwrap();
    let (instance, expected) = world.logged_in("alice");
    let swap = Call::Swap { expected, new: after(expected) };
    assert_refused(world.call(&instance, swap), Reason::Invalid, "");
    world.own(OwnerCommand::Reopen(alice())).unwrap();
    assert_eq!(
        world.logged_in("alice").1,
        Head { epoch: 1, version: 2, contents: Contents::Empty }
    );
}

#[test]
fn deletion_resumes_when_every_backup_has_ended_or_timed_out() {
    let world = World::new();
    let (instance, head) = world.logged_in("alice");
    let head = Cell::new(head);
    let may_delete = || {
        let new = after(head.get());
        world.swap(&instance, head.replace(new), new).unwrap()
    };
    let pause = |backup, seconds| {
        world.operate(OperatorCommand::PauseDeletion { backup, seconds }).unwrap();
        may_delete()
    };
    assert!(!pause(1, 1000) && !pause(2, 60) && !pause(1, 0));
    world.wait(60);
    assert!(may_delete());
}
