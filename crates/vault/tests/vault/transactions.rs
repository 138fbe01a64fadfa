//! What an application's SQL can and cannot do.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use standby_vault::{Error, Setup, Vault, rusqlite::ErrorCode};

use crate::world::*;

#[test]
fn a_write_is_one_put_and_one_swap_and_survives_reopening() {
    fn is_send<T: Send>(_: &T) {}
    let world = World::new();
    let mut vault = world.open();
    is_send::<Vault>(&vault);
    assert_eq!(world.head().version, 1);
    world.state().calls.clear();
    assert_eq!(add_row(&mut vault).version, 2);
    world.state().calls.retain(|call| *call != Call::Delete);
    assert_eq!(world.state().calls, [Call::Put, Call::Swap]);
    assert_eq!(rows(&mut world.copy().open()).unwrap(), 1);
}

#[test]
fn an_error_or_a_panic_after_pages_have_spilled_leaves_nothing_behind() {
    let world = World::new();
    let mut vault = world.open();
    add_row(&mut vault);
    let before = (world.head(), world.names());
    for panics in [false, true] {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            vault.write(|sql| {
                sql.execute_batch(&fill(2000))?;
                assert!(!panics, "a bug in the application");
                Err::<(), _>(Error::Refused("a bad row".into()))
            })
        }));
        assert!(matches!((panics, outcome), (true, Err(_)) | (false, Ok(Err(Error::Refused(_))))));
        assert_eq!((world.head(), world.names()), before);
        assert_eq!(rows(&mut vault).unwrap(), 1);
    }
    assert!(world.count(Call::Put) >= 6, "nothing spilled");
    add_row(&mut vault);
    assert_eq!(rows(&mut world.open()).unwrap(), 2);
}

#[test]
fn a_savepoint_undoes_changes_that_have_already_spilled() {
    let world = World::new();
    let mut vault = world.open();
    run(&mut vault, &fill(1500)).unwrap();
    let len = crate::world::size(&mut vault);
    let script = format!(
        "UPDATE t SET v = 'kept' WHERE id = 7; SAVEPOINT s;
         UPDATE t SET v = randomblob(3000); {} ROLLBACK TO s;",
        fill(1500)
    );
    run(&mut vault, &script).unwrap();
    let mut vault = world.open();
    assert_eq!(
        number(&mut vault, "SELECT count(*) FROM t WHERE v = zeroblob(3000)").unwrap(),
        1499
    );
    assert_eq!(number(&mut vault, "SELECT id FROM t WHERE v = 'kept'").unwrap(), 7);
    assert_eq!(crate::world::size(&mut vault), len);
    assert_intact(&mut vault);
}

#[test]
fn statements_that_would_leave_the_transaction_or_touch_the_history_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("copy.db");
    let world = World::new();
    let mut vault = world.open();
    for statement in [
        "COMMIT",
        "END",
        "ROLLBACK",
        "BEGIN",
        "VACUUM",
        &format!("VACUUM INTO '{}'", file.display()),
        &format!("ATTACH '{}' AS other", file.display()),
        "ATTACH ':memory:' AS other",
        "PRAGMA journal_mode = OFF",
        "PRAGMA user_version = 9",
        "PRAGMA query_only = 0",
        "PRAGMA writable_schema = 1",
        "PRAGMA table_info(_standby_history)",
        "SELECT load_extension('none')",
        "SELECT count(*) FROM _standby_history",
        "DELETE FROM _STANDBY_history",
        "INSERT INTO _standby_history VALUES (9, 9, 9)",
        "DROP TABLE _standby_history",
        "ALTER TABLE _standby_history RENAME TO mine",
        "CREATE TABLE _standby_more(a)",
        "CREATE UNIQUE INDEX i ON _standby_history(run)",
        "CREATE TEMP TRIGGER g BEFORE INSERT ON _standby_history BEGIN SELECT 1; END",
        "CREATE VIEW w AS SELECT * FROM _standby_history; SELECT * FROM w",
        "UPDATE sqlite_schema SET sql = ''",
    ] {
        let read = vault.read(|sql| Ok::<_, Error>(sql.execute_batch(statement)?));
        assert!(matches!(read, Err(Error::Sql(_))), "{statement}: {read:?}");
        let written = run(&mut vault, statement);
        assert!(matches!(written, Err(Error::Sql(_))), "{statement}: {written:?}");
    }
    assert_eq!(world.head().version, 1);
    assert!(!file.exists());
}

