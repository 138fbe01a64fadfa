//! The SQL application.

mod clients;
mod command;
mod dumps;
mod functions;
mod guards;
mod hrana;
mod like_sqlite;
mod migrations;
mod retries;
mod sizes;
mod stream;

use serde_json::{Value, json};
use standby_testkit::{Dev, Raw, Response};

pub(crate) use self::clients::python;
use crate::{bob, dev};

const SQL: &str = "/v1/sql";

fn start() -> (Dev, Raw) {
    let dev = dev(&["--app=sql", "--launcher=native", "--wrappers=1", "--standby=1"]);
    let session = bob(&dev, "customer");
    (dev, session)
}

fn batch(statements: &[&str]) -> Value {
    json!({ "statements": statements.iter().map(|sql| json!({ "sql": sql })).collect::<Value>() })
}

fn run(session: &mut Raw, statements: &[&str]) -> Response {
    session.post(SQL, &batch(statements))
}

fn with_args(session: &mut Raw, sql: &str, args: Value) -> Response {
    session.post(SQL, &json!({ "statements": [{ "sql": sql, "args": args }] }))
}

#[track_caller]
fn rows(session: &mut Raw, sql: &str) -> Value {
    run(session, &[sql]).ok()["results"][0]["rows"].take()
}

#[test]
fn a_request_is_one_transaction_on_a_database_that_is_its_users_alone() {
    let (dev, mut session) = start();
    let reply = run(
        &mut session,
        &["CREATE TABLE t (a UNIQUE); -- a comment", "INSERT INTO t VALUES (1), (2) RETURNING a"],
    );
    assert!(reply.headers.contains_key("standby-receipt"));
    let results = json!([{ "columns": [], "rows": [] }, { "columns": ["a"], "rows": [[1], [2]] }]);
    assert_eq!(reply.ok(), json!({ "results": results }));

    for clash in ["INSERT INTO t VALUES (1)", "INSERT OR ROLLBACK INTO t VALUES (1)"] {
        let refusal = run(&mut session, &["INSERT INTO t VALUES (3)", clash]);
        let message = refusal.expect_error(400, "bad_request");
        assert_eq!(message, "statements[1]: UNIQUE constraint failed: t.a");
    }
    let child = "CREATE TABLE c (a REFERENCES t (a) DEFERRABLE INITIALLY DEFERRED)";
    let refusal = run(&mut session, &[child, "INSERT INTO c VALUES (9)"]);
    assert!(refusal.expect_error(400, "bad_request").contains("FOREIGN KEY"));
    assert_eq!(rows(&mut session, "SELECT count(*) FROM t"), json!([[2]]));
    assert!(!run(&mut session, &["SELECT 1"]).headers.contains_key("standby-receipt"));

    dev.add_users(&["eve"]);
    let refusal = run(&mut Raw::logged_in(&dev.profile("eve", "customer")), &["SELECT * FROM t"]);
    assert!(refusal.expect_error(400, "bad_request").contains("no such table: t"));
}

#[test]
fn every_kind_of_value_comes_back_as_it_was_sent_and_a_bad_one_is_named() {
    let (_dev, mut session) = start();
    for (value, kind) in [
        (json!(null), "null"),
        (json!(i64::MAX), "integer"),
        (json!(i64::MIN), "integer"),
        (json!(1.0), "real"),
        (json!(0.1 + 0.2), "real"),
        (json!({ "real": "-Infinity" }), "real"),
        (json!("007 '\"\0 é 🔑"), "text"),
        (json!({ "base64": "AP8Q" }), "blob"),
        (json!({ "base64": "" }), "blob"),
    ] {
        let reply = with_args(&mut session, "SELECT ?1, typeof(?1)", json!([value])).ok();
        assert_eq!(reply["results"][0]["rows"], json!([[value, kind]]));
    }
    let named = with_args(&mut session, "SELECT :a, @b, :a", json!({ "a": true, "@b": false }));
    assert_eq!(named.ok()["results"][0]["rows"], json!([[1, 0, 1]]));
    assert_eq!(rows(&mut session, "SELECT CAST(x'ff' AS TEXT)"), json!([[{ "base64": "/w==" }]]));

    for (sql, args, start) in [
        ("SELECT ?, ?", json!([1]), "statements[0]: its placeholders take 2 `args`, not 1"),
        ("SELECT :a", json!({ "b": 1 }), "statements[0]: `args` lacks :a"),
        ("SELECT :a", json!({ "a": 1, "b": 1 }), "statements[0]: no placeholder takes `b`"),
        ("SELECT ?", json!([u64::MAX]), "statements[0].args[0]: an integer is at most"),
        ("SELECT ?", json!([[1]]), "statements[0].args[0]: invalid type"),
        ("SELECT ?", json!([{ "base64": "!" }]), "statements[0].args[0]: not padded base64"),
        ("SELECT ?", json!(vec![0; 32_767]), "statements[0].args: over the limit"),
        ("SELECT 1; SELECT 2", json!([]), "statements[0]: there are several"),
        ("SELECT 1\0, 2", json!([]), "statements[0]: the SQL has a NUL"),
        (" -- ", json!([]), "statements[0]: there is no statement"),
        ("SELEKT 1", json!(null), "statements[0]: near \"SELEKT\": syntax error"),
    ] {
        let message =
            with_args(&mut session.reconnect(), sql, args).expect_error(400, "bad_request");
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn ordinary_sqlite_works_and_none_of_it_reaches_the_log() {
    let (dev, mut session) = start();
    let script = [
        "CREATE TABLE private (id INTEGER PRIMARY KEY AUTOINCREMENT, on_standby, doc) ",
        "CREATE INDEX by_doc ON private (doc ->> 'n')",
        "CREATE TABLE log (id)",
        "CREATE TRIGGER logged AFTER INSERT ON private BEGIN INSERT INTO log VALUES (new.id); END;",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3)
         INSERT INTO private (on_standby, doc) SELECT '_standby_history', json_object('n', i) FROM n",
        "CREATE VIEW mine AS SELECT name FROM sqlite_schema WHERE name NOT LIKE '_standby%'",
        "CREATE VIRTUAL TABLE words USING fts5 (body)",
        "INSERT INTO words VALUES ('warm pool')",
        "ALTER TABLE log RENAME TO journal",
        "ALTER TABLE journal ADD COLUMN extra",
        "ANALYZE",
    ];
    run(&mut session, &script).ok();
    for (sql, expected) in [
        ("SELECT sum(doc ->> 'n') FROM private JOIN journal USING (id)", json!([[6]])),
        ("SELECT count(*) FROM words ('pool')", json!([[1]])),
        ("SELECT name FROM pragma_table_info('journal')", json!([["id"], ["extra"]])),
        ("PRAGMA table_info(mine)", json!([[0, "name", "TEXT", 0, null, 0]])),
        ("PRAGMA integrity_check", json!([["ok"]])),
    ] {
        assert_eq!(rows(&mut session, sql), expected, "{sql}");
    }
    run(&mut session, &["SELECT private FROM nowhere"]).expect_status(400);
    assert!(!dev.server.log().contains("private"));
}
