//! The functions that the application adds to SQLite's, or replaces.

use serde_json::json;

use super::{retries::once, rows, run, start};
use crate::bob;

const COUNTERS: &str = "SELECT last_insert_rowid(), changes(), total_changes()";

#[test]
fn each_request_counts_from_zero_and_counts_only_its_own_writes() {
    let (mut dev, mut session) = start();
    once(&mut session, "a", &["CREATE TABLE t (id INTEGER PRIMARY KEY)"]).ok();
    assert_eq!(rows(&mut session, COUNTERS), json!([[0, 0, 0]]));
    run(&mut session, &["INSERT INTO t VALUES (5)"]).ok();
    assert_eq!(rows(&mut session, COUNTERS), json!([[0, 0, 0]]));

    // An instance's first commit adds to the vault's history, ahead of the user's statements.
    dev.restart();
    let (mut session, insert) = (bob(&dev, "customer"), "INSERT INTO t VALUES (7), (8)");
    let script = [COUNTERS, insert, "INSERT INTO t VALUES (9)", COUNTERS];
    let results = once(&mut session, "b", &script).ok()["results"].take();
    assert_eq!(results[0]["rows"], json!([[0, 0, 0]]));
    assert_eq!(results[3]["rows"], json!([[9, 1, 3]]));
}

#[test]
fn math_functions_answer_as_sqlites_own_and_work_in_a_schema_after_a_restart() {
    let (mut dev, mut session) = start();
    for (sql, expected) in [
        (
            "sqrt(16), sqrt('9'), sqrt(-1), sqrt('x'), sqrt(NULL)",
            json!([4.0, 3.0, null, null, null]),
        ),
        ("floor(-1.5), ceil(1.2), ceiling(3), trunc(-1.7)", json!([-2.0, 2.0, 3, -1.0])),
        ("floor(9223372036854775807), ln(0), log(1, 5)", json!([i64::MAX, null, null])),
        ("log(100), log(2, 4), pow(2, 10), mod(-7, 4)", json!([2.0, 2.0, 1024.0, -3.0])),
        ("degrees(pi()), atan2(0, 1), cos(0), exp(0)", json!([180.0, 0.0, 1.0, 1.0])),
    ] {
        assert_eq!(rows(&mut session, &format!("SELECT {sql}")), json!([expected]), "{sql}");
    }
    let table = "CREATE TABLE t (a CHECK (floor(a) = a), b AS (sqrt(a)))";
    run(&mut session, &[table, "CREATE INDEX i ON t (ceil(a))"]).ok();
    dev.restart();
    let mut session = bob(&dev, "customer");
    once(&mut session, "a", &["INSERT INTO t VALUES (9)"]).ok();
    assert_eq!(rows(&mut session, "SELECT b FROM t WHERE ceil(a) = 9"), json!([[3.0]]));
}
