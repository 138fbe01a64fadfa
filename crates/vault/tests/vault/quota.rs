//! A quota stops growth, and nothing else.

use standby_proto::Digest;
use standby_vault::{Error, Once};

use crate::world::*;

const QUOTA: u64 = 100 * 4096;

#[test]
fn at_or_over_its_quota_a_database_can_be_read_changed_emptied_and_filled_again() {
    let world = World::new();
    run(&mut world.open(), &fill(200)).unwrap();
    world.state().terms.quota = Some(QUOTA);
    let mut vault = world.open();
    assert_fails!(run(&mut vault, &fill(1)), Error::TooLarge(cause) if cause.contains("quota"));
    assert_eq!(rows(&mut vault).unwrap(), 200);
    download_to(&mut vault, &mut Vec::new()).unwrap();
    vault.add_slot("spare", &role("meter"), &key(2)).unwrap();
    run(&mut vault, "UPDATE t SET v = randomblob(3000)").unwrap();
    // Its reply takes pages, and a table is made for it.
    let once = Once { key: Digest::of(b"key"), request: Digest::of(b"request") };
    let delete = vault.write_once::<Error>(once, |sql| {
        Ok(sql.execute("DELETE FROM t WHERE id = 1", []).map(|_| vec![7; 20_000])?)
    });
    delete.unwrap();

    run(&mut vault, "DELETE FROM t WHERE id > 50").unwrap();
    let usage = vault.usage().unwrap();
    assert!(usage.quota == QUOTA && (50 * 4096..70 * 4096).contains(&usage.bytes), "{usage:?}");
    while run(&mut vault, &fill(1)).is_ok() {}
    assert_eq!(vault.usage().unwrap().bytes, QUOTA);
}

#[test]
fn a_transaction_far_past_the_quota_is_stopped_early_and_leaves_nothing() {
    let world = World::new();
    world.state().terms.quota = Some(QUOTA);
    let mut vault = world.open();
    assert_fails!(run(&mut vault, &fill(100_000)), Error::TooLarge(_));
    let state = world.state();
    assert!(state.bytes_put < 20 << 20 && state.stored_bytes() < 50_000);
}

#[test]
fn stored_replies_take_none_of_the_quota_and_no_more_room_than_it() {
    let world = World::new();
    world.state().terms.quota = Some(QUOTA);
    let mut vault = world.open();
    let empty = vault.usage().unwrap().bytes;
    for number in 0..40 {
        let once = Once { key: Digest::of(&[number]), request: Digest::of(b"request") };
        vault.write_once::<Error>(once, |_| Ok(vec![7; 100_000])).unwrap();
    }
    assert_eq!(vault.usage().unwrap().bytes, empty);
    assert!(size(&mut vault) < 2 * QUOTA as usize);
    run(&mut vault, &fill(90)).unwrap();
}
