//! Failures at every step, and rival writers.

use standby_proto::Digest;
use standby_vault::{Error, Once, Swap, Vault};

use crate::world::*;

/// Fails each call that `script`'s commit makes, in each way. The sum of `id` tells the states apart.
fn fail_every_step(start: &World, script: &str) -> Vec<Call> {
    let state = |vault: &mut Vault| number(vault, "SELECT sum(id * length(v)) FROM t").unwrap();
    let before = state(&mut start.copy().open());
    let rehearsal = start.copy();
    let mut vault = rehearsal.open();
    let first = rehearsal.state().calls.len();
    run(&mut vault, script).unwrap();
    let calls = rehearsal.state().calls.clone();
    let after = state(&mut vault);
    assert_ne!(before, after);

    for (at, call) in calls.iter().copied().enumerate().skip(first) {
        for (lands, fatal) in [(false, false), (false, true), (true, false), (true, true)] {
            if lands && matches!(call, Call::Get | Call::List) {
                continue;
            }
            let world = start.copy();
            let mut vault = world.open();
            let failure = Failure { at, lands, fatal };
            world.state().failure = Some(failure);
            let result = run(&mut vault, script);
            world.state().failure = None;
            let expected = match (call, &result) {
                (Call::Get | Call::Put, Err(Error::Unavailable(_))) => before,
                (Call::Swap, Err(Error::InDoubt)) if lands => after,
                (Call::Swap, Err(Error::InDoubt)) => before,
                (Call::Delete | Call::List, Ok(_)) => after,
                other => panic!("{failure:?} gave {other:?}"),
            };
            let mut reopened = world.copy().open();
            assert_eq!(state(&mut reopened), expected, "{failure:?} at {call:?}");
            assert_intact(&mut reopened);
            if !fatal && matches!(call, Call::Get | Call::Put) {
                run(&mut vault, script).unwrap();
                assert_eq!(state(&mut world.open()), after, "retry of {failure:?}");
            }
        }
    }
    calls[first..].to_vec()
}

#[test]
fn a_failure_at_any_step_of_a_commit_of_several_blobs_leaves_all_or_nothing() {
    let world = World::new();
    run(&mut world.open(), &fill(20)).unwrap();
    let calls = fail_every_step(&world, &format!("UPDATE t SET v = 'new'; {}", fill(800)));
    assert_eq!(calls.iter().filter(|call| **call == Call::Put).count(), 2);
}

#[test]
fn a_failure_at_any_step_of_an_evacuation_loses_nothing() {
    let world = World::new();
    let first = run(&mut world.open(), &fill(60)).unwrap();
    let script = "UPDATE t SET v = format('%.2999c', 'x') WHERE id > 20";
    fail_every_step(&world, script);
    run(&mut world.open(), script).unwrap();
    assert!(
        world.names().iter().all(|blob| blob.version != first.version),
        "nothing was evacuated"
    );
}

#[test]
fn a_failure_at_any_step_of_a_merge_loses_nothing() {
    let world = World::new();
    run(&mut world.open(), &fill(300)).unwrap();
    for _ in 0..40 {
        let before = world.copy();
        run(&mut world.open(), &fill(2)).unwrap();
        if world.names().len() + 4 < before.names().len() {
            fail_every_step(&before, &fill(2));
            return;
        }
    }
    panic!("nothing was merged");
}

#[test]
fn a_crash_at_any_step_of_creation_lets_the_next_login_succeed() {
    let rehearsal = World::new();
    rehearsal.open();
    assert_eq!(rehearsal.state().calls, [Call::List, Call::Put, Call::Swap]);
    for (at, lands) in (0..3).flat_map(|at| [(at, false), (at, true)]) {
        let world = World::new();
        world.state().failure = Some(Failure { at, lands, fatal: true });
        assert_fails!(world.login(None), Error::Unavailable(_) | Error::InDoubt);
        world.state().failure = None;
        let mut vault = world.open();
        assert_eq!(add_row(&mut vault).version, 2);
        vault.close();
        assert!(world.names().iter().filter(|blob| blob.version == 1).count() <= 1);
    }
}

/// Leaves a swap in flight.
fn write_in_doubt(world: &World) -> Vault {
    let mut vault = world.open();
    add_row(&mut vault);
    let rehearsal = world.state().calls.len();
    world.state().failure = Some(Failure { at: rehearsal + 1, lands: false, fatal: false });
    assert_fails!(run(&mut vault, "INSERT INTO t VALUES (70, 'late')"), Error::InDoubt);
    vault
}

#[test]
fn a_vault_in_doubt_does_nothing_more_so_its_swap_can_land_late() {
    let world = World::new();
    let mut vault = write_in_doubt(&world);
    let calls = world.state().calls.len();
    assert_fails!(rows(&mut vault), Error::InDoubt);
    assert_fails!(run(&mut vault, ""), Error::InDoubt);
    assert_fails!(vault.erase(), Error::InDoubt);
    vault.close();
    assert_eq!(world.state().calls.len(), calls);

    let mut successor = world.open();
    assert_eq!(rows(&mut successor).unwrap(), 1);
    world.open().close();
    assert_ne!(world.state().deliver_swap(), Swap::Lost);
    assert_fails!(rows(&mut successor), Error::Superseded);
    assert_eq!(number(&mut world.open(), "SELECT max(id) FROM t").unwrap(), 70);
}

