//! An instance's memory, under the worst that one user can do. Linux only, for its `/proc`.

use std::{fs, thread};

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};
use standby_testkit::{Dev, Raw, wait_for, wait_until};

use crate::{AVERAGE, bob, dev};

const MB: u64 = 1_000_000;
const METRICS: &str = "/v1/metrics";
const LARGEST_PAGE: &str = "/v1/metrics?limit=10000";
const SQL: &str = "/v1/sql";
/// Nearly the largest reply.
const LARGE_ROWS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6) \
                          SELECT zeroblob(1000000) FROM n";

/// Bob's instance, which a failed allocation would end.
pub(crate) struct Capped<'a> {
    dev: &'a Dev,
    pid: u32,
    session: Raw,
}

impl<'a> Capped<'a> {
    pub(crate) fn start(dev: &'a Dev) -> Self {
        let session = bob(dev, "customer");
        Self { dev, session, pid: wait_for("bob's instance", || dev.pids("user", "bob").pop()) }
    }

    /// Limits its address space, which is what an enclave's size limits.
    pub(crate) fn cap(&self, bytes: u64) {
        let limit = Rlimit { current: Some(bytes), maximum: None };
        prlimit(Pid::from_raw(self.pid as i32), Resource::As, limit).unwrap();
        println!("{} KiB are mapped, and {} may be", self.bytes("VmSize") >> 10, bytes >> 10);
    }

    fn may_add(self, bytes: u64) -> Self {
        self.cap(self.bytes("VmSize") + bytes);
        self
    }

    fn bytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let (_, rest) = status.split_once(&format!("{field}:")).expect("the instance lives");
        rest.split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10
    }

    fn assert_alive(&mut self) {
        assert_eq!(self.dev.pids("user", "bob"), [self.pid]);
        self.session.get("/v1/keys").ok();
        println!("{} KiB were mapped at most", self.bytes("VmPeak") >> 10);
    }

    fn slow_reader(&self, method: &str, path: &str, body: &str) -> (u16, Raw) {
        let (mut reader, framing) =
            (self.session.reconnect(), format!("Content-Length: {}", body.len()));
        reader.send(method, path, &framing, body.as_bytes()).unwrap();
        (reader.status().unwrap(), reader)
    }

    /// Connections that have each asked, and have read no more than the status. Some must be refused.
    fn slow_readers(&self, count: usize, method: &str, path: &str, body: &str) -> Vec<Raw> {
        let ask = |_| self.slow_reader(method, path, body);
        let (statuses, readers): (Vec<_>, _) = (0..count).map(ask).unzip();
        assert!(
            statuses[0] == 200 && statuses.iter().all(|it| [200, 503].contains(it)),
            "{statuses:?}"
        );
        readers
    }
}

/// Asks until there is room, as a client does.
fn patiently(session: &Raw, method: &str, path: &str, body: &str) -> u16 {
    wait_for("an answer other than 503", || {
        let status = session.reconnect().request(method, path, body.as_bytes()).ok()?.status;
        (status != 503).then_some(status)
    })
}

/// Readings that make a page as long as one can be.
fn store_long_readings(session: &mut Raw) {
    let value = -1.234_567_890_123_456_7e-100;
    let reading = |step: i64| {
        json!({ "timestamp": 1_600_000_000 + step, "duration": 30_000_000, "power": value,
            "impedance": value, "tension": value, "device": "\"".repeat(64) })
    };
    session.post(METRICS, &(0..10_000).map(reading).collect()).ok();
}

/// Connections that hold as much as one can: a long head, and a body that never ends.
fn hoarders(session: &Raw, count: usize, path: &str) -> Vec<Raw> {
    let hoard = |number: usize| {
        let mut raw = session.reconnect();
        let padding = "x".repeat([0, 7_000, 0, 60_000][number % 4]);
        let framing = format!("X-Padding: {padding}\r\nContent-Length: 500000");
        let _ = raw.send("POST", path, &framing, &vec![b' '; [100, 40_000, 499_000][number % 3]]);
        raw
    };
    (0..count).map(hoard).collect()
}

