//! Work that is larger than an instance's memory, and the largest values.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{
    command::piped,
    retries::once,
    rows, run, start,
    stream::{Stream, execute},
    with_args,
};

const MAX_VALUE_BYTES: usize = 4 << 20;

fn numbers(count: usize) -> String {
    format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}

#[test]
fn an_index_and_a_sort_may_be_larger_than_memory_and_vacuum_gives_their_space_back() {
    let (dev, mut session) = start();
    let fill = format!(
        "{} INSERT INTO t SELECT printf('%05d%900d', i * 7919 % 50000, i) FROM n",
        numbers(50_000)
    );
    for sql in ["CREATE TABLE t (v)", &fill, "CREATE INDEX by_v ON t (v)"] {
        run(&mut session, &[sql]).ok();
    }
    let groups = "SELECT count(*) FROM (SELECT 1 FROM t GROUP BY substr(v, 2))";
    assert_eq!(rows(&mut session, groups), json!([[50_000]]));
    assert_eq!(
        rows(&mut session, "SELECT substr(max(v), 1, 5) FROM t INDEXED BY by_v"),
        json!([["49999"]])
    );
    let page = format!("{} SELECT i FROM n ORDER BY -i LIMIT 2 OFFSET 500000", numbers(500_010));
    assert_eq!(rows(&mut session, &page), json!([[10], [9]]));

    // Its stored reply is longer than a row of the user's may be.
    let delete = "DELETE FROM t WHERE rowid > 100 RETURNING substr(v, 1, 90)";
    once(&mut session, "key", &["DROP INDEX by_v", delete]).ok();
    let mut pages = || rows(&mut session, "PRAGMA page_count")[0][0].as_u64().unwrap();
    let before = pages();
    dev.standby.run(&["sql", "vacuum;"]).ok();
    assert!(pages() < before / 10);
    dev.standby.run(&["sql", "DELETE FROM t; VACUUM"]).fails_with("send it by itself");

    let mut stream = Stream::new(&dev);
    stream.run("VACUUM main");
    stream.run("BEGIN");
    assert_eq!(stream.attempt("VACUUM").unwrap_err(), "SQLITE_ERROR");
    stream.run("COMMIT");
    stream.run("PRAGMA query_only = ON");
    assert_eq!(stream.attempt("VACUUM").unwrap_err(), "SQLITE_READONLY");
    assert_eq!(stream.number("SELECT count(*) FROM t"), 100);
}

#[test]
fn a_value_of_4_mib_goes_in_by_every_way_and_one_byte_more_is_named() {
    let (dev, mut session) = start();
    let mut stream = Stream::new(&dev);
    run(&mut session, &["CREATE TABLE t (id INTEGER PRIMARY KEY, name DEFAULT 'photo', v)"]).ok();
    let insert = "INSERT INTO t (v) VALUES (?)";
    for extra in [0, 1] {
        let text = "x".repeat(MAX_VALUE_BYTES + extra);
        let blob = BASE64_STANDARD.encode(&text);
        for (ours, theirs) in [
            (json!(text), json!({ "type": "text", "value": text })),
            (json!({ "base64": blob }), json!({ "type": "blob", "base64": blob })),
        ] {
            let mut call = execute(insert);
            call["stmt"]["args"] = json!([theirs]);
            let (reply, result) =
                (with_args(&mut session, insert, json!([ours])), stream.send(json!([call])));
            if extra == 0 {
                reply.ok();
                assert!(
                    rows(&mut session, "SELECT v FROM t ORDER BY id DESC LIMIT 1")
                        == json!([[ours]])
                );
            } else {
                assert!(reply.expect_error(413, "too_large").ends_with("over the limit of 4 MiB"));
                assert_eq!(result[0]["error"]["code"], "SQLITE_TOOBIG");
            }
        }
    }
    piped(&dev, format!("INSERT INTO t (v) VALUES (x'{}')", "78".repeat(MAX_VALUE_BYTES))).ok();
    run(&mut session, &["UPDATE t SET name = 'picture'", "CREATE INDEX named ON t (name)"]).ok();
    run(&mut session, &["CREATE TABLE sorted AS SELECT * FROM t WHERE id < 2 ORDER BY -id"]).ok();
    let sizes = "SELECT count(*), min(length(v)) FROM t";
    assert_eq!(rows(&mut session, sizes), json!([[5, MAX_VALUE_BYTES]]));
}

fn view(number: usize, columns: usize) -> String {
    let column = |at| {
        format!("CASE WHEN a > {at} THEN coalesce(b, 'none') ELSE round(a * {at}, 2) END AS c{at}")
    };
    format!(
        "CREATE VIEW v{number} AS SELECT {} FROM t",
        Vec::from_iter((0..columns).map(column)).join(", ")
    )
}

#[test]
fn a_hundred_large_views_fit_and_a_schema_that_is_full_can_still_be_used() {
    let (dev, mut session) = start();
    run(&mut session, &["CREATE TABLE t (a, b)", "INSERT INTO t VALUES (1, 2)"]).ok();
    let mut count = 0;
    let refusal = loop {
        match run(&mut session, &[&view(count, 200)]) {
            reply if reply.status == 200 => count += 1,
            reply => break reply.expect_error(413, "too_large"),
        }
    };
    assert!(count >= 100 && refusal.contains("the schema's memory"), "{count}: {refusal}");
    session.post("/v1/logout", &json!({})).expect_status(204);
    let mut session = crate::bob(&dev, "customer");
    assert_eq!(rows(&mut session, "SELECT c0 FROM v99"), json!([[2]]));
    run(&mut session, &["INSERT INTO t VALUES (3, randomblob(4000000))", "DROP VIEW v0"]).ok();
}
