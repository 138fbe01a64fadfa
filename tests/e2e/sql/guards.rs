//! What is refused, and what is cut short.

use serde_json::json;

use super::{SQL, batch, retries::once, rows, run, start};

const COUNT: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

#[test]
fn nothing_leaves_the_database_or_reaches_standbys_own_tables() {
    let (dev, mut session) = start();
    let twin =
        "CREATE TABLE t (first_version INTEGER PRIMARY KEY, run INTEGER NOT NULL, p INTEGER)";
    once(&mut session, "key", &[twin]).ok();
    let file = dev.standby.path("copy.db");
    let mut refused = vec![
        format!("ATTACH '{}' AS other", file.display()),
        format!("/**/ vacuum INTO '{}'", file.display()),
    ];
    refused.extend(
        [
            "VACUUM",
            "BEGIN",
            "COMMIT",
            "END",
            "ROLLBACK",
            "SAVEPOINT s",
            "SELECT load_extension('none')",
            "PRAGMA writable_schema = ON",
            "EXPLAIN PRAGMA writable_schema = ON",
            "PRAGMA hard_heap_limit = 1",
            "PRAGMA foreign_keys = OF",
            "PRAGMA temp.Journal_Mode = OFF",
            "PRAGMA ignore_check_constraints = ON",
            "SELECT * FROM pragma_optimize",
            "DELETE FROM sqlite_schema",
            "SELECT * FROM sqlite_dbpage",
            "CREATE TABLE _standby_new (a)",
            "ALTER TABLE t RENAME TO '_Standby_new'",
        ]
        .map(String::from),
    );
    for table in ["_standby_history", "main.[_STANDBY_replies]", "'_standby_history'"] {
        let bare = table.trim_start_matches("main.");
        refused.extend([
            format!("SELECT count(*) FROM {table}"),
            format!("SELECT 1 FROM t, {table}"),
            format!("INSERT INTO t SELECT * FROM {table}"),
            format!("INSERT INTO t SELECT * FROM ({table})"),
            format!("DELETE FROM {table}"),
            format!("UPDATE {table} SET rowid = 7"),
            format!("DROP TABLE {table}"),
            format!("ALTER TABLE {table} RENAME TO mine"),
            format!("CREATE VIEW v AS SELECT * FROM {table}"),
            format!("CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM {bare}; END"),
            format!("CREATE TEMP TRIGGER g AFTER INSERT ON {table} BEGIN SELECT 1; END"),
            format!("CREATE TABLE c (a REFERENCES {bare} (none) DEFERRABLE INITIALLY DEFERRED)"),
            format!("CREATE VIRTUAL TABLE f USING fts5 (run, content={bare})"),
            format!("PRAGMA table_info({bare})"),
        ]);
    }
    for sql in &refused {
        for first in ["SELECT 1", "INSERT INTO t VALUES (100, 1, 1)"] {
            let reply = run(&mut session, &[first, sql]);
            assert_eq!(reply.status, 400, "{sql}");
            assert!(reply.expect_error(400, "bad_request").starts_with("statements[1]: "), "{sql}");
        }
    }
    assert_eq!(rows(&mut session, "SELECT count(*) FROM t"), json!([[0]]));
    assert!(!file.exists());
}

#[test]
fn a_statement_that_never_ends_is_stopped_and_its_session_goes_on() {
    let (_dev, mut session) = start();
    let reply =
        run(&mut session, &["CREATE TABLE t (a)", &format!("{COUNT} SELECT max(i) FROM n")]);
    let message = reply.expect_error(400, "bad_request");
    assert_eq!(message, "statements[1]: the request ran over the time limit of 10s");
    run(&mut session, &["CREATE TABLE t (a)"]).ok();
}