#[test]
fn ordinary_features_of_sqlite_pass_the_authorizer() {
    let world = World::new();
    let script = "
        CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('warm pool');
        CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (1, 2, 3);
        CREATE TABLE u(id INTEGER PRIMARY KEY AUTOINCREMENT, t REFERENCES t(id), gone);
        CREATE INDEX by_t ON u(t); ALTER TABLE u DROP COLUMN gone; ALTER TABLE u RENAME TO w;
        CREATE TEMP TABLE scratch AS SELECT value FROM json_each('[1, 2]');
        SELECT datetime('now'), random() FROM pragma_table_info('t'); ANALYZE; REINDEX;";
    run(&mut world.open(), script).unwrap();
    let mut vault = world.open();
    assert_eq!(number(&mut vault, "SELECT count(*) FROM notes('pool')").unwrap(), 1);
    assert_fails!(run(&mut vault, "INSERT INTO w(t) VALUES (404)"), Error::Sql(_));
    assert_intact(&mut vault);
}

#[test]
fn a_read_cannot_write_even_with_a_statement_cached_by_a_write() {
    let world = World::new();
    let mut vault = world.open();
    let insert = |sql: &standby_vault::rusqlite::Connection| {
        Ok::<_, Error>(sql.prepare_cached("INSERT INTO t(v) VALUES (1)")?.execute([])?)
    };
    vault.write(insert).unwrap();
    assert_fails!(
        vault.read(insert),
        Error::Sql(error) if error.sqlite_error_code() == Some(ErrorCode::ReadOnly)
    );
    vault.read(|sql| Ok::<_, Error>(sql.execute_batch("SAVEPOINT left_open")?)).unwrap();
    vault.write(insert).unwrap();
    assert_eq!(rows(&mut world.open()).unwrap(), 2);
}

#[test]
fn a_swallowed_rollback_does_not_commit_the_later_half() {
    let world = World::new();
    let mut vault = world.open();
    let written = vault.write(|sql| {
        sql.execute_batch("INSERT INTO t VALUES (1, 'first half')")?;
        sql.execute_batch("INSERT OR ROLLBACK INTO t VALUES (1, 'again')").unwrap_err();
        sql.execute_batch("INSERT INTO t VALUES (2, 'on its own')").unwrap_err();
        Ok(sql.execute_batch("SAVEPOINT s; INSERT INTO t VALUES (3, 'later half')")?)
    });
    assert_fails!(written, Error::Refused(reason) if reason.contains("rolled the transaction back"));
    assert_eq!(rows(&mut vault).unwrap(), 0);
}

#[test]
fn a_statement_that_makes_sqlite_roll_back_fails_with_its_own_error() {
    let world = World::new();
    let mut vault = world.open();
    run(&mut vault, &fill(700)).unwrap();
    let conflict = "UPDATE t SET v = randomblob(3000); INSERT OR ROLLBACK INTO t VALUES (1, 1)";
    assert_fails!(
        run(&mut vault, conflict),
        Error::Sql(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation)
    );
    let interrupted = vault.write(|sql| {
        sql.execute_batch("DELETE FROM t WHERE id < 9")?;
        let endless = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i FROM n)
                       INSERT INTO t(v) SELECT count(*) FROM n";
        let mut endless = sql.prepare(endless)?;
        let (handle, done) = (sql.get_interrupt_handle(), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    handle.interrupt();
                    thread::yield_now();
                }
            });
            let result = endless.execute([]);
            done.store(true, Relaxed);
            Ok(result?)
        })
    });
    assert_fails!(
        interrupted,
        Error::Sql(error) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted)
    );
    assert_eq!(number(&mut vault, "SELECT count(*) FROM t WHERE v = zeroblob(3000)").unwrap(), 700);
}

#[test]
fn migrations_apply_once_and_together_and_an_older_program_is_refused() {
    let world = World::new();
    add_row(&mut world.open());
    let open = |migrations| world.open_with(Setup { migrations, ..world.setup() }, None);
    const ADD: &str = "ALTER TABLE t ADD COLUMN w DEFAULT 5";
    assert_fails!(open(&[SCHEMA, ADD, "NOT SQL"]), Error::Sql(_));
    assert_eq!(world.head().version, 2);
    for _ in 0..2 {
        let (mut vault, entry) = open(&[SCHEMA, ADD]).unwrap();
        assert_eq!(entry.receipt.version, 3);
        assert_eq!(number(&mut vault, "SELECT w FROM t").unwrap(), 5);
        assert_eq!(number(&mut vault, "PRAGMA user_version").unwrap(), 2);
    }
    assert_fails!(world.login(None), Error::Newer(_));
}
