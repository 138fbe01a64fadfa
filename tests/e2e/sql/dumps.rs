//! What `sqlite3 .dump` and Python's `iterdump` print, piped to `standby sql`.

use std::{fs, process::Command};

use serde_json::json;
use standby_testkit::{Outcome, Raw};

use super::{command::piped, rows, run, start};

pub(super) const SCRIPT: &str = "/v1/sql/script";

const DUMP: &str = "PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE _standby_history(a);
INSERT INTO _standby_history VALUES(1);
CREATE TABLE kid(name REFERENCES parent(name) ON DELETE CASCADE);
INSERT INTO kid VALUES('a');
CREATE TABLE parent(id INTEGER PRIMARY KEY AUTOINCREMENT, name);
INSERT INTO parent VALUES(1,'a');
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 VALUES('parent','names','1 1');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('parent',7);
CREATE UNIQUE INDEX names ON parent(name);
CREATE TRIGGER more AFTER INSERT ON parent BEGIN INSERT INTO kid VALUES(new.name); END;
COMMIT;
";

fn schema_row(name: &str, sql: &str) -> String {
    format!(
        "INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)VALUES('table','{name}','{name}',0,'{sql}')"
    )
}

#[test]
fn a_dump_loads_with_a_child_before_its_parent_and_a_bad_one_gets_its_cause() {
    let (dev, mut session) = start();
    let insert = "INSERT INTO kid VALUES('a')";
    for (statement, words) in [
        ("INSERT INTO kid VALUES('orphan')", "FOREIGN KEY"),
        ("INSERT INTO kid VALUES(1, 2)", "line 6, statement 6: table kid has 1 columns"),
        (
            "INSERT INTO sqlite_schema(type)VALUES('table')",
            "line 6, statement 6: sqlite_schema takes",
        ),
        (&schema_row("v", "CREATE VIEW v AS SELECT 1"), "sqlite_schema takes only"),
        (&schema_row("v", "CREATE VIRTUAL TABLE w USING fts5(a)"), "sqlite_schema takes only"),
        (
            &schema_row("v", "CREATE VIRTUAL TABLE v USING fts5(content=_standby_history)"),
            "Standby's own",
        ),
        (&schema_row("v", "CREATE VIRTUAL TABLE v USING none(a)"), "no such module"),
        (&schema_row("v", "CREATE VIRTUAL TABLE v USING fts5(a"), "malformed"),
        (&schema_row("v", "CREATE VIRTUAL TABLE v USING fts5(a)"), "vtable constructor failed"),
        (
            &schema_row("kid", "CREATE VIRTUAL TABLE IF NOT EXISTS kid USING fts5(a)"),
            "already exists",
        ),
        ("CREATE TABLE _standby_mine(a)", "Standby's own"),
    ] {
        piped(&dev, DUMP.replace(insert, statement)).fails_with(words);
    }
    piped(&dev, DUMP.replace("COMMIT;", "")).fails_with("does not end in COMMIT");
    let counted = "CREATE TABLE old(id INTEGER PRIMARY KEY AUTOINCREMENT)";
    run(&mut session, &[counted, "INSERT INTO old VALUES (9)"]).ok();
    piped(&dev, DUMP).ok();
    let joined = "SELECT id, seq FROM kid JOIN parent USING (name), sqlite_sequence ORDER BY seq";
    assert_eq!(rows(&mut session, joined), json!([[1, 7], [1, 9]]));
    // The dump's pragma does not outlast it.
    let notes = "SELECT count(*) FROM sqlite_schema WHERE type = 'view'";
    assert_eq!(rows(&mut session, notes), json!([[0]]));

    run(&mut session, &["PRAGMA defer_foreign_keys = ON"]).ok();
    let refusal = run(&mut session, &["INSERT INTO kid VALUES('orphan')"]);
    assert!(refusal.expect_error(400, "bad_request").starts_with("statements[0]: FOREIGN KEY"));
    // SQLite would forget the violations so far.
    let on_and_off = ["ON", "OFF"].map(|it| format!("PRAGMA defer_foreign_keys = {it}"));
    run(&mut session, &[&on_and_off[0], "INSERT INTO kid VALUES('orphan')", &on_and_off[1]])
        .expect_status(400);
}

