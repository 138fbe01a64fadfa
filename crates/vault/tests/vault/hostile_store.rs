//! Whatever the store does, the answer is the right data or a refusal.

use std::sync::Arc;

use standby_proto::storage::{BlobId, Contents, Head};
use standby_vault::{Error, Setup, Vault, find_root};

use crate::world::*;

/// Three commits of twenty pages, each in a blob of its own.
fn populated(user: &str) -> World {
    let world = World::new();
    let setup = || Setup { user: user.parse().unwrap(), ..world.setup() };
    world.state().terms.is_upgraded = false;
    world.open_with(setup(), None).unwrap();
    for commit in 0..3 {
        // The first makes no patch, and so leaves nothing of the empty database.
        world.state().terms.is_upgraded = commit > 0;
        run(&mut world.open_with(setup(), None).unwrap().0, &fill(20)).unwrap();
    }
    assert_eq!(world.names().len(), 3);
    world
}

fn scan(vault: &mut Vault) -> Result<i64, Error> {
    number(vault, "SELECT count(*) FROM t WHERE v = zeroblob(3000)")
}

fn log_in_and_scan(world: &World) -> Result<i64, Error> {
    scan(&mut world.login(None)?.0)
}

fn alter(world: &World, blob: BlobId, change: impl FnOnce(&mut Vec<u8>)) {
    change(Arc::make_mut(world.state().blobs.get_mut(&blob).unwrap()));
}

#[track_caller]
fn assert_names(result: Result<i64, Error>, blob: BlobId) {
    assert_fails!(result, Error::Corrupt(fault) if fault.contains(&blob.to_string()));
}

#[test]
fn a_flipped_bit_anywhere_is_refused_by_name_or_lies_in_bytes_that_are_never_served() {
    let good = populated("alice");
    let mut expected = Vec::new();
    download_to(&mut good.open(), &mut expected).unwrap();
    let (mut tried, mut refused) = (0, 0);
    for blob in good.names() {
        let len = good.state().blobs[&blob].len();
        for at in (0..len).step_by(2003) {
            let world = good.copy();
            alter(&world, blob, |bytes| bytes[at] ^= 1 << (at % 8));
            let mut served = Vec::new();
            tried += 1;
            match world.login(None).and_then(|(mut vault, _)| download_to(&mut vault, &mut served))
            {
                Ok(()) => assert!(served == expected, "{blob} at {at}"),
                Err(error) => {
                    assert_names(Err(error), blob);
                    assert!(expected.starts_with(&served));
                    refused += 1;
                }
            }
        }
    }
    assert!(refused * 10 > tried * 8, "{refused} of {tried}");
}

#[test]
fn a_flipped_bit_in_any_byte_of_the_root_or_its_trailer_fails_the_login() {
    let good = populated("alice");
    let Contents::Database(root) = good.head().contents else { panic!("no database") };
    let len = good.state().blobs[&root.blob].len();
    for at in root.offset as usize..len {
        let world = good.copy();
        alter(&world, root.blob, |bytes| bytes[at] ^= 2);
        assert_names(world.login(None).map(|_| 0), root.blob);
    }
}

#[test]
fn a_cut_shuffled_swapped_or_foreign_blob_is_refused_by_name() {
    let (good, bob) = (populated("alice"), populated("bob"));
    let names = good.names();
    for (index, blob) in names.iter().copied().enumerate() {
        let own = good.state().blobs[&blob].to_vec();
        let mut shuffled = own.clone();
        shuffled[8..8 + 20 * 4116].rotate_left(4116);
        let sibling = good.state().blobs[&names[(index + 1) % 3]].to_vec();
        let foreign = bob.names()[index];
        let foreign = bob.state().blobs[&foreign].to_vec();
        for bytes in [Vec::new(), own[..own.len() / 2].to_vec(), shuffled, sibling, foreign] {
            let world = good.copy();
            alter(&world, blob, |stored| *stored = bytes);
            assert_names(log_in_and_scan(&world), blob);
        }
    }
}

#[test]
fn the_blob_of_a_rival_attempt_at_the_same_version_is_refused() {
    let world = populated("alice");
    let rival = world.copy();
    for world in [&world, &rival] {
        let mut vault = world.open();
        run(&mut vault, &fill(20)).unwrap();
        add_row(&mut vault);
    }
    let of_version_5 = |world: &World| *world.names().iter().find(|id| id.version == 5).unwrap();
    let (ours, theirs) = (of_version_5(&world), of_version_5(&rival));
    alter(&world, ours, |bytes| *bytes = rival.state().blobs[&theirs].to_vec());
    assert_names(log_in_and_scan(&world), ours);
}

