//! The examples, with Debian's Redis and Python.

use std::{
    sync::mpsc,
    thread::{scope, sleep},
};

use super::*;

const KILLS: u64 = 200;

/// A directory with one of the examples, whose file has had these `edits`.
pub(super) fn example(name: &str, edits: &[(&str, &str)]) -> Standby {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name);
    let standby = crate::standby();
    standby_testkit::copy_tree(&dir, &standby.path(""));
    let edit = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    };
    let text = edits.iter().fold(fs::read_to_string(dir.join("vault.toml")).unwrap(), edit);
    fs::write(standby.path("vault.toml"), text).unwrap();
    standby
}

/// The first line of Redis's answer, or the value that follows it.
pub(super) fn redis(client: &mut Notes, command: &str) -> Option<String> {
    let first = client.try_ask(&format!("{command}\r"))?;
    let line = if first.starts_with('$') && first != "$-1\r" { client.answer()? } else { first };
    Some(line.trim_end().to_owned())
}

pub(super) fn http(client: &mut Notes, method: &str, body: &str) -> Option<serde_json::Value> {
    client.send(
        format!("{method} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )?;
    while client.answer()? != "\r" {}
    serde_json::from_str(&client.answer()?).ok()
}

/// Kills bob's instance at random moments, from its start on, while `write` counts up. `count` gives
/// what his next instance has, which must be all that was acknowledged and little more.
fn kill_often(
    dev: &Dev,
    write: fn(&mut Notes) -> Option<u64>,
    count: fn(&mut Notes) -> Option<u64>,
) {
    let (mut random, mut acknowledged, mut unanswered) = (fastrand::Rng::with_seed(1), 0, 0);
    let profile = dev.profile("bob", "customer");
    for round in 0..=KILLS {
        if round % 4 != 0 || round == KILLS {
            // A compaction that is due may close the first connection.
            let found = (0..2).find_map(|_| count(&mut Notes::of(&profile)));
            let found = found.unwrap_or_else(|| panic!("round {round}: {}", console(dev, "bob")));
            assert!((acknowledged..=acknowledged + unanswered).contains(&found), "round {round}");
            (acknowledged, unanswered) = (found, 0);
        }
        let (mut bob, (written, writes)) = (Notes::of(&profile), mpsc::channel());
        let first = scope(|scope| {
            let writing = scope
                .spawn(move || while write(&mut bob).is_some_and(|it| written.send(it).is_ok()) {});
            wait_until("an instance", || {
                writing.is_finished() || !dev.pids("user", "bob").is_empty()
            });
            let first = (round % 4 != 3).then(|| writes.recv().ok()).flatten();
            sleep(Duration::from_micros(random.u64(0..100_000)));
            // Its hello may have been passed on to the next.
            wait_until("the kill", || (kill(dev, "bob"), writing.is_finished()).1);
            first
        });
        (acknowledged, unanswered) =
            writes.iter().last().or(first).map_or((acknowledged, unanswered + 1), |last| (last, 1));
    }
    assert!(acknowledged > KILLS / 2, "only {acknowledged} writes");
}

#[test]
#[ignore = "needs redis-server"]
fn kills_lose_no_write_that_redis_has_acknowledged() {
    // So small that some kills come during a compaction.
    let dev = dev_in(example("redis", &[("112 MiB", "256 KiB")]), &["--standby=2"]);
    kill_often(
        &dev,
        |bob| {
            redis(bob, &format!("SET filler {}", "x".repeat(6000)))?;
            redis(bob, "INCR count")?[1..].parse().ok()
        },
        |bob| Some(redis(bob, "GET count")?.parse().unwrap_or(0)),
    );
    assert!(console(&dev, "bob").contains("DB saved on disk"));
}

#[test]
#[ignore = "needs Debian's python3"]
fn kills_lose_no_note_that_python_has_acknowledged() {
    let dev = dev_in(example("notes", &[]), &["--standby=2"]);
    kill_often(
        &dev,
        |bob| http(bob, "POST /", &"x".repeat(900))?["id"].as_u64(),
        |bob| Some(http(bob, "GET /", "")?.as_array()?.len() as u64),
    );
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_that_never_rests_stays_small_and_one_that_is_full_can_still_delete() {
    let dev = dev_in(example("redis", &[("112 MiB", "512 KiB")]), &[]);
    let (profile, mut bob) = (dev.profile("bob", "customer"), Notes::bob(&dev));
    let mut insist = |command: &str| {
        (0..4).find_map(|_| {
            let answer = redis(&mut bob, "SELECT 3").and_then(|_| redis(&mut bob, command));
            answer.or_else(|| (bob = Notes::bob(&dev), None).1)
        })
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut value = || String::from_iter((0..20_000).map(|_| random.alphanumeric()));
    for round in 0..200 {
        assert_eq!(insist(&format!("MSET round {round} large {}", value())).unwrap(), "+OK");
    }
    let usage = run_as(&dev.standby, &profile, "account usage --json").json();
    assert!(usage["bytes"].as_u64() < Some(512 << 10), "after 4 MB: {usage}");

    let taken = (0..).take_while(|key| insist(&format!("SET {key} {}", value())).is_some()).count();
    assert!((15..26).contains(&taken) && console(&dev, "bob").contains("`max_data`"), "{taken}");
    assert_eq!(insist("GET round").unwrap(), "199");
    assert_eq!(insist("DBSIZE").unwrap(), format!(":{}", taken + 2));
    assert_eq!(insist("FLUSHALL").unwrap(), "+OK");
    kill(&dev, "bob");
    assert_eq!(insist(&format!("SET again {}", value())).unwrap(), "+OK");
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn a_redis_keeps_its_keys_from_plain_files_through_a_compaction() {
    let standby = example("redis", &[("10s", "300ms")]);
    let dev =
        Dev::start(standby, &["--program=redis.toml", "--no-demo", "--wrappers=1", "--standby=1"]);
    dev.add_users(&["bob"]);
    assert_eq!(redis(&mut Notes::bob(&dev), "SET colour blue").unwrap(), "+OK");
    let dev = moving::run_with(dev, PROGRAM);
    dev.standby.line("user move-files bob").ok();
    let mut bob = Notes::bob(&dev);
    (0..40).for_each(|_| {
        assert!(redis(&mut bob, &format!("SET large {}", "x".repeat(50_000))).is_some())
    });
    assert!(redis(&mut bob, "SHUTDOWN").unwrap().starts_with("-NOPERM"));
    drop(bob);
    wait_until_gone(&dev, "bob");
    assert_eq!(super::super::redis::redis(&dev, "bob", "bob", "GET colour"), "blue");
    let usage =
        run_as(&dev.standby, &dev.profile("bob", "customer"), "account usage --json").json();
    assert!(usage["bytes"].as_u64() < Some(100_000), "{usage}");
}

#[test]
#[ignore = "needs Debian's python3"]
fn sqlite_keeps_a_write_ahead_log_of_thousands_of_pages() {
    let standby = example("notes", &[("threads", "max_data = \"64 MiB\"\nthreads")]);
    let source = fs::read_to_string(standby.path("notes.py")).unwrap();
    let kept = "    kept = sqlite3.connect(sys.argv[2])\n    kept.executescript('PRAGMA journal_mode = WAL; \
                SELECT count(*) FROM notes; BEGIN; SELECT count(*) FROM notes')\n    Threading";
    fs::write(standby.path("notes.py"), source.replace("    Threading", kept)).unwrap();
    let dev = dev_in(standby, &[]);
    let mut bob = Notes::bob(&dev);
    for number in 1..=20 {
        assert_eq!(http(&mut bob, "POST /", &"x".repeat(1 << 20)).unwrap()["id"], number);
    }
    kill(&dev, "bob");
    assert_eq!(http(&mut Notes::bob(&dev), "DELETE /20", "").unwrap()["id"], 20);
}