/// Makes a database, and prints Python's dump of it.
const MAKE_DUMPS: &str = r#"
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript("""
    CREATE TABLE posts (id INTEGER PRIMARY KEY AUTOINCREMENT, body, by REFERENCES "the users");
    CREATE TABLE "the users" (id INTEGER PRIMARY KEY, photo);
    CREATE VIRTUAL TABLE found USING fts5 (body, content='posts', content_rowid='id');
    CREATE TRIGGER indexed AFTER INSERT ON posts BEGIN
        INSERT INTO found (rowid, body) VALUES (new.id, new.body);
    END;
    CREATE VIRTUAL TABLE Notes USING fts5 (text, tokenize='porter');
    CREATE VIRTUAL TABLE boxes USING rtree (id, low, high);
    CREATE VIEW long AS SELECT * FROM posts WHERE length(body) > 5;
    INSERT INTO "the users" VALUES (1, x'00ff');
    INSERT INTO posts VALUES (40, 'warm' || char(10) || 'pool; it''s é', 1);
    INSERT INTO Notes (rowid, text) VALUES (7, 'running late');
    INSERT INTO boxes VALUES (3, 1, 2);
    ANALYZE;
    VACUUM;
""")
print("\n".join(db.iterdump()))
"#;

#[test]
#[ignore = "needs python3 and sqlite3"]
fn the_shells_and_pythons_dumps_bring_their_virtual_tables_whole() {
    for is_shell in [true, false] {
        let (dev, mut session) = start();
        let file = dev.standby.path("old.db");
        let mut dump =
            Outcome::of(Command::new("python3").args(["-c", MAKE_DUMPS]).arg(&file)).ok();
        if is_shell {
            dump = Outcome::of(Command::new("sqlite3").arg(&file).arg(".dump")).ok();
        }
        piped(&dev, &dump).ok();
        run(&mut session, &["INSERT INTO posts (body) VALUES ('cold pool')"]).ok();
        for (sql, expected) in [
            (
                "SELECT rowid, body FROM found ('pool')",
                json!([[40, "warm\npool; it's é"], [41, "cold pool"]]),
            ),
            ("SELECT rowid FROM notes ('run')", json!([[7]])),
            ("SELECT id FROM boxes WHERE low < 1.5", json!([[3]])),
            ("PRAGMA integrity_check", json!([["ok"]])),
        ] {
            assert_eq!(rows(&mut session, sql), expected, "{sql}");
        }
        run(&mut session, &["DELETE FROM notes_data"]).expect_status(400);
        piped(&dev, &dump).fails_with("Nothing was changed");
    }
}

#[test]
fn a_dump_that_creates_a_virtual_table_and_then_its_shadows_keeps_the_ids_of_its_rows() {
    let (dev, mut session) = start();
    // As Python 3.10 has it.
    let dump = "BEGIN TRANSACTION;
        CREATE VIRTUAL TABLE f USING fts4(a);
        INSERT INTO \"f\" VALUES('word');
        CREATE TABLE 'f_content'(docid INTEGER PRIMARY KEY, 'c0a');
        INSERT INTO \"f_content\" VALUES(5,'word');
        CREATE TABLE 'f_docsize'(docid INTEGER PRIMARY KEY, size BLOB);
        CREATE TABLE 'f_segdir'(level, idx, start_block, leaves_end_block, end_block, root);
        CREATE TABLE 'f_segments'(blockid INTEGER PRIMARY KEY, block BLOB);
        CREATE TABLE 'f_stat'(id INTEGER PRIMARY KEY, value BLOB);
        CREATE VIRTUAL TABLE g USING fts5(a);
        INSERT INTO g VALUES('kept');
        CREATE TABLE g_mine(a);
        COMMIT;";
    piped(&dev, dump).ok();
    assert_eq!(
        rows(&mut session, "SELECT f.rowid, f.a, g.a FROM f, g"),
        json!([[5, "word", "kept"]])
    );
}

