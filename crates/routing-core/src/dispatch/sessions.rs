//! Every user's session, as the wrappers have told of it.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use compact_str::CompactString;
use standby_proto::UserName;

use super::ids::{Route, WrapperId};

/// Two sessions may only seem to overlap, if news of the first one's end is late.
const DUPLICATE_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Sessions {
    /// A lookup is two cache misses, since most names lie in the table itself. The hash can be a
    /// quick one: it is seeded, and a stranger adds a name only by holding an instance.
    best: HashMap<CompactString, Route, foldhash::fast::RandomState>,
    /// Kept apart because they are rare, so that the table above stays small.
    duplicates: BTreeMap<UserName, Duplicates>,
}

struct Duplicates {
    losers: Vec<Route>,
    retire_at: Instant,
}

impl Sessions {
    pub(super) fn best(&self, user: &UserName) -> Option<Route> {
        self.best.get(user.as_str()).copied()
    }

    pub(super) fn at(&self, user: &UserName, wrapper: WrapperId) -> Option<Route> {
        self.all(user).find(|route| route.wrapper == wrapper)
    }

    /// Replaces what `wrapper` has for `user`. Every router ranks a user's sessions alike: active
    /// before reserved, and then by `preference`.
    pub(super) fn set(
        &mut self,
        now: Instant,
        user: &UserName,
        wrapper: WrapperId,
        route: Option<Route>,
        preference: impl Fn(WrapperId) -> (u64, u64),
    ) {
        let mut routes: Vec<_> =
            self.all(user).filter(|other| other.wrapper != wrapper).chain(route).collect();
        routes.sort_by_key(|route| (route.active, preference(route.wrapper)));
        match routes.pop() {
            Some(best) => self.best.insert(user.as_str().into(), best),
            None => self.best.remove(user.as_str()),
        };
        if routes.is_empty() {
            self.duplicates.remove(user);
        } else {
            let duplicates = Duplicates { losers: routes, retire_at: now + DUPLICATE_GRACE };
            self.duplicates.insert(user.clone(), duplicates);
        }
    }

    pub(super) fn users_at(&self, wrapper: WrapperId) -> Vec<UserName> {
        let best = self.best.iter().filter(|(_, route)| route.wrapper == wrapper);
        let losing = self.duplicates.iter().filter(|(_, duplicates)| {
            duplicates.losers.iter().any(|route| route.wrapper == wrapper)
        });
        let best = best.map(|(user, _)| user.parse().expect("it was a name when it went in"));
        let mut users: Vec<_> = best.chain(losing.map(|(user, _)| user.clone())).collect();
        // The same events must give the same actions, whatever the hash table's order.
        users.sort_unstable();
        users
    }

    /// The duplicates that have lasted. They come up again for as long as they do.
    pub(super) fn overdue(&mut self, now: Instant) -> Vec<(UserName, Route)> {
        let mut overdue = Vec::new();
        for (user, duplicates) in &mut self.duplicates {
            if duplicates.retire_at <= now {
                duplicates.retire_at = now + DUPLICATE_GRACE;
                overdue.extend(duplicates.losers.iter().map(|route| (user.clone(), *route)));
            }
        }
        overdue
    }

    fn all(&self, user: &UserName) -> impl Iterator<Item = Route> {
        let losers = self.duplicates.get(user).into_iter().flat_map(|it| &it.losers);
        self.best(user).into_iter().chain(losers.copied())
    }
}
