//! Who logs in when, and to do what.

use std::time::Duration;

use crate::Error;

/// Every request's time is kept, so this bounds the memory of a run.
const MAX_REQUESTS: f64 = 1e7;
/// They fit in one batch.
const MAX_HOURS: u32 = 400;
const LONGEST: Duration = Duration::from_secs(30 * 86_400);

/// A steady number of sessions, which pass from user to user.
#[derive(Debug, Clone, Copy)]
pub struct Workload {
    pub users: usize,
    /// The share of the users who have a turn at any time. At least one does.
    pub active: f64,
    /// The first turns begin evenly over this time, and the last end over as long.
    pub ramp: Duration,
    /// How long turns go on, from the first of each.
    pub duration: Duration,
    /// How long a user's turn is. A customer stays for all of it.
    pub turn: Duration,
    pub work: Work,
}

/// What a user does between LOGIN and LOGOUT.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    /// A request every `interval`: WRITE with this probability, and otherwise QUERY_AVG.
    Customer { interval: Duration, write_ratio: f64 },
    /// One LONG_WRITE of this many hours of 15-second readings.
    Meter { hours: u32 },
}

/// One session in a timetable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Visit {
    /// An index into the load's users.
    pub user: usize,
    /// When LOGIN is due, from the start of the run.
    pub at: Duration,
    /// When a customer's LOGOUT is due, from `at`. With zero, it follows LOGIN.
    pub stay: Duration,
    pub work: Work,
}

impl Workload {
    /// The timetable, in which no user has two turns at once.
    pub fn visits(&self) -> Result<Vec<Visit>, Error> {
        let seats = self.seats()?;
        let turns = self.duration.as_nanos().div_ceil(self.turn.as_nanos()) as u32;
        let visit = |turn: u32, seat: usize| Visit {
            user: (turn as usize * seats + seat) % self.users,
            at: self.turn * turn + self.ramp.mul_f64(seat as f64 / seats as f64),
            stay: self.turn.min(self.duration - self.turn * turn),
            work: self.work,
        };
        Ok((0..turns).flat_map(|turn| (0..seats).map(move |seat| visit(turn, seat))).collect())
    }

    fn seats(&self) -> Result<usize, Error> {
        let require = |holds: bool, rule: &str| match holds {
            true => Ok(()),
            false => Err(Error::Invalid(rule.into())),
        };
        let is_time = |time: Duration| !time.is_zero() && time <= LONGEST;
        require(self.users > 0, "there must be at least one user")?;
        require(
            self.active > 0.0 && self.active <= 1.0,
            "the active ratio must be above 0, and 1 at most",
        )?;
        require(is_time(self.duration), "the duration must be above zero, and 30 days at most")?;
        require(
            is_time(self.turn),
            "a session or interval must be above zero, and 30 days at most",
        )?;
        require(self.ramp <= LONGEST, "the ramp must be 30 days at most")?;
        let mut requests = 3.0 * self.duration.div_duration_f64(self.turn).ceil();
        match self.work {
            Work::Customer { interval, write_ratio } => {
                require(is_time(interval), "the interval must be above zero, and 30 days at most")?;
                require((0.0..=1.0).contains(&write_ratio), "the write ratio must be from 0 to 1")?;
                requests += self.duration.div_duration_f64(interval);
            }
            Work::Meter { hours } => {
                require((1..=MAX_HOURS).contains(&hours), "the hours must be from 1 to 400")?;
            }
        }
        let seats = (self.users as f64 * self.active).round().max(1.0);
        require(
            requests * seats <= MAX_REQUESTS,
            "that is over 10 million requests: shorten the duration or lengthen the interval",
        )?;
        Ok(seats as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_share_of_the_users_is_active_and_none_twice_at_once() {
        let second = Duration::from_secs(1);
        for (active, seats) in [(0.001, 1), (0.25, 26), (0.8, 84), (1.0, 105)] {
            let work = Work::Customer { interval: second, write_ratio: 0.0 };
            let (ramp, duration, turn) = (second * 10, second * 55, second * 10);
            let visits =
                Workload { users: 105, active, ramp, duration, turn, work }.visits().unwrap();
            for now in (10..55).map(|count| second * count) {
                let is_open = |visit: &&Visit| (visit.at..visit.at + visit.stay).contains(&now);
                let mut users: Vec<_> = visits.iter().filter(is_open).map(|it| it.user).collect();
                assert_eq!(users.len(), seats);
                users.sort_unstable();
                assert!(users.windows(2).all(|pair| pair[0] != pair[1]));
            }
        }
    }
}
