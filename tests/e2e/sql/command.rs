//! `standby sql`.

use std::fs::{self, File};

use serde_json::json;
use standby_testkit::{Dev, Outcome};

use super::{rows, start};

pub(super) fn piped(dev: &Dev, script: impl AsRef<[u8]>) -> Outcome {
    let path = dev.standby.path("script.sql");
    fs::write(&path, script).unwrap();
    Outcome::of(dev.standby.command(&["sql"]).stdin(File::open(path).unwrap()))
}

#[test]
fn a_script_is_one_transaction_and_its_failure_names_the_line() {
    let (dev, mut session) = start();
    let script = "\u{feff}BEGIN;\r\nCREATE TABLE t (a, b); -- one; two\r\n\
        CREATE TRIGGER g AFTER INSERT ON t BEGIN\r\n  UPDATE t SET b = 'x;y';\r\nEND;\r\n\
        INSERT INTO t (a) VALUES ('é;');\r\nSELECT a, b, NULL AS c, x'00' AS d FROM t;\r\nCOMMIT;\r\n";
    assert_eq!(piped(&dev, script).ok(), "a   b    c     d\né;  x;y  NULL  base64:AA==\n");
    let utf16: Vec<_> =
        "\u{feff}SELECT 'é' AS e".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(piped(&dev, utf16).ok(), "e\né\n");

    piped(&dev, "DELETE FROM t;\n\nSELECT z FROM t")
        .fails_with("line 3, statement 2: no such column");
    piped(&dev, b"DELETE FROM t WHERE a != '\xe9'").fails_with("line 1: the input is not text");
    piped(&dev, "SQLite format 3\0\r").fails_with("standby account upload");
    piped(&dev, "SELECT 'cut").fails_with("may be cut short");
    piped(&dev, "DELETE FROM t -- some\rWHERE a = 1").fails_with("CR alone");
    piped(&dev, "").fails_with("there is no statement");
    assert_eq!(rows(&mut session, "SELECT count(*) FROM t"), json!([[1]]));
}

#[test]
fn arguments_reach_their_placeholders_and_text_stays_text() {
    let (dev, _session) = start();
    let sql = |arguments: &[&str]| dev.standby.run(&[&["sql"], arguments].concat());
    let texts = ["--arg", "=1+1", "--arg", "007", "--arg", "a,\"b\"\nc"];
    let csv = sql(&[
        &["SELECT ? AS '@a', ? AS b, -5 AS c, NULL AS d; SELECT ? AS e", "--csv"],
        &texts[..],
    ]
    .concat());
    assert_eq!(csv.ok(), "'@a,b,c,d\n'=1+1,'007,-5,\n\ne\n\"a,\"\"b\"\"\nc\"\n");
    let named = sql(&["SELECT :a; SELECT :b, :a", "--json", "--args", r#"{"a": 1, "b": null}"#]);
    assert_eq!(named.json()["results"][1]["rows"], json!([[null, 1]]));
    assert_eq!(sql(&["-- a comment\nSELECT char(27, 65) AS a"]).ok(), "a\n A\n");
    assert_eq!(sql(&["SELECT printf('%.70000c', 'x') AS a"]).ok().len(), 70_003);
    sql(&["SELECT ?, ?", "--arg=1"]).fails_with("take 2 values, not 1");
}

#[test]
fn a_command_repeated_with_its_key_writes_once_and_keeps_its_receipt() {
    let (dev, mut session) = start();
    dev.standby.run(&["sql", "CREATE TABLE t (a)"]).ok();
    let receipt = || fs::read(dev.path("users/bob/customer/receipt")).unwrap();
    let insert =
        || dev.standby.run(&["sql", "INSERT INTO t VALUES (1)", "--idempotency-key=k"]).ok();
    insert();
    let after_the_write = receipt();
    insert();
    assert_eq!(receipt(), after_the_write);
    assert_eq!(rows(&mut session, "SELECT count(*) FROM t"), json!([[1]]));
}
