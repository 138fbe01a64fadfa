use standby_proto::{
    orders::{Change, Install, Order, Placed, Record},
    storage::Generation,
};

use super::{
    heads::{after, alice},
    *,
};

impl World {
    fn upgraded() -> Self {
        let world = Self::fresh();
        world.upload(&[]).unwrap();
        world.own(OwnerCommand::Start).unwrap();
        world
    }

    fn begin(&self, subject: &str) -> Order {
        let (name, subject) = ("store restore".into(), subject.into());
        let begun = self.own(OwnerCommand::Begin { name, subject, undoes: None, above: 0 });
        let Outcome::Order(order) = begun.unwrap() else { panic!() };
        order
    }

    /// Alice's record, if the change was applied.
    fn change(&self, over: Option<u64>, change: Change) -> Option<Record> {
        match self.own(OwnerCommand::Change { account: alice(), over, change }).unwrap() {
            Outcome::Changed { is_applied, record } => record.filter(|_| is_applied).map(|it| *it),
            other => panic!("{other:?}"),
        }
    }

    fn ask(&self, instance: &Instance, request: fn(Secret) -> Request) -> Reply {
        let request = request(instance.token.clone());
        self.authority.answer(Key::generate().public(), request, self.now.get()).unwrap()
    }

    /// Alice's instance under a wrapper that knows generations, and her first commit.
    fn with_a_commit(&self) -> (Instance, Head) {
        let instance = self.admitted();
        self.ask(&instance, Request::Vouch);
        let head = self.login(&instance, &self.enrol("alice", "customer")).unwrap();
        let new = after(head);
        self.swap(&instance, head, new).unwrap();
        (instance, new)
    }
}

fn install(order: Order, head: Head) -> Change {
    let (head, generation) = (Head { epoch: order.epoch, ..head }, Generation(order.epoch));
    let new = Placed { head, generation, bytes: None };
    let (only_at, found, erased) = Default::default();
    Change::Install(
        Install { order: order.id, is_recovery: false, new, only_at, found, erased }.into(),
    )
}

#[test]
fn a_restore_is_not_starved_by_writes_and_records_the_head_that_it_replaced() {
    let world = World::upgraded();
    let ((instance, saved), order) = (world.with_a_commit(), world.begin("monday"));
    let latest = after(saved);
    world.swap(&instance, saved, latest).unwrap();
    let record = world.change(Some(saved.epoch), install(order, saved)).unwrap();
    let mark = record.mark.unwrap();
    assert_eq!((mark.order, mark.replaced.unwrap().head), (order.id, latest));
    assert_eq!(record.now.head.contents, saved.contents);
    assert_eq!(world.change(Some(saved.epoch), install(order, saved)), Some(record));
}

#[test]
fn a_generation_is_installed_only_over_a_lower_epoch_and_a_resumed_order_gets_a_new_one() {
    let world = World::upgraded();
    let (_, head) = world.with_a_commit();
    let [earlier, later] = ["monday", "tuesday"].map(|it| world.begin(it));
    world.change(Some(head.epoch), install(later, head)).unwrap();
    for over in [head.epoch, later.epoch] {
        assert_eq!(world.change(Some(over), install(earlier, head)), None);
    }
    let resumed = world.begin("monday");
    assert!(resumed.id == earlier.id && resumed.epoch > later.epoch);
    world.own(OwnerCommand::Finish { order: resumed.id, settles: false }).unwrap();
    assert_ne!(world.begin("monday").id, earlier.id);
}

#[test]
fn a_lease_keeps_its_first_generation_and_an_older_wrapper_gets_no_later_one() {
    let world = World::upgraded();
    let (instance, head) = world.with_a_commit();
    world.change(Some(head.epoch), install(world.begin("monday"), head)).unwrap();
    let Reply::Located(place) = world.ask(&instance, Request::Locate) else { panic!() };
    assert_eq!(place.generation, Some(Generation::FIRST));
    let chain = world.enrol("alice", "meter");
    assert_refused(world.login(&instance, &chain), Reason::NoLease, "restored");
    assert_refused(world.login(&world.admitted(), &chain), Reason::NoLease, "newer wrapper");
}

#[test]
fn a_tombstone_drops_the_record_of_a_restore_and_nothing_from_before_it_is_put_back() {
    let world = World::upgraded();
    let (_, head) = world.with_a_commit();
    let restored = world.change(Some(head.epoch), install(world.begin("monday"), head)).unwrap();
    let over = |record: Record| Some(record.now.head.epoch);
    assert_eq!(world.change(over(restored), Change::Forget { grace: 1 }), None);
    let erased = world.change(over(restored), Change::Erase).unwrap();
    assert_eq!(erased.mark, None);
    assert_eq!(world.change(over(erased), install(world.begin("tuesday"), head)), None);

    let reopened = world.change(over(erased), Change::Reopen).unwrap();
    assert!(reopened.now.generation > erased.now.generation);
    assert_eq!(world.change(over(reopened), install(world.begin("friday"), head)), None);
    assert_eq!(world.change(over(restored), Change::Erase), None, "a late erasure");
}

#[test]
fn with_the_heads_lost_an_absent_one_is_unavailable_until_the_order_has_finished() {
    let world = World::fresh();
    world.upload(&[]).unwrap();
    world.own(OwnerCommand::Upgrade { force: false }).unwrap();
    let (order, instance, chain) =
        (world.begin("all"), world.admitted(), world.enrol("bob", "meter"));
    assert_eq!(world.login(&instance, &chain).unwrap_err().reason, Reason::NotNow);
    world.own(OwnerCommand::Finish { order: order.id, settles: true }).unwrap();
    world.login(&instance, &chain).unwrap();
}

#[test]
fn an_upgrade_waits_for_older_wrappers_unless_forced_and_then_older_orders_are_refused() {
    let world = World::new();
    let (instance, head) = world.logged_in("alice");
    let unforced = world.own(OwnerCommand::Upgrade { force: false });
    assert_refused(unforced, Reason::NotNow, "standby store upgrade");
    world.own(OwnerCommand::Upgrade { force: true }).unwrap();
    world.swap(&instance, head, after(head)).unwrap();
    for order in [
        OwnerCommand::Freeze { epoch: 9 },
        OwnerCommand::BeginEpoch { epoch: 9, replaces: Some(1) },
        OwnerCommand::Erase(alice()),
    ] {
        assert_refused(world.own(order), Reason::Invalid, "newer standby");
    }
}
