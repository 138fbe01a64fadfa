//! What grows with the database and its age, and what must not.

use standby_proto::storage::BlobId;

use crate::world::*;

fn small_commit(world: &World) {
    let mut vault = world.open();
    run(&mut vault, "INSERT INTO t(v) VALUES (zeroblob(700))").unwrap();
    vault.close();
}

#[test]
fn a_commit_for_each_opening_leaves_few_blobs_little_waste_and_small_commits() {
    for pages in [20, 3000] {
        let world = World::new();
        run(&mut world.open(), &fill(pages)).unwrap();
        world.state().bytes_put = 0;
        for commit in 0..1200 {
            small_commit(&world);
            let len = crate::world::size(&mut world.open());
            let state = world.state();
            assert!(state.blobs.len() <= 18 + len / (1 << 20), "{} at {commit}", state.blobs.len());
            // A small blob keeps the root that it was written with.
            let most = 2 * len + state.blobs.len() * 4096;
            assert!(state.stored_bytes() <= most, "{} of {len}", state.stored_bytes());
        }
        let per_commit = world.state().bytes_put / 1200;
        assert!(per_commit < 4 * 4096, "{per_commit} bytes for each commit");
        assert_eq!(rows(&mut world.open()).unwrap(), pages as i64 + 1200);
        assert_intact(&mut world.open());
    }
}

#[test]
fn compaction_keeps_up_with_scattered_updates() {
    let world = World::new();
    let mut vault = world.open();
    run(&mut vault, &fill(2500)).unwrap();
    let len = crate::world::size(&mut vault);
    for step in [2, 3, 5, 7, 11, 13, 2, 17, 97, 3, 101, 4] {
        run(&mut vault, &format!("UPDATE t SET v = randomblob(3000) WHERE id % {step} = 1"))
            .unwrap();
        let stored = world.state().stored_bytes();
        assert!(stored < len * 14 / 10, "{stored} of {len} after every {step}th row");
    }
    assert_intact(&mut world.open());
}

#[test]
fn a_login_takes_one_get_at_any_size_and_few_more_with_an_old_receipt() {
    let world = World::new();
    let oldest = world.login(None).unwrap().1.receipt;
    for pages in [1, 100, 5000] {
        let latest = run(&mut world.open(), &fill(pages)).unwrap();
        for receipt in [None, Some(latest)] {
            world.state().calls.clear();
            world.login(receipt).unwrap().0.close();
            assert_eq!(world.state().calls, [Call::Get]);
        }
        world.state().calls.clear();
        world.login(Some(oldest)).unwrap();
        assert!(world.count(Call::Get) <= 4, "{:?}", world.state().calls);
    }
}

#[test]
fn a_small_blob_takes_one_get_in_whatever_order_its_pages_are_read() {
    let world = World::new();
    run(&mut world.open(), &fill(18)).unwrap();
    let mut vault = world.open();
    world.state().calls.clear();
    let backwards = "SELECT sum(n) FROM (SELECT length(v) AS n FROM t ORDER BY id DESC LIMIT 99)";
    assert_eq!(number(&mut vault, backwards).unwrap(), 54_000);
    let (gets, blobs) = (world.count(Call::Get), world.state().blobs.len());
    assert!(gets <= blobs, "{gets} gets of {blobs} blobs");
}

#[test]
fn a_scan_reads_ahead() {
    let world = World::new();
    run(&mut world.open(), &fill(3000)).unwrap();
    let mut vault = world.open();
    world.state().calls.clear();
    assert_eq!(number(&mut vault, "SELECT sum(length(v)) FROM t").unwrap(), 9_000_000);
    assert!(world.count(Call::Get) < 100, "{} gets", world.count(Call::Get));
}

#[test]
fn pages_that_spilled_and_were_undone_take_no_space() {
    let world = World::new();
    run(&mut world.open(), &format!("SAVEPOINT s; {} ROLLBACK TO s;", fill(2000))).unwrap();
    add_row(&mut world.open());
    assert!(world.state().bytes_put > 4 << 20, "nothing spilled");
    assert!(world.state().stored_bytes() < 100_000);
}

#[test]
fn nothing_is_deleted_during_a_backup_and_all_of_it_afterwards() {
    let world = World::new();
    small_commit(&world);
    world.state().paused = true;
    let copied_head = world.head();
    world.state().calls.clear();
    (0..70).for_each(|_| small_commit(&world));
    assert_eq!(world.count(Call::Delete), 0);
    let backup = world.copy();
    backup.state().head = copied_head;
    assert_eq!(rows(&mut backup.open()).unwrap(), 1);

    world.state().paused = false;
    small_commit(&world);
    assert!(world.names().len() <= 18);
    assert_eq!(rows(&mut world.open()).unwrap(), 72);
}

#[test]
fn a_vault_that_never_closes_sweeps_strays_and_those_of_earlier_epochs_once_it_is_upgraded() {
    for is_upgraded in [false, true] {
        let world = World::new();
        world.state().terms.is_upgraded = is_upgraded;
        let mut vault = world.open();
        let strays = [(1, 3), (0, 300), (2, 3), (1, 65)].map(|(epoch, version)| {
            let blob = BlobId { epoch, version, writer: [7; 16], part: 0 };
            world.state().blobs.insert(blob, Vec::new().into());
            blob
        });
        while add_row(&mut vault).version < 64 {}
        assert_eq!(
            strays.map(|blob| world.names().contains(&blob)),
            [false, !is_upgraded, true, true]
        );
    }
}

#[test]
fn a_write_fetches_together_what_the_last_opening_used() {
    let world = World::new();
    let tables = || (0..8).map(|table| format!("t{table}"));
    for table in tables() {
        let make = format!("CREATE TABLE {table} AS SELECT randomblob(120000) AS v");
        run(&mut world.open(), &make).unwrap();
    }
    let change: String = tables().map(|it| format!("INSERT INTO {it} VALUES (1);")).collect();
    run(&mut world.open(), &change).unwrap();
    let mut vault = world.open();
    world.state().round_trips = 0;
    run(&mut vault, &change).unwrap();
    let trips = world.state().round_trips;
    assert!(trips <= 3, "{trips} round trips");
}
