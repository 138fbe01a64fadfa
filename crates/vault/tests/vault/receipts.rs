//! A client's receipt against an authority that was rolled back, restored or recovered.

use standby_proto::storage::{Head, Receipt};
use standby_vault::Error;

use crate::world::*;

fn restored(world: &World, receipt: Receipt) -> Result<bool, Error> {
    let at_opening = world.login(Some(receipt)).map(|(_, entry)| entry.restored);
    let later = world.open().enter(
        world.head(),
        world.setup().secrets,
        &role("meter"),
        &key(1),
        Some(receipt),
    );
    assert_eq!(format!("{at_opening:?}"), format!("{:?}", later.map(|entry| entry.restored)));
    at_opening
}

#[test]
fn every_receipt_ever_given_is_accepted_and_no_other() {
    let world = World::new();
    let mut receipts = Vec::new();
    for commits in [2, 0, 1, 3, 0, 1] {
        let (mut vault, entry) = world.login(None).unwrap();
        receipts.push(entry.receipt);
        assert_fails!(run(&mut vault, "NOT SQL"), Error::Sql(_));
        receipts.extend((0..commits).map(|_| add_row(&mut vault)));
    }
    for receipt in &receipts {
        for version in (1..=10).chain([u64::MAX]) {
            let shown = Receipt { version, ..*receipt };
            if receipts.contains(&shown) {
                assert!(!restored(&world, shown).unwrap());
            } else {
                assert_fails!(restored(&world, shown), Error::Rollback(_));
            }
        }
    }
}

#[test]
fn a_rollback_of_store_and_authority_shows_even_after_another_client_has_written() {
    let world = World::new();
    let mut vault = world.open();
    let kept = add_row(&mut vault);
    let yesterday = world.copy();
    let lost = add_row(&mut vault);
    for _ in 0..3 {
        assert_fails!(restored(&yesterday, lost), Error::Rollback(_));
        assert!(!restored(&yesterday, kept).unwrap());
        add_row(&mut yesterday.open());
    }
    assert!(yesterday.head().version > lost.version);
}

#[test]
fn a_receipt_stops_a_new_database_from_standing_in_for_a_wiped_one() {
    let receipt = add_row(&mut World::new().open());
    let wiped = World::new();
    assert_fails!(wiped.login(Some(receipt)), Error::Rollback(_));
    assert_eq!((wiped.head().version, wiped.names().len()), (0, 0));
    add_row(&mut wiped.open());
    assert_fails!(restored(&wiped, receipt), Error::Rollback(_));
}

#[test]
fn a_restore_tells_just_the_clients_whose_commits_it_lost() {
    for version in [2, 50] {
        let world = World::new();
        let mut vault = world.open();
        let kept = add_row(&mut vault);
        let backup = world.copy();
        let lost = add_row(&mut vault);
        let head = Head { epoch: 2, version, ..backup.head() };
        backup.state().head = head;
        let fresh = backup.login(Some(lost)).unwrap().1.receipt;
        for written in 0..3 {
            assert!(restored(&backup, lost).unwrap());
            assert!(!restored(&backup, kept).unwrap());
            assert!(!restored(&backup, fresh).unwrap());
            let mut vault = backup.open();
            assert_eq!(rows(&mut vault).unwrap(), 1 + written);
            let receipt = add_row(&mut vault);
            assert_eq!((receipt.epoch, receipt.version), (2, version + 1 + written as u64));
            vault.close();
        }
        // The authority goes back to before the restore.
        assert_fails!(restored(&world, fresh), Error::Rollback(_));
    }
}

#[test]
fn a_wrong_key_learns_nothing_of_the_history() {
    let world = World::new();
    let mut vault = world.open();
    let ahead = Receipt { epoch: 1, version: 99, run: 0 };
    assert_fails!(
        vault.enter(world.head(), world.setup().secrets, &role("meter"), &key(9), Some(ahead)),
        Error::WrongKey
    );
}
