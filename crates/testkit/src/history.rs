//! What several callers saw of one head, and whether some order of their calls explains it.

use std::{collections::HashSet, sync::Mutex};

use todc_utils::{Action, WGLChecker, specifications::Specification};

/// Each value is written once, and the first is 0.
#[derive(Debug, Clone, Copy)]
pub enum HeadStep {
    Read(u64),
    Swapped {
        from: u64,
        to: u64,
    },
    Refused {
        from: u64,
    },
    /// It may have been applied, or may be yet.
    InDoubt {
        from: u64,
        to: u64,
    },
}

#[derive(Default)]
pub struct History(Mutex<Vec<(usize, Option<HeadStep>)>>);

impl History {
    /// Notes that a call begins. One that is never ended had no effect.
    pub fn begin(&self) -> usize {
        let mut events = self.0.lock().unwrap();
        let call = events.len();
        events.push((call, None));
        call
    }

    pub fn end(&self, call: usize, step: HeadStep) {
        self.0.lock().unwrap().push((call, Some(step)));
    }

    pub fn swaps(&self) -> usize {
        let events = self.0.lock().unwrap();
        events.iter().filter(|(_, step)| matches!(step, Some(HeadStep::Swapped { .. }))).count()
    }

    /// The history must end with a read, so that a swap in doubt was applied only if it was seen.
    pub fn is_linearizable(&self) -> bool {
        let events = self.0.lock().unwrap();
        let steps = || events.iter().filter_map(|(call, step)| Some((*call, (*step)?)));
        let seen = HashSet::<u64>::from_iter(steps().filter_map(|(_, step)| match step {
            HeadStep::Read(value) => Some(value),
            _ => None,
        }));
        let mut actions = Vec::new();
        for (at, &(call, step)) in events.iter().enumerate() {
            let (step, end) = match step {
                Some(HeadStep::InDoubt { to, .. }) if !seen.contains(&to) => continue,
                Some(HeadStep::InDoubt { from, to }) => {
                    (HeadStep::Swapped { from, to }, usize::MAX)
                }
                Some(step) => (step, at),
                None => continue,
            };
            actions.extend([(call, call, Action::Call(step)), (end, call, Action::Response(step))]);
        }
        actions.sort_by_key(|(at, ..)| *at);
        let actions = actions.into_iter().map(|(_, call, action)| (call, action)).collect();
        WGLChecker::<Register>::is_linearizable(todc_utils::History::from_actions(actions))
    }
}

struct Register;

impl Specification for Register {
    type State = u64;
    type Operation = HeadStep;

    fn init() -> u64 {
        0
    }

    fn apply(step: &HeadStep, &now: &u64) -> (bool, u64) {
        match *step {
            HeadStep::Read(value) => (value == now, now),
            HeadStep::Swapped { from, to } | HeadStep::InDoubt { from, to } => (from == now, to),
            HeadStep::Refused { from } => (from != now, now),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{HeadStep::*, *};

    fn in_turn(steps: &[HeadStep]) -> bool {
        let history = History::default();
        steps.iter().for_each(|step| history.end(history.begin(), *step));
        history.is_linearizable()
    }

    #[test]
    fn a_stale_read_and_a_fork_are_caught_and_a_late_swap_is_not() {
        let (first, second) = (Swapped { from: 0, to: 1 }, Swapped { from: 0, to: 2 });
        assert!(!in_turn(&[first, Read(0)]));
        assert!(!in_turn(&[first, second, Read(2)]));
        assert!(!in_turn(&[Refused { from: 0 }, Read(0)]));
        assert!(in_turn(&[InDoubt { from: 0, to: 1 }, Read(0), Refused { from: 0 }, Read(1)]));
        assert!(in_turn(&[InDoubt { from: 0, to: 1 }, second, Read(2)]));
    }
}
