//! Sorts, temporary tables and `VACUUM`, which spill to a host that is not trusted.

use standby_vault::{Error, Vault};

use crate::world::*;

const WORD: &str = "a plain word";
const INDEX: &str = "CREATE INDEX by_v ON t(v)";

/// With 8 MB of text in no order.
fn filled() -> (World, Vault) {
    let world = World::new();
    let mut vault = world.open();
    let fill = format!(
        "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
         INSERT INTO t(v) SELECT printf('%d %400s', i * 7919 % 20000, '{WORD}') FROM n"
    );
    run(&mut vault, &fill).unwrap();
    (world, vault)
}

fn vacuum(vault: &mut Vault) -> Result<(), Error> {
    vault.vacuum(|_, vacuum| Ok(vacuum()?)).map(drop)
}

#[test]
fn what_spills_is_encrypted_and_is_gone_afterwards() {
    let (world, mut vault) = filled();
    let spilled = vault.read(|sql| {
        let mut sorted = sql.prepare("SELECT v FROM t ORDER BY v")?;
        let mut rows = sorted.query_map([], |row| row.get::<_, String>(0))?;
        let first = rows.next();
        let spilled = world.state().scratch.values().flatten().flatten().copied().collect();
        let all = Vec::from_iter(first.into_iter().chain(rows).map(Result::unwrap));
        assert!(all.len() == 20_000 && all.is_sorted());
        Ok::<Vec<u8>, Error>(spilled)
    });
    let spilled = spilled.unwrap();
    assert!(spilled.len() > 4_000_000 && !String::from_utf8_lossy(&spilled).contains(WORD));
    run(&mut vault, INDEX).unwrap();
    assert_intact(&mut vault);
    assert!(world.state().scratch.is_empty());
}

#[test]
fn a_block_that_is_lost_altered_or_old_fails_the_statement_and_commits_nothing() {
    let (world, mut vault) = filled();
    let (head, honest) = (world.head(), world.state().recall);
    let rewrite = "CREATE TEMP TABLE copy AS SELECT v FROM t; UPDATE copy SET v = upper(v);
                   INSERT INTO t(v) SELECT v FROM copy; DROP TABLE copy";
    let cheats: [Recall; 4] = [
        |_| None,
        |_| Some(vec![0; 3]),
        |versions| Some([&versions.last()?[1..], &[0]].concat()),
        |versions| versions.first().cloned(),
    ];
    for cheat in cheats {
        world.state().recall = cheat;
        let error = run(&mut vault, rewrite).unwrap_err();
        assert!(matches!(error, Error::Unavailable(_)), "{error}");
        assert!(world.head() == head && world.state().scratch.is_empty());
    }
    world.state().recall = honest;
    run(&mut vault, rewrite).unwrap();
    assert_eq!(number(&mut vault, "SELECT count(*) FROM t WHERE v GLOB '*WORD'").unwrap(), 20_000);
}

#[test]
fn a_host_with_no_room_refuses_an_index_or_a_vacuum_and_loses_nothing() {
    let (world, mut vault) = filled();
    world.state().scratch_room = 10;
    assert!(matches!(run(&mut vault, INDEX), Err(Error::TooLarge(_))));
    assert!(matches!(vacuum(&mut vault), Err(Error::TooLarge(_))));
    assert!(world.state().scratch.is_empty());
    add_row(&mut vault);
    assert_eq!(rows(&mut world.copy().open()).unwrap(), 20_001);
}

#[test]
fn vacuum_gives_space_back_to_the_store_and_a_crash_in_it_loses_nothing() {
    let (world, mut vault) = filled();
    run(&mut vault, "DELETE FROM t WHERE id % 10 > 0").unwrap();
    let before = world.state().stored_bytes();
    for at in 0.. {
        let world = world.copy();
        let mut vault = world.open();
        let at = world.state().calls.len() + at * 3;
        world.state().failure = Some(Failure { at, lands: true, fatal: true });
        let has_crashed = vacuum(&mut vault).is_err();
        world.state().failure = None;
        let mut vault = world.copy().open();
        assert_eq!(rows(&mut vault).unwrap(), 2_000);
        assert_intact(&mut vault);
        if !has_crashed {
            break;
        }
    }
    vacuum(&mut vault).unwrap();
    assert!(world.state().stored_bytes() < before / 5, "{before}");
    assert_eq!(number(&mut world.copy().open(), "PRAGMA freelist_count").unwrap(), 0);
}

#[test]
fn an_index_that_is_filled_in_no_order_reaches_the_store_a_few_times_and_not_once_for_each_row() {
    let (world, mut vault) = filled();
    run(&mut vault, "CREATE TABLE u(v UNIQUE)").unwrap();
    let (copy, before) = ("INSERT INTO u SELECT v FROM t NOT INDEXED;", world.state().bytes_put);
    run(&mut vault, &format!("{copy} SELECT none")).unwrap_err();
    assert!(world.state().scratch.is_empty());
    let undone = "SAVEPOINT s; INSERT INTO u SELECT v || 1 FROM t LIMIT 3000; ROLLBACK TO s";
    run(&mut vault, &format!("{copy} {undone}")).unwrap();
    let put = world.state().bytes_put - before;
    assert!(put < 100_000_000 && world.state().scratch.is_empty(), "{put}");
    let mut vault = world.copy().open();
    assert_eq!(number(&mut vault, "SELECT count(*) FROM u JOIN t USING (v)").unwrap(), 20_000);
    assert_intact(&mut vault);
}