#[test]
fn a_missing_blob_is_corrupt_and_a_store_from_yesterday_is_a_rollback() {
    let world = populated("alice");
    let yesterday = world.state().blobs.clone();
    run(&mut world.open(), &fill(20)).unwrap();
    let head = world.head();
    let today = world.state().blobs.clone();

    let oldest = world.names()[0];
    world.state().blobs.remove(&oldest);
    assert_names(log_in_and_scan(&world), oldest);
    for store in [yesterday, [].into()] {
        world.state().blobs = store;
        assert_fails!(world.login(None), Error::Rollback(_));
    }
    assert_eq!(world.head(), head);
    world.state().blobs = today;
    assert_eq!(log_in_and_scan(&world).unwrap(), 80);
}

#[test]
fn damage_outranks_a_swallowed_error_and_mending_it_restores_the_same_vault() {
    let world = populated("alice");
    let (blob, head) = (world.names()[1], world.head());
    let flip = || alter(&world, blob, |bytes| bytes[40_000] ^= 1);
    let mut vault = world.open();
    flip();
    let swallow = |sql: &standby_vault::rusqlite::Connection| {
        _ = sql.execute_batch("SELECT sum(length(v)) FROM t");
        Ok(0)
    };
    assert_names(vault.read(swallow), blob);
    assert_names(vault.write(swallow).map(|(zero, _)| zero), blob);
    assert_eq!(world.head(), head);
    flip();
    assert_eq!(scan(&mut vault).unwrap(), 60);
    add_row(&mut vault);
}

#[test]
fn compaction_does_not_drop_a_damaged_page() {
    let world = populated("alice");
    let blob = world.names()[1];
    let flip = || alter(&world, blob, |bytes| bytes[8 + 4116 * 5] ^= 1);
    let mut vault = world.open();
    flip();
    let script = "UPDATE t SET v = randomblob(3000) WHERE id BETWEEN 27 AND 50;
                  UPDATE t SET v = randomblob(3000) WHERE id <= 10";
    assert_names(run(&mut vault, script).map(|_| 0), blob);
    flip();
    run(&mut vault, script).unwrap();
    assert!(!world.names().contains(&blob));
    assert_eq!(log_in_and_scan(&world).unwrap(), 26);
}

#[test]
fn an_authority_that_has_forgotten_the_user_creates_nothing_beside_their_blobs() {
    let world = populated("alice");
    let names = world.names();
    for epoch in [0, 1, 2] {
        world.state().head = Head { epoch, version: 0, contents: Contents::Empty };
        assert_fails!(world.login(None), Error::Rollback(_));
        assert_eq!((world.names(), world.head().version), (names.clone(), 0));
    }
}

#[test]
fn a_database_does_not_open_as_another_users_or_another_applications() {
    let world = populated("bob");
    assert_fails!(world.login(None), Error::WrongKey);
    let (app, user) = ("sql".parse().unwrap(), "bob".parse().unwrap());
    assert_fails!(world.open_with(Setup { app, user, ..world.setup() }, None), Error::WrongKey);
}

#[test]
fn recovery_finds_the_root_of_a_whole_last_blob_only() {
    let world = World::new();
    world.open();
    run(&mut world.open(), &fill(600)).unwrap();
    let mut blobs = world.state().blobs.clone();
    blobs.retain(|blob, _| blob.version == 2);
    let roots: Vec<_> = blobs.iter().filter_map(|(id, bytes)| find_root(*id, bytes)).collect();
    assert_eq!((blobs.len(), roots.len()), (2, 1));
    assert_eq!(Contents::Database(roots[0]), world.head().contents);
    let whole = &blobs[&roots[0].blob];
    for len in (0..30).chain(whole.len() - 500..whole.len()) {
        assert_eq!(find_root(roots[0].blob, &whole[..len]), None);
    }
}

#[test]
fn a_root_forged_before_a_recovery_is_refused_when_it_is_opened() {
    let good = populated("alice");
    let Contents::Database(root) = good.head().contents else { panic!("no database") };
    for at in root.offset..root.offset + root.len {
        let world = good.copy();
        alter(&world, root.blob, |bytes| bytes[at as usize] ^= 1);
        let found = find_root(root.blob, &world.state().blobs[&root.blob]);
        let Some(forged) = found else { continue };
        world.state().head.contents = Contents::Database(forged);
        assert_fails!(
            world.login(None),
            Error::Corrupt(_)
                | Error::WrongKey
                | Error::WrongKeyOrSecret(_)
                | Error::Newer(_)
                | Error::Refused(_)
        );
    }
}