#[test]
fn too_much_memory_or_too_long_a_result_is_refused_and_its_session_goes_on() {
    let (_dev, mut session) = start();
    let wide = vec!["zeroblob(4000000)"; 500].join(", ");
    for (sql, words) in [
        ("SELECT zeroblob(1000000000)".to_owned(), "a value or a row is over the limit of 4 MiB"),
        (
            format!(
                "SELECT group_concat(a) FROM ({COUNT} SELECT printf('%9999d', i) a FROM n LIMIT 999)"
            ),
            "4 MiB",
        ),
        (
            format!(
                "SELECT {}",
                vec!["length(randomblob(4000000))"; 40].join(" + ").replace("length(", "max(0, ")
            ),
            "memory",
        ),
        (format!("{COUNT} SELECT printf('%99999d', i) FROM n"), "results are over the limit"),
        (format!("SELECT {wide}"), "over the limit"),
    ] {
        let message = run(&mut session, &[&sql]).expect_error(413, "too_large");
        assert!(message.contains(words), "{message}");
        assert_eq!(rows(&mut session, "SELECT length(zeroblob(4000000))"), json!([[4_000_000]]));
    }
    // A transaction's size is not held to the limit on memory.
    let large = format!("CREATE TABLE t AS {COUNT} SELECT zeroblob(1000000) FROM n LIMIT 36");
    run(&mut session, &[&large]).ok();
}

#[test]
fn deep_nesting_is_answered_or_refused_and_never_overflows_the_stack() {
    let (_dev, mut session) = start();
    for depth in [20, 95, 490, 990] {
        for (kind, mut script) in nestings(depth) {
            script.push("SELECT undo".into());
            let script: Vec<_> = script.iter().map(String::as_str).collect();
            let reply = session.request("POST", SQL, batch(&script).to_string().as_bytes());
            let reply = reply.unwrap_or_else(|_| panic!("{depth} {kind} ended the instance"));
            let message = reply.json["message"].as_str().unwrap();
            assert!(depth > 20 || message.ends_with("no such column: undo"), "{kind}: {message}");
        }
    }
}

fn nestings(depth: usize) -> Vec<(&'static str, Vec<String>)> {
    // In a link, THIS and LAST stand for its number and the one before.
    let chain = |link: &str| -> Vec<_> {
        let link =
            |i: usize| link.replace("THIS", &i.to_string()).replace("LAST", &(i - 1).to_string());
        (1..=depth).map(link).collect()
    };
    let schema = |links: &[&str], last: &str| {
        let links = links.iter().flat_map(|link| chain(link));
        let last = last.replace("THIS", &depth.to_string());
        ["CREATE TABLE t0 (a UNIQUE)".to_owned()].into_iter().chain(links).chain([last]).collect()
    };
    let ctes = |link| {
        vec![format!("WITH t0(a) AS (SELECT 1), {} SELECT * FROM t{depth}", chain(link).join(","))]
    };
    let around = |open: &str, close: &str| {
        vec![format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth))]
    };
    let trigger =
        "CREATE TRIGGER gTHIS AFTER INSERT ON tTHIS BEGIN INSERT INTO tLAST VALUES (1); END";
    let child = "CREATE TABLE tTHIS (a UNIQUE REFERENCES tLAST (a) ON DELETE CASCADE)";
    vec![
        ("sums", around("", "+1")),
        ("calls", around("abs(", ")")),
        ("subqueries", around("(SELECT ", ")")),
        ("unions", around("", " UNION SELECT 1")),
        ("arrays", vec![format!("SELECT json('{}{}')", "[".repeat(depth), "]".repeat(depth))]),
        ("wildcards", vec![format!("SELECT '{0}' LIKE '{0}'", "%a".repeat(depth * 6))]),
        ("sorts", ctes("tTHIS(a) AS (SELECT DISTINCT a FROM tLAST ORDER BY a LIMIT 5)")),
        ("windows", ctes("tTHIS(a) AS (SELECT sum(a) OVER () FROM tLAST)")),
        ("scalars", ctes("tTHIS(a) AS (SELECT (SELECT a FROM tLAST))")),
        (
            "views",
            schema(&["CREATE VIEW tTHIS AS SELECT a + 1 AS a FROM tLAST"], "SELECT * FROM tTHIS"),
        ),
        ("triggers", schema(&["CREATE TABLE tTHIS (a)", trigger], "INSERT INTO tTHIS VALUES (1)")),
        ("cascades", schema(&[child], "DELETE FROM t0")),
    ]
}
