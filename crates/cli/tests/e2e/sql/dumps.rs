//! What `sqlite3 .dump` prints, piped to `standby sql`.

use serde_json::json;

use super::{command::piped, rows, run, start};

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

#[test]
fn a_dump_loads_with_a_child_before_its_parent_and_a_bad_one_gets_its_cause() {
    let (dev, mut session) = start();
    let insert = "INSERT INTO kid VALUES('a')";
    for (statement, words) in [
        ("INSERT INTO kid VALUES('orphan')", "FOREIGN KEY"),
        ("INSERT INTO kid VALUES(1, 2)", "line 6, statement 6: table kid has 1 columns"),
        ("INSERT INTO sqlite_schema(type)VALUES('table')", "line 6: a virtual table"),
        ("DROP TABLE kid", "line 6: foreign keys cannot be turned off"),
        ("CREATE TABLE copy AS SELECT * FROM kid", "line 6: foreign keys cannot be turned off"),
    ] {
        piped(&dev, DUMP.replace(insert, statement)).fails_with(words);
    }
    piped(&dev, DUMP.replace("COMMIT;", "")).fails_with("does not end in COMMIT");
    piped(&dev, DUMP).ok();
    let joined = "SELECT id, seq FROM kid JOIN parent USING (name), sqlite_sequence";
    assert_eq!(rows(&mut session, joined), json!([[1, 7]]));

    run(&mut session, &["PRAGMA defer_foreign_keys = ON"]).ok();
    let refusal = run(&mut session, &["INSERT INTO kid VALUES('orphan')"]);
    assert!(refusal.expect_error(400, "bad_request").starts_with("statements[0]: FOREIGN KEY"));
    // That would make SQLite forget the violations so far.
    run(&mut session, &["PRAGMA defer_foreign_keys = OFF"]).expect_status(400);
}