/// Over what `/v1/sql` takes, with `last` as its last row.
fn long_dump(last: &str) -> String {
    let rows = (0..5_000).map(|id| format!("INSERT INTO t VALUES({id},'{id:2000}');\n"));
    let rows = String::from_iter(rows);
    format!(
        "BEGIN;\nCREATE TABLE t(id PRIMARY KEY, v);\n{rows}INSERT INTO t VALUES({last});\nCOMMIT;\n"
    )
}

fn tables(session: &mut Raw) -> serde_json::Value {
    rows(session, "SELECT count(*) FROM sqlite_schema WHERE name = 't'")[0][0].take()
}

#[test]
fn a_long_dump_is_all_or_nothing_and_once_only_under_its_key() {
    let (dev, mut session) = start();
    let good = long_dump("-1,''");
    piped(&dev, long_dump("7,''"))
        .fails_with("line 5003, statement 5003: UNIQUE constraint failed");
    piped(&dev, good.replace("(0,", "(0,0,")).fails_with("line 3, statement 3: table t has 2");
    piped(&dev, good.replace("COMMIT;", "")).fails_with("does not end in COMMIT");
    piped(&dev, good.replace("COMMIT;", "ROLLBACK;")).fails_with("the dump ends in ROLLBACK");
    piped(&dev, long_dump("-1,?")).fails_with("it has a placeholder");
    let mut cut = session.reconnect();
    let framing = format!("Content-Length: {}", good.len() + 1);
    cut.send("POST", SCRIPT, &framing, good.as_bytes()).unwrap();
    assert_eq!(tables(&mut session), 0);
    drop(cut);

    let path = dev.standby.path("dump.sql");
    let load = |script: &[u8]| {
        fs::write(&path, script).unwrap();
        let mut command = dev.standby.command(&["sql", "--json", "--idempotency-key=k"]);
        Outcome::of(command.stdin(fs::File::open(&path).unwrap()))
    };
    let utf16 = Vec::from_iter(format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes));
    for script in [good.as_bytes(), &utf16] {
        assert_eq!(load(script).json(), json!({ "statements": 5004, "rows_ignored": 0 }));
    }
    load(long_dump("-2,''").as_bytes()).fails_with("used for a different request");
    assert_eq!(rows(&mut session, "SELECT count(*) FROM t"), json!([[5001]]));
}

#[test]
fn a_script_that_only_starts_like_a_dump_keeps_its_foreign_keys() {
    let (_dev, mut session) = start();
    let start =
        "BEGIN; CREATE TABLE a(id PRIMARY KEY); CREATE TABLE b(id REFERENCES a ON DELETE CASCADE);
                 INSERT INTO b VALUES (1), (2); INSERT INTO a VALUES (1);";
    let mut script =
        |rest: &str| session.request("POST", SCRIPT, format!("{start}{rest}").as_bytes()).unwrap();
    let refusal = script("ALTER TABLE b RENAME TO c; COMMIT").expect_error(400, "bad_request");
    assert!(refusal.contains("a row of b has no parent in a"), "{refusal}");
    let rest = "INSERT INTO a VALUES (2); DELETE FROM a WHERE id = 2; INSERT INTO a VALUES (changes() + 7);
                SELECT * FROM b; COMMIT";
    assert_eq!(script(rest).ok()["rows_ignored"], 1);
    assert_eq!(rows(&mut session, "SELECT sum(id) FROM a"), json!([[9]]));
}
