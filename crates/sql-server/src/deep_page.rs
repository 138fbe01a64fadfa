//! A sorted query with a large `OFFSET`. For any `LIMIT`, SQLite sorts in a B-tree, which once it
//! has spilled takes a round trip for each row. With none, it merges sorted runs. So the rows of a
//! deep page are skipped here instead.

use std::ops::Range;

use rusqlite::Connection;

use crate::{fault::Fault, heap, tokens::tokens};

/// A B-tree with fewer short rows stays in memory.
const DEEP: u64 = 500_000;

/// If it is one, the query without its `LIMIT` and the rows of that to return.
pub(crate) fn of<'a>(db: &Connection, sql: &'a str) -> Option<(&'a str, Range<u64>)> {
    let mut last = [None; 5];
    for token in tokens(sql).filter(|token| token.text != ";") {
        last.rotate_left(1);
        last[4] = Some(token);
    }
    let [first, second, count, offset, skip] = last;
    let skip: u64 = skip?.text.parse().ok().filter(|skip| (DEEP..1 << 63).contains(skip))?;
    let count = count?.text.parse::<i64>().ok()?.cast_unsigned();
    let (limit, end) =
        if second?.text == "-" && count > 0 { (first?, u64::MAX) } else { (second?, skip + count) };
    let query = &sql[..limit.start];
    let is_page = limit.is_any(&["LIMIT"]) && offset?.is_any(&["OFFSET"]);
    (is_page && heap::limited(|| sorts_all(db, query)).ok()?).then_some((query, skip..end))
}

/// Where an index gives the order, SQLite skips rows without reading them.
fn sorts_all(db: &Connection, query: &str) -> Result<bool, Fault> {
    let mut plan = db.prepare(&format!("EXPLAIN QUERY PLAN {query}"))?;
    let (is_read, mut steps) = (plan.readonly(), plan.raw_query());
    while let Some(step) = steps.next()? {
        let (parent, detail): (i64, String) = (step.get(1)?, step.get(3)?);
        if parent == 0 && detail == "USE TEMP B-TREE FOR ORDER BY" {
            return Ok(is_read);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_deep_page_of_a_query_that_sorts_loses_its_limit() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch("CREATE TABLE t (id INTEGER PRIMARY KEY, v)").unwrap();
        let sorted = "SELECT * FROM t WHERE id > ? ORDER BY v ";
        for (start, end, rows) in [
            (sorted, "limit 2 /* a */ offset 500000; -- b", Some(500_000..500_002)),
            (sorted, "LIMIT -1 OFFSET 500000", Some(500_000..u64::MAX)),
            (sorted, "LIMIT -0 OFFSET 500000", None),
            (sorted, "LIMIT 3 - 1 OFFSET 500000", None),
            (sorted, "LIMIT 1 OFFSET 499999", None),
            (sorted, "LIMIT 1 OFFSET 500000 + 1", None),
            (sorted, "LIMIT ? OFFSET 500000", None),
            ("SELECT * FROM t ORDER BY id ", "LIMIT 1 OFFSET 500000", None),
            ("INSERT INTO t SELECT * FROM t ORDER BY v ", "LIMIT 1 OFFSET 500000", None),
        ] {
            assert_eq!(
                of(&db, &format!("{start}{end}")),
                rows.map(|rows| (start, rows)),
                "{start}{end}"
            );
        }
    }
}
