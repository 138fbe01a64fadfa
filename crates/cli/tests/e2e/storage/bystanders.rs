//! A restore or a recovery for one user's sake costs the others no acknowledged write.

use super::{
    visitor::Writer,
    wrong_store::{SMALL, customer},
};
use crate::dev;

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
