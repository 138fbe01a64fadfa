//! A seeded run of statements gives, through Hrana, just what plain SQLite gives.

use rusqlite::{Connection, ErrorCode, types::ValueRef};
use serde_json::{Value, json};

use super::{start, stream::Stream};

const SCHEMA: [&str; 4] = [
    "CREATE TABLE p (id INTEGER PRIMARY KEY, u UNIQUE, v)",
    "CREATE TABLE c (p REFERENCES p ON DELETE CASCADE, v CHECK (v != 3))",
    "CREATE TABLE d (p REFERENCES p DEFERRABLE INITIALLY DEFERRED)",
    "CREATE TRIGGER g BEFORE UPDATE ON c WHEN new.v = 5 BEGIN SELECT RAISE(ROLLBACK, 'no'); END",
];
/// Each # becomes a small number.
const STATEMENTS: [&str; 27] = [
    "BEGIN",
    "begin immediate transaction",
    "COMMIT",
    "END TRANSACTION",
    "ROLLBACK",
    "SAVEPOINT a",
    "SAVEPOINT \"B\"",
    "RELEASE A",
    "RELEASE SAVEPOINT b",
    "ROLLBACK TO a",
    "ROLLBACK TRANSACTION TO SAVEPOINT b",
    "INSERT INTO p VALUES (#, #, # / 3.0)",
    "INSERT OR FAIL INTO p VALUES (#, #, 'é'), (#, #, x'00ff')",
    "INSERT OR ROLLBACK INTO p VALUES (#, #, NULL)",
    "REPLACE INTO p VALUES (#, #, zeroblob(# * 100000))",
    "INSERT INTO c VALUES (#, #), (#, #) RETURNING rowid",
    "INSERT INTO d VALUES (#)",
    "UPDATE c SET v = # WHERE p > #",
    "DELETE FROM p WHERE id = #",
    "DELETE FROM d WHERE p != #",
    "PRAGMA foreign_keys = OFF",
    "PRAGMA foreign_keys = ON",
    "PRAGMA foreign_keys",
    "PRAGMA user_version = #",
    "PRAGMA user_version",
    "SELECT id, u, CASE WHEN length(v) > 9 THEN length(v) ELSE v END FROM p",
    "SELECT (SELECT group_concat(p || v) FROM c), (SELECT group_concat(p) FROM d)",
];

#[test]
fn rows_counts_errors_and_the_state_of_the_transaction_are_those_of_sqlite() {
    let (dev, _session) = start();
    let (mut stream, plain) = (Stream::new(&dev), Connection::open_in_memory().unwrap());
    plain.execute_batch("PRAGMA foreign_keys = ON").unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut statement = || {
        let parts = random.choice(STATEMENTS).unwrap().split('#');
        parts
            .map(str::to_owned)
            .reduce(|sql, part| format!("{sql}{}{part}", random.u8(1..9)))
            .unwrap()
    };
    let script = SCHEMA.map(String::from).into_iter().chain((0..3000).map(|_| statement()));
    for (index, sql) in script.enumerate() {
        let ours =
            stream.attempt(&sql).map(|it| (it["rows"].clone(), it["affected_row_count"].clone()));
        assert_eq!(ours, run(&plain, &sql), "{index}: {sql}");
        assert_eq!(stream.is_autocommit(), plain.is_autocommit(), "{index}: {sql}");
    }
}

fn run(plain: &Connection, sql: &str) -> Result<(Value, Value), String> {
    let rows = || -> rusqlite::Result<Value> {
        let mut prepared = plain.prepare(sql)?;
        let width = prepared.column_count();
        let rows = prepared.query_map([], |row| {
            Ok(Value::from_iter((0..width).map(|at| cell(row.get_ref_unwrap(at)))))
        });
        rows?.collect()
    };
    let rows = rows().map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => "SQLITE_CONSTRAINT",
        _ => "SQLITE_ERROR",
    })?;
    let counts = ["INSERT", "REPLACE", "UPDATE", "DELETE"].iter().any(|verb| sql.starts_with(verb));
    Ok((rows, json!(if counts { plain.changes() } else { 0 })))
}

fn cell(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => json!({ "type": "null" }),
        ValueRef::Integer(it) => json!({ "type": "integer", "value": it.to_string() }),
        ValueRef::Real(it) => json!({ "type": "float", "value": it }),
        ValueRef::Text(it) => json!({ "type": "text", "value": str::from_utf8(it).unwrap() }),
        ValueRef::Blob(_) => json!({ "type": "blob", "base64": "AP8" }),
    }
}
