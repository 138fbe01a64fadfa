//! A restore or a recovery for one user's sake costs the others no acknowledged write.

use super::{
    SMALL, customer,
    visitor::{METRICS, Writer},
};
use crate::{dev, readings};

#[test]
fn users_who_write_through_recoveries_and_restores_that_are_not_about_them_lose_nothing() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    let users = ["ann", "eve", "ida"];
    dev.add_users(&users);
    let writers = users.map(|user| Writer::start(dev.profile(user, "customer")));
    for command in ["store recover --yes", "store restore saved --yes"].repeat(6) {
        writers.iter().for_each(|writer| _ = writer.progress());
        dev.standby.line(command).ok();
    }
    for (user, writer) in users.into_iter().zip(writers) {
        let acknowledged = writer.stop();
        assert_eq!(customer(&dev, user).average().0, acknowledged, "{user}");
    }
}

#[test]
fn a_commit_that_an_ended_epoch_left_behind_is_not_taken_over_the_head() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    dev.add_users(&["ann"]);
    let mut ann = customer(&dev, "ann");
    ann.write(0..3, 1.0);
    dev.standby.line("store recover --yes").ok();
    let late = ann.attempt("POST", METRICS, &readings(3..9, 1.0).to_string()).unwrap();
    late.expect_error(409, "superseded");
    for command in ["store recover --yes", "store restore saved --yes --store-lost"] {
        let report = dev.standby.line(command);
        assert!(report.stderr.contains("meter/ann has a later commit"), "{report:?}");
        assert_eq!(ann.average().0, 3);
    }
}
