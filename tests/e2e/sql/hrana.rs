//! Streams and their transactions.

use std::thread;

use serde_json::json;
use standby_testkit::{Dev, Signal, signal, wait_until};

use super::{
    rows, run, start,
    stream::{Stream, execute},
};

const COUNT: &str = "SELECT count(*) FROM t";
const INSERT: &str = "INSERT INTO t VALUES (1)";

fn with_a_table() -> (Dev, Stream) {
    let (dev, mut session) = start();
    run(&mut session, &["CREATE TABLE t (a INTEGER)"]).ok();
    let stream = Stream::new(&dev);
    (dev, stream)
}

#[test]
fn a_result_has_every_kind_of_value_its_declared_type_the_count_and_the_row_id() {
    let (_dev, mut stream) = with_a_table();
    let values = json!([
        { "type": "null" },
        { "type": "integer", "value": "-9223372036854775808" },
        { "type": "float", "value": 0.1 },
        { "type": "text", "value": "é\"\u{0}🔑" },
        { "type": "blob", "base64": "AP8" },
    ]);
    let stmt = json!({ "sql": "SELECT ?, ?, ?, ?, ?", "args": values });
    let echo = stream.send(json!([{ "type": "execute", "stmt": stmt }]));
    assert_eq!(echo[0]["response"]["result"]["rows"], json!([values]));

    let inserted = stream.run("INSERT INTO t (rowid) VALUES (7), (9)");
    assert_eq!(
        (&inserted["affected_row_count"], &inserted["last_insert_rowid"]),
        (&json!(2), &json!("9"))
    );
    assert_eq!(
        stream.run("SELECT a FROM t")["cols"],
        json!([{ "name": "a", "decltype": "INTEGER" }])
    );
    assert_eq!(stream.number("SELECT last_insert_rowid() * 10 + changes()"), 92);
    assert_eq!(stream.number("SELECT count(*) FROM sqlite_master"), 1);
    for (sql, code) in [
        ("INSERT INTO t (rowid) VALUES (7)", "SQLITE_CONSTRAINT"),
        ("SELECT ?", "SQLITE_ERROR"),
        ("SELECT 1; SELECT 2", "SQLITE_ERROR"),
        ("DELETE FROM _standby_history", "SQLITE_ERROR"),
        ("PRAGMA writable_schema = ON", "SQLITE_AUTH"),
        ("SELECT zeroblob(5000000)", "SQLITE_TOOBIG"),
        ("INSERT INTO t VALUES (1), (2), (3) RETURNING zeroblob(4000000)", "RESPONSE_TOO_LARGE"),
    ] {
        assert_eq!(stream.attempt(sql), Err(code.into()), "{sql}");
    }
    assert_eq!(stream.number(COUNT), 2);
}

#[test]
fn others_read_the_last_commit_while_a_transaction_is_open_and_writers_take_turns() {
    let (dev, mut first) = with_a_table();
    first.run("BEGIN");
    // So much that some of it has left SQLite's cache.
    first.run("INSERT INTO t VALUES (zeroblob(4000000))");
    let mut reader = Stream::new(&dev);
    reader.run("PRAGMA foreign_keys = ON");
    assert_eq!((reader.number(COUNT), rows(&mut reader.session, COUNT)), (0, json!([[0]])));
    thread::scope(|scope| {
        // More than the instance has threads.
        for mut writer in [(); 6].map(|()| Stream::new(&dev)) {
            scope.spawn(move || {
                writer.run("BEGIN IMMEDIATE");
                let count = writer.number(COUNT);
                writer.run(&format!("INSERT INTO t VALUES ({count})"));
                writer.run("COMMIT");
            });
        }
        scope
            .spawn(|| run(&mut crate::bob(&dev, "customer"), &["UPDATE t SET a = a WHERE 0"]).ok());
        (0..50).for_each(|_| assert_eq!(first.number(COUNT), 1));
        first.run("COMMIT");
    });
    assert_eq!(reader.number("SELECT sum(a) FROM t WHERE rowid > 1"), 21);
}

#[test]
fn an_abandoned_transaction_is_rolled_back_and_its_stream_commits_no_second_half() {
    let (dev, mut idle) = with_a_table();
    idle.run("BEGIN");
    idle.run(INSERT);
    let mut other = Stream::new(&dev);
    other.run(INSERT);
    for sql in [INSERT, "COMMIT"] {
        assert!(!idle.is_autocommit());
        assert_eq!(idle.attempt(sql), Err("TRANSACTION_TIMEOUT".into()));
    }
    assert_eq!(idle.number(COUNT), 1);
}

