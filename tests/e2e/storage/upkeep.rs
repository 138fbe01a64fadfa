//! Checking the store, collecting its garbage, and pruning backups.

use std::{fs, thread};

use serde_json::json;
use standby_testkit::{Dev, Signal, files_under, signal, wait_until};

use super::{SMALL, blobs_under, contents, customer, rot};
use crate::{bob, dev};

#[test]
fn a_check_and_a_backup_name_any_blob_with_an_altered_byte_and_change_nothing() {
    let dev = dev(&SMALL);
    let mut bob = customer(&dev, "bob");
    (0..3).for_each(|part| _ = bob.write(part * 5000..part * 5000 + 5000, 1.0));
    bob.leave();
    wait_until("the instance to leave", || dev.pids("user", "bob").is_empty());
    dev.standby.line("store collect --grace=0s --yes").ok();
    let (blobs, before) = (blobs_under(&dev.path("store")), contents(&dev.path("store")));
    assert!(blobs.len() >= 3);
    for (blob, from_end) in blobs.iter().flat_map(|blob| [0, 20, 9000].map(|at| (blob, at))) {
        let name = blob.file_name().unwrap().to_str().unwrap();
        rot(blob, from_end);
        let check = dev.standby.line("store check");
        assert!(!check.succeeded && check.stderr.contains(name), "{from_end}: {check:?}");
        dev.standby.line(&format!("store backup {name}-{from_end}")).fails_with(name);
        rot(blob, from_end);
    }
    assert!(dev.standby.line("store check").ok().contains("is whole"));
    assert!(contents(&dev.path("store")) == before);
}

fn stored_bytes(dev: &Dev) -> u64 {
    files_under(&dev.path("store")).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

/// Calls `kill` once a transaction that never ends has stored 4 MB.
fn kill_a_large_transaction(dev: &Dev, kill: impl FnOnce()) {
    let mut session = bob(dev, "customer");
    let sql = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n)
               INSERT INTO t SELECT zeroblob(4000) FROM n WHERE i < 5000";
    let body = json!({ "statements": [{ "sql": sql }] }).to_string();
    thread::scope(|scope| {
        scope.spawn(|| session.request("POST", "/v1/sql", body.as_bytes()));
        wait_until("the transaction to spill", || stored_bytes(dev) > 4 << 20);
        kill();
    });
}

#[test]
fn what_a_killed_transaction_spilled_goes_with_no_later_commit() {
    let mut dev = dev(&["--app=sql", "--launcher=native", "--wrappers=1", "--standby=1"]);
    dev.standby.run(&["sql", "CREATE TABLE t AS SELECT 'kept' a"]).ok();
    kill_a_large_transaction(&dev, || signal(dev.pids("user", "bob")[0], Signal::KILL));
    wait_until("the wrapper to delete it", || stored_bytes(&dev) < 100 << 10);

    kill_a_large_transaction(&dev, || signal(dev.server.pid(), Signal::KILL));
    dev.restart();
    dev.standby.line("store collect --yes").ok();
    dev.standby.line("store collect --grace=0s").fails_with("add --yes");
    assert!(stored_bytes(&dev) > 4 << 20);
    dev.standby.line("store collect --grace=0s --yes").ok();
    assert!(stored_bytes(&dev) < 100 << 10);
    assert!(dev.standby.run(&["sql", "UPDATE t SET a = a RETURNING a"]).ok().contains("kept"));
}

#[test]
fn a_prune_keeps_the_latest_backups_whole_and_an_erased_user_leaves_them_all() {
    let dev = dev(&SMALL);
    dev.add_users(&["ana"]);
    customer(&dev, "ana").write(0..1, 1.0);
    for power in [1.1, 2.5, 3.3] {
        customer(&dev, "bob").write(0..3000, power);
        dev.standby.line("store backup saved").ok();
    }
    let ids = || {
        let listed = dev.standby.line("store list saved --json").json();
        let backups = listed["backups"].as_array().unwrap().iter();
        Vec::from_iter(backups.map(|it| it["id"].as_str().unwrap().to_owned()))
    };
    let blobs = |user| blobs_under(&dev.standby.path("saved/meter").join(user)).len();
    let (all, before) = (ids(), blobs("bob"));
    assert!(!dev.standby.line("store prune saved --keep=2").succeeded && ids() == all);
    assert!(!dev.standby.line("store prune saved --keep=0 --yes").succeeded);
    dev.standby.line("store prune saved --keep=2 --yes").ok();
    assert!(ids() == all[1..] && blobs("bob") < before);

    dev.standby.line("user erase ana --yes").ok();
    dev.standby.line("store backup saved").ok();
    assert_eq!(blobs("ana"), 0);
    dev.standby.line("store verify saved").ok();
    dev.standby.line(&format!("store restore saved --yes --backup={}", all[1])).ok();
    assert_eq!(customer(&dev, "bob").average(), (3000, 2.5));
}
