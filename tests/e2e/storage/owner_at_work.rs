//! The soak's owner, who gives every order in turn, and is often killed in the middle of one.

use std::{process::Stdio, thread, time::Duration};

use standby_testkit::{Cluster, Outcome, Server, Standby, wait_for};

use super::visitor::Visitor;

pub(crate) struct Owner {
    standby: Standby,
    options: String,
    /// The one user whom the orders put back or erase.
    subject: Visitor,
    random: fastrand::Rng,
}

impl Owner {
    pub(crate) fn new(cluster: &Cluster, router: &Server) -> Self {
        cluster.add_users(&["subject"]);
        let mut profile = cluster.profile("subject", "customer");
        profile.settings_mut().address = router.address.to_string();
        Self {
            standby: cluster.standby.clone(),
            options: format!("--dir=keys --authority={}", cluster.authority.address),
            subject: Visitor::new(profile),
            random: fastrand::Rng::with_seed(2),
        }
    }

    pub(crate) fn round(&mut self) {
        self.subject.write(0..1000, 1.0);
        self.insist("store backup saved --pause=2s");
        self.subject.write(0..2000, 2.0);
        let runs = self.insist("store restore saved --user=subject --yes");
        assert_eq!(self.subject.average(), (1000, 1.0));
        // A run that is killed may have finished, and the next is then an order of its own.
        let runs = runs + self.insist("store undo --user=subject --yes");
        let undone = self.subject.average();
        assert!(undone == (2000, 2.0) || (runs > 2 && undone == (1000, 1.0)), "{undone:?}");

        for order in ["recover --yes", "collect --grace=0s --yes", "prune saved --keep=2 --yes"] {
            self.insist(&format!("store {order}"));
        }
        assert_eq!(self.subject.average(), undone);
        self.insist("store restore saved --user=bills --yes");
        self.insist("store check");
        self.insist("store verify saved");
        self.insist("user erase subject --yes");
        self.insist("user reopen subject");
        assert_eq!(self.subject.average().0, 0);
    }

    /// Runs an order until it succeeds, and returns how often it ran.
    fn insist(&mut self, order: &str) -> usize {
        let store = if order.contains("reopen") { "" } else { " --store=store" };
        let (line, mut runs) = (format!("{order} {}{store}", self.options), 0);
        wait_for(order, || {
            let mut command = self.standby.command(&Vec::from_iter(line.split(' ')));
            let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            runs += 1;
            if self.random.u8(..3) == 0 {
                thread::sleep(Duration::from_millis(self.random.u64(..300)));
                run.kill().unwrap();
            }
            let Outcome { succeeded, stderr, .. } = Outcome::awaited(run);
            assert!(
                !stderr.contains("damaged") && !stderr.contains("altered"),
                "{order}: {stderr}"
            );
            succeeded.then_some(runs)
        })
    }
}
