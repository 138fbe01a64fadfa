//! Seeded random SQL gives the same results in a vault as in plain SQLite.

use fastrand::Rng;
use standby_vault::{
    Error,
    rusqlite::{Connection, types::Value},
};

use crate::world::*;

#[test]
fn random_transactions_match_plain_sqlite() {
    for seed in 0..6 {
        compare(seed);
    }
}

fn compare(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let world = World::new();
    let mut vault = world.open();
    let plain = Connection::open_in_memory().unwrap();
    plain.execute_batch(SCHEMA).unwrap();
    for round in 0..40 {
        let statements: Vec<_> = (0..rng.usize(1..10)).map(|_| statement(&mut rng)).collect();
        let abandon = rng.u8(..8) == 0;
        let context = format!("seed {seed}, round {round}: {statements:#?}");
        let apply = |sql: &Connection| -> Vec<_> {
            let outcome =
                |text: &String| sql.execute_batch(text).map_err(|error| error.to_string());
            statements.iter().map(outcome).collect()
        };

        plain.execute_batch("BEGIN").unwrap();
        let expected = apply(&plain);
        plain.execute_batch(if abandon { "ROLLBACK" } else { "COMMIT" }).unwrap();
        let written = vault.write(|sql| {
            assert_eq!(apply(sql), expected, "{context}");
            if abandon { Err(Error::Refused("abandoned".into())) } else { Ok(()) }
        });
        assert_eq!(written.is_err(), abandon, "{context}: {written:?}");

        match rng.u8(..6) {
            0 => vault = world.open(),
            1 => std::mem::replace(&mut vault, world.open()).close(),
            _ => {}
        }
        let found = vault.read(|sql| Ok::<_, Error>(contents(sql))).unwrap();
        assert!(found == contents(&plain), "{context}");
    }
    assert_intact(&mut world.open());
    crate::format::assert_documented(&world);
}

fn statement(rng: &mut Rng) -> String {
    let (start, salt, step) = (rng.u32(..3000), rng.u32(..), rng.u32(1..9));
    // Some statements outgrow SQLite's cache, so that their pages spill before they are undone.
    let (count, size) =
        rng.choice([(3, 10), (200, 60), (40, 900), (5, 20_000), (500, 9000)]).unwrap();
    let value = format!("printf('%d %.*c %d', id + {salt}, {size}, 'x', {salt})");
    let series = format!(
        "WITH RECURSIVE n(id) AS (VALUES ({start}) UNION ALL SELECT id + {step} FROM n LIMIT {count})"
    );
    let some = format!("id IN (SELECT id FROM t WHERE id > {start} ORDER BY id LIMIT {count})");
    match rng.u8(..16) {
        0 | 1 => format!("{series} INSERT OR REPLACE INTO t SELECT id, {value} FROM n"),
        2 | 3 => format!("{series} INSERT INTO t SELECT id, {value} FROM n"),
        4 => format!("{series} INSERT OR FAIL INTO t SELECT id, {value} FROM n"),
        5 => format!("UPDATE t SET v = {value} WHERE {some}"),
        6 => format!(
            "UPDATE t SET v = iif(id < (SELECT max(id) FROM t), {value}, json('not json'))
             WHERE {some} OR id = (SELECT max(id) FROM t)"
        ),
        7 => format!("DELETE FROM t WHERE id % {step} = 0"),
        8 => format!("DELETE FROM t WHERE {some}"),
        9 => "CREATE INDEX by_start ON t(substr(v, 1, 40))".into(),
        10 => "DROP INDEX by_start".into(),
        11 | 12 => format!("SAVEPOINT s{}", step % 2),
        13 | 14 => format!("ROLLBACK TO s{}", step % 2),
        _ => format!("RELEASE s{}", step % 2),
    }
}

fn contents(sql: &Connection) -> Vec<(i64, Value)> {
    let mut rows = sql.prepare("SELECT id, v FROM t ORDER BY id").unwrap();
    rows.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}
