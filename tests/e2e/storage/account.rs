//! Downloading and erasing an account.

use std::fs;

use standby_proto::storage::BlobId;
use standby_testkit::{files_under, wait_until};

use super::{
    blobs_under,
    visitor::{METRICS, Visitor, Writer},
};
use crate::{dev, readings};

#[test]
fn a_download_is_a_database_that_plain_sqlite_opens() {
    let dev = dev(&[]);
    Visitor::new(dev.profile("bob", "meter")).write(0..2000, 1.5);
    dev.standby.line("account download bob.db").ok();
    dev.standby.line("account download bob.db").fails_with("exists already");
    let sql = rusqlite::Connection::open(dev.standby.path("bob.db")).unwrap();
    let query = "SELECT count(*), avg(power), (SELECT * FROM pragma_integrity_check) FROM metrics";
    let found = sql.query_row(query, [], |row| <(i64, f64, String)>::try_from(row));
    assert_eq!(found.unwrap(), (2000, 1.5, "ok".into()));
}

#[test]
fn a_meter_that_keeps_pushing_does_not_undo_an_erasure_by_its_customer_or_the_owner() {
    let dev = dev(&[]);
    let mut meter = Visitor::new(dev.profile("bob", "meter"));
    dev.standby.line("account erase --confirm=carol").fails_with("nothing was erased");
    dev.standby.line("user erase bob").fails_with("add --yes");
    for erase in ["account erase --confirm=bob", "user erase bob --yes"] {
        let receipt = meter.write(0..1, 1.0)["receipt"].clone();
        let writer = Writer::start(dev.profile("bob", "meter"));
        writer.progress();
        dev.standby.line("user reopen bob").fails_with("not erased");
        dev.standby.line(erase).ok();
        wait_until("the meter to be refused", || writer.is_locked_out());
        writer.stop();
        meter
            .persist("POST", METRICS, &readings(0..1, 1.0).to_string())
            .expect_error(403, "forbidden");
        if erase.starts_with("user") {
            // The blob of the write that lost to the tombstone may have come after the deletion.
            dev.standby.line(erase).ok();
        }
        wait_until("the blobs to go", || files_under(&dev.path("store/meter/bob")).is_empty());

        dev.standby.line("user reopen bob").ok();
        assert_eq!(meter.show(&receipt).ok()["restored"], true);
        assert_eq!(Visitor::new(dev.profile("bob", "customer")).average().0, 0);
    }
}

#[test]
fn what_a_killed_put_left_is_swept_once_it_cannot_commit_and_does_not_outlast_an_erasure() {
    let dev = dev(&[]);
    let (mut meter, home) =
        (Visitor::new(dev.profile("bob", "meter")), dev.path("store/meter/bob"));
    // Plants a file of the latest commit's version, or of a later one.
    let leave = |later, count| {
        let latest = blobs_under(&home).pop().unwrap();
        let top: BlobId = latest.file_name().unwrap().to_str().unwrap().parse().unwrap();
        let blob = BlobId { version: top.version + later, writer: [7; 16], ..top };
        let file = latest.with_file_name(format!("{blob}#{count}"));
        fs::write(&file, "half a blob").unwrap();
        file
    };
    meter.write(0..1, 1.0);
    let (stale, in_progress) = (leave(0, 2), leave(1000, 1));
    // Enough commits to reach a sweep.
    (0..64).for_each(|at| _ = meter.write(at..at + 1, 2.0));
    wait_until("the stale file to go", || !stale.exists());
    fs::remove_file(in_progress).expect("a put that may yet commit is left alone");

    for erase in ["account erase --confirm=bob", "user erase bob --yes"] {
        Visitor::new(dev.profile("bob", "meter")).write(0..1, 1.0);
        leave(1, 1);
        dev.standby.line(erase).ok();
        wait_until("every file to go", || files_under(&home).is_empty());
        dev.standby.line("user reopen bob").ok();
    }
}