#[test]
fn a_swap_that_arrives_after_another_commit_is_lost_and_its_blobs_are_swept() {
    let world = World::new();
    drop(write_in_doubt(&world));
    let late = world.state().in_flight;
    let stray = *world.names().last().unwrap();
    let mut successor = world.open();
    add_row(&mut successor);
    successor.close();
    assert!(!world.names().contains(&stray));
    world.state().in_flight = late;
    assert_eq!(world.state().deliver_swap(), Swap::Lost);
    assert_eq!(number(&mut world.open(), "SELECT max(id) FROM t").unwrap(), 2);
}

#[test]
fn a_full_disk_fails_the_write_even_if_the_error_is_swallowed_and_frees_what_it_took() {
    let world = World::new();
    let mut vault = world.open();
    let names = world.names();
    world.state().capacity = 3 << 20;
    let swallowing = vault.write(|sql| {
        _ = sql.execute_batch(&fill(2500));
        _ = sql.execute_batch("INSERT INTO t(v) VALUES ('after')");
        Ok(())
    });
    assert_fails!(swallowing, Error::Unavailable(cause) if cause == "the disk is full");
    assert_eq!(world.names(), names);
    add_row(&mut vault);
    assert_eq!(rows(&mut world.open()).unwrap(), 1);
}

#[test]
fn an_absent_authority_stops_reads_until_it_is_back() {
    let world = World::new();
    let mut vault = world.open();
    assert_eq!(rows(&mut vault).unwrap(), 0);
    world.state().failure = Some(Failure { at: 0, lands: false, fatal: true });
    assert_fails!(rows(&mut vault), Error::Unavailable(_));
    world.state().failure = None;
    assert_eq!(rows(&mut vault).unwrap(), 0);
}

#[test]
fn a_write_once_asks_the_authority_once_and_a_superseded_vault_gives_no_kept_reply() {
    let world = World::new();
    let once = Once { key: Digest::of(b"key"), request: Digest::of(b"request") };
    let write = |vault: &mut Vault| vault.write_once(once, |_| Ok::<_, Error>(b"reply".into()));
    let mut vault = world.open();
    let reads = world.count(Call::Read);
    let first = write(&mut vault).unwrap();
    assert_eq!(world.count(Call::Read), reads);
    assert_eq!(write(&mut vault).unwrap(), first);
    add_row(&mut world.open());
    assert_fails!(write(&mut vault), Error::Superseded);
}

#[test]
fn of_two_vaults_one_commits_and_the_other_is_superseded_in_everything() {
    let world = World::new();
    add_row(&mut world.open());
    type Operation<'a> = &'a dyn Fn(&mut Vault) -> Result<(), Error>;
    let operations: [Operation; 8] = [
        &|vault| rows(vault).map(drop),
        &|vault| run(vault, "INSERT INTO t VALUES (70, 'fork')").map(drop),
        &|vault| run(vault, "INSERT INTO t VALUES (1, 'a stale conflict')").map(drop),
        &|vault| {
            vault
                .enter(world.head(), world.setup().secrets, &role("meter"), &key(1), None)
                .map(drop)
        },
        &|vault| vault.slots().map(drop),
        &|vault| vault.remove_slots(&[]).map(drop),
        &|vault| download_to(vault, &mut Vec::new()),
        &|vault| vault.erase(),
    ];
    for operation in operations {
        let (mut winner, mut loser) = (world.open(), world.open());
        rows(&mut loser).unwrap();
        add_row(&mut winner);
        let (head, names) = (world.head(), world.names());
        assert_fails!(operation(&mut loser), Error::Superseded);
        assert_fails!(rows(&mut loser), Error::Superseded);
        loser.close();
        assert_eq!(world.head(), head);
        assert!(names.iter().all(|blob| world.names().contains(blob)));
    }
    assert_eq!(number(&mut world.open(), "SELECT max(id) FROM t").unwrap(), 9);
}

#[test]
fn a_blob_that_a_newer_commit_deleted_means_superseded_and_not_corrupt() {
    let world = World::new();
    let empty = world.head();
    run(&mut world.open(), &fill(100)).unwrap();
    let old = world.head();
    let read = world.open().read(|sql| {
        run(&mut world.open(), "UPDATE t SET v = randomblob(3000)").unwrap();
        Ok(sql.execute_batch("SELECT sum(length(v)) FROM t")?)
    });
    assert_fails!(read, Error::Superseded);
    for head in [empty, old] {
        let opened = Vault::open(world.setup(), head, &role("meter"), &key(1), None);
        assert_fails!(opened, Error::Superseded);
    }
}

#[test]
fn a_declined_swap_leaves_its_blobs_for_a_recovery_but_only_once_and_the_vault_goes_on() {
    let world = World::new();
    let mut vault = world.open();
    let before = world.state().stored_bytes();
    world.state().declining = true;
    assert_fails!(run(&mut vault, &fill(600)), Error::Unavailable(_));
    let left = world.state().stored_bytes();
    assert_fails!(run(&mut vault, &fill(600)), Error::Unavailable(_));
    assert!(left > 10 * before && world.state().stored_bytes() == left);
    world.state().declining = false;
    assert_eq!(rows(&mut vault).unwrap(), 0);
    add_row(&mut vault);
    vault.close();
    assert!(world.state().stored_bytes() < 10 * before);
    assert_eq!(rows(&mut world.open()).unwrap(), 1);
}

#[test]
fn a_vault_that_closes_after_a_restore_leaves_the_restored_blobs_alone() {
    let world = World::new();
    let mut vault = world.open();
    let (mut head, backup) = (world.head(), world.state().blobs.clone());
    (0..40).for_each(|_| _ = add_row(&mut vault));
    (head.epoch, head.version) = (head.epoch + 1, world.head().version);
    world.state().head = head;
    world.state().blobs.extend(backup);
    vault.close();
    assert_eq!(rows(&mut world.open()).unwrap(), 0);
}
