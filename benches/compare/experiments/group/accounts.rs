//! Accounts that nobody has enrolled, written straight into an authority's file.

use std::path::Path;

use rusqlite::Connection;
use standby_proto::{
    Digest,
    storage::{BlobId, Contents, RootRef},
};

/// Each has pushed every quarter of an hour for a year.
const VERSIONS: std::ops::Range<u64> = 30_000..40_000;
/// As `standby user enrol` sends them.
const USERS_IN_AN_ORDER: usize = 250;

pub(super) fn add(state: &Path, count: usize) {
    let mut db = Connection::open(state).unwrap();
    let (db, mut random) = (db.transaction().unwrap(), fastrand::Rng::with_seed(1));
    let number = |key: &str| -> u64 {
        let query = "SELECT CAST(CAST(value AS TEXT) AS INTEGER) FROM records WHERE key = ?1";
        db.query_row(query, [key], |row| row.get::<_, i64>(0)).unwrap() as u64
    };
    let (epoch, first_entry) = (number("epoch"), number("audit-next"));
    let mut insert = db.prepare("REPLACE INTO records VALUES (?1, 1, CAST(?2 AS BLOB))").unwrap();
    let mut put = |key: String, value: String| _ = insert.execute([key, value]).unwrap();
    // A utility's numbers for its customers, which have gaps.
    let names =
        Vec::from_iter((0..count).map(|n| format!("home-{:09}", n * 100 + random.usize(..100))));
    for name in &names {
        let (version, writer) = (random.u64(VERSIONS), random.u128(..).to_be_bytes());
        let blob = BlobId { epoch, version, writer, part: 0 };
        let root =
            RootRef { blob, offset: random.u32(..50_000), len: 700, hash: Digest::of(&writer) };
        let (contents, bytes) =
            (serde_json::to_string(&Contents::Database(root)).unwrap(), random.u32(..50_000_000));
        let head = format!(
            r#"{{"epoch":{epoch},"version":{version},"contents":{contents},"generation":0,"bytes":{bytes}}}"#
        );
        put(format!("head/{epoch}/meter/{name}"), head);
        let enrolments = ["customer", "meter"].map(|role| {
            let (enrolment, expires) =
                (random.u128(1 << 94..1 << 95), epoch / 1000 + random.u64(..60_000_000));
            format!(r#"{{"enrolment":{enrolment},"role":"{role}","expires":{expires}}}"#)
        });
        put(format!("user/{name}"), format!("[{}]", enrolments.join(",")));
    }
    let mut next = first_entry;
    for names in names.chunks(USERS_IN_AN_ORDER) {
        let subject =
            Vec::from_iter(names.iter().map(|it| format!("{it} (customer), {it} (meter)")))
                .join(", ");
        let entry = serde_json::json!({
            "number": next, "time": epoch / 1000, "who": "owner", "order": "user enrol", "subject": subject, "outcome": "done",
        });
        put(format!("audit/{next:06}"), entry.to_string());
        next += 1;
    }
    put("audit-next".into(), next.to_string());
    drop(insert);
    db.commit().unwrap();
}
