//! A user's quota, and replacing their data with a file.

use std::fs;

use standby_testkit::{Cluster, Dev};

use super::{
    SMALL, customer,
    visitor::{METRICS, Visitor},
};
use crate::{dev, readings, standby};

const SQL: [&str; 4] = ["--app=sql", "--launcher=native", "--wrappers=1", "--standby=1"];

#[test]
fn a_user_at_the_quota_can_read_delete_and_download_and_then_write_again() {
    let cluster = Cluster::start_as("sql", standby(), &[&SQL[..2]]);
    cluster.edit_policy("max_leases =", "quota = \"200 kB\"\nmax_leases =");
    cluster.add_users(&["bob"]);
    let run =
        |words: &[&str]| cluster.standby.run(&[words, &["--profile=users/bob/customer"]].concat());
    let insert = || run(&["sql", "INSERT INTO t VALUES (randomblob(30000))"]);
    run(&["sql", "CREATE TABLE t (a)"]).ok();
    let rows = (0..20).take_while(|_| insert().succeeded).count();
    insert().fails_with("quota");
    let usage = run(&["account", "usage", "--json"]).json();
    assert!((170_000..=200_000).contains(&usage["bytes"].as_u64().unwrap()), "{usage}");
    assert_eq!(usage["quota"], 200_000);

    cluster.edit_policy("200 kB", "100 kB");
    assert!(run(&["sql", "SELECT count(*) FROM t"]).ok().contains(&rows.to_string()));
    run(&["account", "download", "bob.db"]).ok();
    run(&["sql", "DELETE FROM t WHERE rowid = 1"]).ok();
    insert().fails_with("quota");
    run(&["sql", "DELETE FROM t"]).ok();
    insert().ok();
    run(&["account", "upload", "bob.db", "--confirm=bob"]).fails_with("quota");
}

#[test]
fn a_meter_at_the_quota_is_refused_with_its_own_code_and_loses_nothing() {
    let cluster = Cluster::start(standby(), &[&[]]);
    cluster.edit_policy("max_leases =", "quota = 200000\nmax_leases =");
    cluster.add_users(&["bob"]);
    let mut bob = Visitor::new(cluster.profile("bob", "customer"));
    bob.write(0..100, 1.0);
    bob.persist("POST", METRICS, &readings(0..9000, 2.5).to_string())
        .expect_error(413, "too_large");
    assert_eq!(bob.average(), (100, 1.0));
}

#[test]
fn a_download_goes_back_in_as_an_upload_and_the_keys_stay() {
    let dev = dev(&SMALL);
    let mut bob = customer(&dev, "bob");
    bob.write(0..5000, 1.5);
    dev.standby.line("account download bob.db").ok();
    let receipt = bob.write(0..6000, 2.0)["receipt"].clone();
    dev.standby.line("key rotate").ok();
    dev.standby.line("account upload bob.db --confirm=ana").fails_with("nothing was replaced");
    dev.standby.line("account upload bob.db --confirm=bob").ok();
    assert_eq!(bob.average(), (5000, 1.5));
    bob.show(&receipt).ok();
    Visitor::new(dev.profile("bob", "meter")).write(5000..5001, 1.5);

    let other = rusqlite::Connection::open(dev.standby.path("other.db")).unwrap();
    other.execute_batch("CREATE TABLE notes (a)").unwrap();
    dev.standby.line("account upload other.db --confirm=bob").fails_with("of this application");
    assert_eq!(bob.average(), (5001, 1.5));
}

fn upload(dev: &Dev, name: &str) -> standby_testkit::Outcome {
    dev.standby.run(&["account", "upload", name, "--confirm=bob"])
}

#[test]
fn a_file_as_other_programs_leave_it_is_taken_whole_and_a_broken_one_changes_nothing() {
    let dev = dev(&SQL);
    let sum = || dev.standby.run(&["sql", "--csv", "SELECT sum(a) s FROM t"]).ok();
    let settings =
        ["journal_mode = WAL", "page_size = 1024", "auto_vacuum = FULL", "encoding = 'UTF-16'"];
    for (number, setting) in (1..).zip(settings) {
        // It stays open, so that its write-ahead log is not yet in the file.
        let file = rusqlite::Connection::open(dev.standby.path(format!("{number}.db"))).unwrap();
        let script =
            format!("PRAGMA {setting}; CREATE TABLE t (a); INSERT INTO t VALUES ({number})");
        file.execute_batch(&script).unwrap();
        upload(&dev, &format!("{number}.db")).ok();
        assert_eq!(sum().lines().nth(1), Some(&*number.to_string()), "{setting}");
    }
    let (whole, before) = (fs::read(dev.standby.path("2.db")).unwrap(), sum());
    for bytes in [&whole[..1024], &[], b"a,b\n1,2\n"] {
        fs::write(dev.standby.path("bad.db"), bytes).unwrap();
        upload(&dev, "bad.db").fails_with("nothing was replaced");
    }
    let named = rusqlite::Connection::open(dev.standby.path("named.db")).unwrap();
    named.execute_batch("CREATE TABLE _Standby_notes (a)").unwrap();
    upload(&dev, "named.db").fails_with("_Standby_notes");
    assert_eq!(sum(), before);
}
