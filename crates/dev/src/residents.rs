//! Under the `trivial` strategy, gives every enrolled user an instance, as they are enrolled.

use std::{collections::HashSet, time::Duration};

use standby_owner::Directory;
use standby_proto::UserName;
use standby_wrapper::Wrapper;

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) fn keep(directory: Directory, wrappers: Vec<Wrapper>, max: u32) {
    let mut residents = Residents {
        shares: vec![Vec::new(); wrappers.len()],
        known: HashSet::new(),
        wrappers,
        max,
    };
    residents.add(directory.users());
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            residents.add(directory.users());
        }
    });
}

struct Residents {
    wrappers: Vec<Wrapper>,
    shares: Vec<Vec<UserName>>,
    known: HashSet<UserName>,
    max: u32,
}

impl Residents {
    fn add(&mut self, users: Vec<UserName>) {
        let before = self.known.len();
        for user in users {
            if self.known.insert(user.clone()) {
                self.shares[self.known.len() % self.wrappers.len()].push(user);
            }
        }
        if self.known.len() == before {
            return;
        }
        if self.shares.iter().any(|share| share.len() > self.max as usize) {
            tracing::warn!(
                "there are more users than instances, so some cannot log in: raise --max"
            );
        }
        for (wrapper, share) in self.wrappers.iter().zip(&self.shares) {
            wrapper.set_residents(share.clone());
        }
    }
}