#[test]
fn a_stream_outlives_its_instance_with_its_settings_and_every_acknowledged_commit() {
    let (dev, mut stream) = with_a_table();
    for sql in ["PRAGMA foreign_keys = OFF", "BEGIN", INSERT, "COMMIT", "BEGIN", INSERT] {
        stream.run(sql);
    }
    signal(dev.pids("user", "bob")[0], Signal::KILL);
    wait_until("the instance to go", || dev.pids("user", "bob").is_empty());
    stream.session = crate::bob(&dev, "customer");
    assert_eq!(stream.attempt(INSERT), Err("TRANSACTION_TIMEOUT".into()));
    stream.run("ROLLBACK");
    assert_eq!((stream.number(COUNT), stream.number("PRAGMA foreign_keys")), (1, 0));
}

#[test]
fn a_change_of_keys_does_not_wait_for_a_transaction_and_ends_it() {
    let (dev, mut stream) = with_a_table();
    stream.run("BEGIN");
    stream.run(INSERT);
    dev.standby.line("key add laptop").ok();
    assert!(stream.attempt(INSERT).is_err() && stream.attempt("COMMIT").is_err());
    assert_eq!(stream.number(COUNT), 0);
    dev.standby.line("average").fails_with("a command of the smart meter");
}

#[test]
fn a_batch_follows_its_conditions_in_a_pipeline_and_in_version_1() {
    let (_dev, mut stream) = with_a_table();
    let ok = |step: u32| json!({ "type": "ok", "step": step });
    let step = |condition, sql| json!({ "condition": condition, "stmt": { "sql": sql } });
    let batch = json!({ "steps": [
        step(json!(null), "BEGIN"),
        step(ok(0), INSERT),
        step(ok(1), "SELECT none"),
        step(ok(2), "COMMIT"),
        step(json!({ "type": "not", "cond": { "type": "or", "conds": [ok(3), { "type": "is_autocommit" }] } }), "ROLLBACK"),
        step(json!({ "type": "error", "step": 2 }), COUNT),
    ] });
    let result =
        stream.send(json!([{ "type": "batch", "batch": batch }]))[0]["response"]["result"].take();
    let present =
        |key: &str| Vec::from_iter(result[key].as_array().unwrap().iter().map(|it| !it.is_null()));
    assert_eq!(present("step_results"), [true, true, false, false, true, true]);
    assert_eq!(present("step_errors"), [false, false, true, false, false, false]);
    assert_eq!(result["step_results"][5]["rows"][0][0]["value"], "0");
    assert_eq!(stream.session.post("/v1/batch", &json!({ "batch": batch })).ok()["result"], result);

    let stored = json!([
        { "type": "store_sql", "sql_id": 1, "sql": "INSERT INTO t VALUES (:a) RETURNING a" },
        { "type": "describe", "sql_id": 1 },
        { "type": "sequence", "sql": format!("{INSERT}; {INSERT}; SELECT none; {INSERT}") },
    ]);
    let results = stream.send(stored);
    assert_eq!(results[1]["response"]["result"]["params"], json!([{ "name": ":a" }]));
    let stmt = json!({ "sql_id": 1, "named_args": [{ "name": "a", "value": { "type": "null" } }] });
    let last = stream.send(json!([{ "type": "execute", "stmt": stmt }, execute(COUNT), { "type": "close" }, execute(COUNT)]));
    assert_eq!(last[1]["response"]["result"]["rows"][0][0]["value"], "3");
    assert_eq!(last[3]["error"]["code"], "STREAM_CLOSED");
}

#[test]
fn a_request_that_would_fill_the_memory_or_has_a_strange_baton_is_refused() {
    let (_dev, stream) = with_a_table();
    for (body, words) in [
        (json!({ "requests": vec![json!({ "type": "close" }); 200_000] }), "too many"),
        (json!({ "baton": "?", "requests": [] }), "baton"),
        (json!({ "requests": [{ "type": "open" }] }), "requests[0].type"),
    ] {
        let refusal = stream.session.reconnect().post("/v2/pipeline", &body);
        assert!(refusal.expect_error(400, "bad_request").contains(words));
    }
}
