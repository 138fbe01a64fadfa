//! On a slow store what counts is the round trips in sequence.

use standby_vault::{Error, Vault};

use crate::world::*;

const ROWS: i64 = 200_000;

/// About 22 MB. `k` is indexed, and in no order.
fn large() -> World {
    let world = World::new();
    let script = format!(
        "CREATE TABLE big(id INTEGER PRIMARY KEY, k INTEGER, v); CREATE INDEX by_k ON big(k);
         WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
         INSERT INTO big SELECT i, i * i * 7919 % 1000003, zeroblob(90) FROM n;"
    );
    run(&mut world.open(), &script).unwrap();
    world.state().is_slow = true;
    world
}

fn round_trips<T>(world: &World, work: impl FnOnce(&mut Vault) -> T) -> (usize, T) {
    world.state().round_trips = 0;
    let mut vault = world.open();
    let result = work(&mut vault);
    (world.state().round_trips, result)
}

#[test]
fn scans_downloads_and_reads_through_an_index_fetch_ahead_and_get_the_same_answers() {
    let world = large();
    let queries = [
        ("SELECT sum(length(v)) FROM big", 40),
        ("SELECT sum(length(v)) FROM (SELECT v FROM big ORDER BY id DESC)", 40),
        (
            "SELECT sum(id + length(v)) FROM (SELECT * FROM big WHERE k > 500000 ORDER BY k LIMIT 1000)",
            90,
        ),
        (
            "SELECT sum(id + length(v)) FROM (SELECT * FROM big WHERE k < 500000 ORDER BY k DESC LIMIT 1000)",
            90,
        ),
        (
            "SELECT sum(length(v)) FROM big WHERE id IN (SELECT id * 199 FROM big WHERE id <= 1000)",
            60,
        ),
        ("SELECT count(*) FROM big INDEXED BY by_k WHERE k > 0", 60),
    ];
    for (query, most) in queries {
        world.state().is_slow = false;
        let (_, expected) = round_trips(&world, |vault| number(vault, query).unwrap());
        world.state().is_slow = true;
        let (trips, found) = round_trips(&world, |vault| number(vault, query).unwrap());
        assert!(found == expected && trips <= most, "{trips} round trips for {query}");
    }
    let mut file = Vec::new();
    let (trips, ()) = round_trips(&world, |vault| download_to(vault, &mut file).unwrap());
    assert!(trips <= 5 + file.len() / (1 << 20), "{trips} for {} bytes", file.len());
}

#[test]
fn a_login_and_a_small_write_take_few_round_trips_even_when_they_compact() {
    let world = large();
    let write =
        |vault: &mut Vault| run(vault, "INSERT INTO big(k, v) VALUES (7, zeroblob(2500))").unwrap();
    write(&mut world.open());
    let most = (0..150).map(|_| round_trips(&world, write).0).max().unwrap();
    assert!(most <= 6, "{most} round trips");
    assert_intact(&mut world.open());
}

#[test]
fn the_login_after_a_large_import_finds_the_ends_of_its_tables_at_hand() {
    let append = |vault: &mut Vault, rows: i64| {
        let script = ["a", "b", "c"].map(|table| {
            format!(
                "CREATE TABLE IF NOT EXISTS {table}(v);
                 WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
                 INSERT INTO {table} SELECT zeroblob(90) FROM n;"
            )
        });
        run(vault, &script.concat()).unwrap();
    };
    let world = World::new();
    append(&mut world.open(), 4_000);
    world.state().is_slow = true;
    assert_eq!(round_trips(&world, |vault| append(vault, 1)).0, 3);
}

#[test]
fn writes_that_wait_for_their_pages_put_off_compaction_but_not_for_ever() {
    let world = large();
    let before = world.names().len();
    let blobs_after = |n: i64| {
        let change = format!("UPDATE big SET v = randomblob(3000) WHERE id = {}", n * 7919 % ROWS);
        run(&mut world.open(), &change).unwrap();
        world.names().len()
    };
    let most = (1..200).map(blobs_after).max().unwrap() - before;
    assert!((24..=34).contains(&most), "{most} more blobs");
    assert_intact(&mut world.open());
}

#[test]
fn a_damaged_blob_that_was_only_fetched_ahead_fails_no_read() {
    let world = large();
    let last = *world.names().iter().rev().nth(2).unwrap();
    world.state().blobs.remove(&last);
    let [fast, slow] = [false, true].map(|is_slow| {
        world.state().is_slow = is_slow;
        let mut vault = world.open();
        let mut reads = |n: &i64| {
            number(
                &mut vault,
                &format!("SELECT count(v) FROM big WHERE id BETWEEN {n} AND {n} + 500"),
            )
            .is_ok()
        };
        (0..ROWS).step_by(500).take_while(|n| reads(n)).count()
    });
    assert!(slow == fast && slow < ROWS as usize / 500, "{slow} and {fast}");
}

#[test]
fn a_snapshot_is_read_while_its_vault_is_in_the_middle_of_a_write() {
    let world = large();
    let (mut vault, mut before) = (world.open(), Vec::new());
    download_to(&mut vault, &mut before).unwrap();
    let mut snapshot = vault.snapshot().unwrap();
    let (file, _) = vault
        .write::<_, Error>(|db| {
            db.execute_batch("DELETE FROM big WHERE id < 9000")?;
            snapshot.read(usize::MAX)
        })
        .unwrap();
    assert!(file == before);
}