pub(crate) fn load_the_meter(mut bob: Capped) {
    let meter = crate::bob(bob.dev, "meter");
    store_long_readings(&mut bob.session);
    let alarm = |at: u32| json!({ "metric": "tension", "threshold": at });
    bob.session.post("/v1/alarms", &(0..10_000).map(alarm).collect()).ok();
    // Each falls between the readings of the others, so it changes every page.
    let batch = |round: i64, count: i64| {
        let reading = |step| format!(r#"{{"timestamp":{},"power":1}}"#, step * 900 + round);
        format!("[{}]", (0..count).map(reading).collect::<Vec<_>>().join(","))
    };
    let long_value = json!([{ "power": "\u{7f}".repeat(1 << 20) }]).to_string();

    let held = (bob.slow_readers(3, "GET", LARGEST_PAGE, ""), hoarders(&meter, 12, METRICS));
    thread::scope(|scope| {
        for (round, session) in [(0, &bob.session), (2, &meter)] {
            let (batch, long_value) = (&batch, &long_value);
            let (large, small) = (session.reconnect(), session.reconnect());
            scope.spawn(move || {
                assert_eq!(patiently(&large, "POST", METRICS, &batch(round, 100_000)), 200)
            });
            scope.spawn(move || {
                assert_eq!(patiently(&small, "POST", METRICS, &batch(round + 1, 15_000)), 200);
                assert_eq!(patiently(&small, "POST", METRICS, long_value), 413);
            });
        }
        for path in [LARGEST_PAGE, "/v1/database", "/v1/alarms"] {
            let mut reader = bob.session.reconnect();
            scope.spawn(move || {
                reader.send("GET", path, "Accept: */*", b"").and_then(|()| reader.status())
            });
        }
        scope.spawn(move || drop(held));
    });

    // With the budget full, by one role and then by the other.
    let held = hoarders(&meter, 140, METRICS);
    assert_eq!(patiently(&bob.session, "POST", METRICS, &batch(4, 100_000)), 200);
    assert_eq!(patiently(&bob.session, "GET", LARGEST_PAGE, ""), 200);
    drop(held);
    let held = (bob.slow_readers(20, "GET", LARGEST_PAGE, ""), hoarders(&bob.session, 60, METRICS));
    assert_eq!(patiently(&meter, "POST", METRICS, &batch(5, 100_000)), 200);
    assert_eq!(bob.session.get(AVERAGE).ok()["count"], 440_000);
    drop(held);
    bob.assert_alive();
}

/// The largest requests, beside a transaction that holds all it can, and writers that wait for it.
fn load_hrana(bob: &Capped, hoard: &str, values: &str) {
    const PATH: &str = "/v3/pipeline";
    let execute = |sql: &str| json!({ "type": "execute", "stmt": { "sql": sql } });
    let body = |calls: Vec<Value>| json!({ "requests": calls }).to_string();
    let with =
        |sql, args: Vec<Value>| json!({ "type": "execute", "stmt": { "sql": sql, "args": args } });
    let text = |len| json!({ "type": "text", "value": "x".repeat(len) });
    let bodies = [
        body(vec![with("INSERT INTO t VALUES (?)", vec![text(1_000_000)]); 8]),
        body(vec![with("SELECT 1", vec![text(1); 30_000]); 9]),
        body(vec![with("SELECT length(?)", vec![text(8_000_000)])]),
        body(vec![json!({ "type": "execute" }); 80_000]),
        body(vec![execute(LARGE_ROWS), execute(values)]),
        body(vec![execute(LARGE_ROWS), execute(LARGE_ROWS)]),
    ];
    let mut holder = bob.session.reconnect();
    let begun = body(vec![
        execute("BEGIN"),
        execute(hoard),
        execute("INSERT INTO t SELECT zeroblob(3000000)"),
    ]);
    let baton = holder.request("POST", PATH, begun.as_bytes()).unwrap().ok()["baton"].take();
    thread::scope(|scope| {
        let ask = |body| {
            let session = bob.session.reconnect();
            scope.spawn(move || assert_eq!(patiently(&session, "POST", PATH, body), 200))
        };
        let mut all = Vec::from_iter(bodies.iter().map(|body| ask(body)));
        all.pop().unwrap().join().unwrap();
        holder.post(PATH, &json!({ "baton": baton, "requests": [{ "type": "close" }] })).ok();
    });
}

pub(crate) fn load_sql(mut bob: Capped) {
    let script = |statements: &[&str]| {
        json!({ "statements": statements.iter().map(|sql| json!({ "sql": sql })).collect::<Value>() }).to_string()
    };
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)";
    let sort = format!("{rows} SELECT randomblob(4000) AS v FROM n ORDER BY v");
    // More than SQLite may hold.
    let values = format!("SELECT {}", vec!["max(0, randomblob(1000000))"; 60].join(" + "));
    // As much as temporary tables keep in memory, and it stays.
    let hoard = format!("CREATE TEMP TABLE hoard AS {rows} SELECT zeroblob(3000) FROM n");
    let names: Vec<_> = (0..30_000).map(|at| format!("\"{at:x}\":\"some text here\"")).collect();
    let named = format!(r#"{{"sql":"","args":{{{}}}}}"#, names.join(","));
    let long = json!({ "sql": "INSERT INTO t VALUES (?)", "args": ["x".repeat(1_000_000)] });
    let long = [vec![long; 8], vec![json!({ "sql": LARGE_ROWS })]].concat();
    let largest = json!({ "sql": "INSERT INTO t VALUES (?)", "args": ["x".repeat(4 << 20)] });
    let of = |statement: &str, count| {
        format!(r#"{{"statements":[{}]}}"#, vec![statement; count].join(","))
    };
    let bodies = [
        (of(&named, 8), 400),
        (
            of(
                r#"{"sql":"SELECT ?,?","args":["some words","and some more of them, to fill it"]}"#,
                100_000,
            ),
            200,
        ),
        (json!({ "statements": long }).to_string(), 200),
        (json!({ "statements": "\u{7f}".repeat(8_000_000) }).to_string(), 400),
        (json!({ "\u{7f}".repeat(8_000_000): [] }).to_string(), 400),
        (script(&[&format!("SELECT '{}", "x".repeat(8_000_000))]), 400),
        (json!({ "statements": [largest] }).to_string(), 200),
        (script(&[LARGE_ROWS, &values]), 413),
        (json!({ "statements": "\u{7f}".repeat(500_000) }).to_string(), 400),
        (script(&[&hoard, LARGE_ROWS, "DROP TABLE hoard"]), 200),
        (script(&[LARGE_ROWS, &sort]), 413),
    ];
    assert_eq!(patiently(&bob.session, "POST", SQL, &script(&["CREATE TABLE t (v)"])), 200);
    let held = bob.slow_readers(1, "POST", SQL, &script(&[LARGE_ROWS]));
    thread::scope(|scope| {
        for (number, (body, status)) in bodies.iter().enumerate() {
            let session = bob.session.reconnect();
            scope.spawn(move || {
                assert_eq!(patiently(&session, "POST", SQL, body), *status, "body {number}")
            });
        }
    });

    drop(held);
    load_hrana(&bob, &hoard, &values);
    let longest = format!("INSERT INTO t VALUES (x'{}')", "00".repeat(4 << 20));
    assert_eq!(patiently(&bob.session, "POST", "/v1/sql/script", &longest), 200);
    let held = bob.slow_readers(1, "POST", SQL, &script(&[LARGE_ROWS]));

    // With the budget full, the largest work, and a reply that is also stored.
    let held = (
        held,
        bob.slow_readers(3, "POST", SQL, &script(&[LARGE_ROWS])),
        hoarders(&bob.session, 60, SQL),
    );
    bob.session
        .request("POST", SQL, script(&[LARGE_ROWS, &values]).as_bytes())
        .unwrap()
        .expect_status(413);
    let body = script(&[&hoard, LARGE_ROWS]);
    let framing = format!("Idempotency-Key: once\r\nContent-Length: {}", body.len());
    bob.session.send("POST", SQL, &framing, body.as_bytes()).unwrap();
    assert!([200, 503].contains(&bob.session.response().unwrap().status));
    drop(held);
    bob.assert_alive();
}

#[test]
fn a_hundred_slow_readers_add_at_most_28_mb_to_a_meter() {
    let dev = dev(&[]);
    let mut bob = Capped::start(&dev);
    store_long_readings(&mut bob.session);
    let mut bob = bob.may_add(28 * MB);
    let readers = bob.slow_readers(100, "GET", LARGEST_PAGE, "");
    bob.assert_alive();
    drop(readers);
    assert_eq!(patiently(&bob.session, "GET", LARGEST_PAGE, ""), 200);
}

#[test]
fn sixty_slow_readers_add_at_most_90_mb_to_sql_and_a_write_keeps_its_reply() {
    let dev = dev(&["--app=sql", "--launcher=native"]);
    let mut bob = Capped::start(&dev).may_add(90 * MB);
    let read = json!({ "statements": [{ "sql": LARGE_ROWS }] });
    let mut readers = bob.slow_readers(60, "POST", SQL, &read.to_string());
    // On a slow machine the first of those have been cut off by now.
    wait_until("the budget to be full", || {
        let (status, reader) = bob.slow_reader("POST", SQL, &read.to_string());
        readers.push(reader);
        status == 503
    });
    let write = json!({ "statements": [{ "sql": "CREATE TABLE t (v)" }, { "sql": LARGE_ROWS }] });
    assert_eq!(
        bob.session.post(SQL, &write).ok()["results"][1]["rows"].as_array().unwrap().len(),
        6
    );
    bob.assert_alive();
    drop(readers);
    wait_until("the readers' memory to be free", || bob.session.post(SQL, &read).status == 200);
}

// The two amounts below are what each enclave has left once its user has logged in. The tests under
// Gramine cap the whole.

#[test]
fn the_meter_fits_its_enclave_under_every_load_at_once() {
    load_the_meter(Capped::start(&dev(&[])).may_add(36 << 20));
}

#[test]
fn sql_fits_its_enclave_under_every_load_at_once() {
    load_sql(Capped::start(&dev(&["--app=sql", "--launcher=native"])).may_add(96 << 20));
}
