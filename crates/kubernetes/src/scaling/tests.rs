use super::*;

const SCALING: Scaling = Scaling {
    min_replicas: 2,
    max_replicas: 8,
    target: 70,
    window: Duration::from_secs(60),
    interval: Duration::from_secs(5),
};

/// A Deployment that follows the planner, in virtual time.
struct Run {
    planner: Planner,
    now: Instant,
    replicas: u32,
}

impl Run {
    fn with(replicas: u32) -> Self {
        Self { planner: Planner::new(SCALING), now: Instant::now(), replicas }
    }

    /// The replicas after so many looks at the same Pods.
    fn look(&mut self, times: u32, pools: &[Option<Capacity>]) -> u32 {
        let sighting = |(index, pool): (usize, &Option<Capacity>)| Sighting {
            name: index.to_string(),
            terminating: false,
            pool: pool.clone(),
        };
        let pods: Vec<_> = pools.iter().enumerate().map(sighting).collect();
        for _ in 0..times {
            self.replicas = self.planner.decide(self.now, self.replicas, &pods);
            self.now += SCALING.interval;
        }
        self.replicas
    }
}

fn active(active: u32) -> Option<Capacity> {
    Some(Capacity { active, ready: 100 - active, max: 100, ..Capacity::default() })
}

fn failing() -> Option<Capacity> {
    active(0).map(|pool| Capacity { failure: Some("refused".into()), ..pool })
}

#[test]
fn demand_above_the_target_adds_wrappers_at_the_second_look() {
    let mut run = Run::with(2);
    assert_eq!(run.look(5, &[active(70), active(70)]), 2);
    assert_eq!(run.look(1, &[active(71), active(70)]), 2);
    assert_eq!(run.look(1, &[active(71), active(70)]), 3);
}

#[test]
fn starts_count_as_demand_though_no_session_is_open() {
    let starting = Some(Capacity { starting: 90, max: 100, ..Capacity::default() });
    assert_eq!(Run::with(2).look(2, &[starting.clone(), starting]), 3);
}

#[test]
fn pods_that_cannot_be_scheduled_are_not_asked_for_again() {
    assert_eq!(Run::with(2).look(100, &[active(100), active(100)]), 3);
}

#[test]
fn wrappers_go_only_when_demand_has_been_low_for_a_whole_window() {
    let (mut run, low) = (Run::with(4), vec![active(10); 4]);
    assert_eq!(run.look(12, &low), 4, "a new scaler knows nothing of the last window");
    assert_eq!(run.look(1, &vec![active(50); 4]), 3);
    assert_eq!(run.look(11, &low[..3]), 3);
    assert_eq!(run.look(1, &low[..3]), 2);
}

#[test]
fn a_failed_look_begins_the_window_again() {
    let (mut run, low) = (Run::with(4), vec![active(0); 4]);
    run.look(12, &low);
    run.planner.forget();
    assert_eq!([run.look(12, &low), run.look(1, &low)], [4, 2]);
}

#[test]
fn a_lost_wrapper_is_replaced_only_if_the_others_run_short() {
    for lost in [None, failing()] {
        assert_eq!(Run::with(2).look(50, &[active(70), lost.clone()]), 2);
        let (mut run, pools) = (Run::with(2), [active(80), lost]);
        assert_eq!(run.look(5, &pools), 2, "it may be starting");
        assert_eq!([run.look(1, &pools), run.look(50, &pools)], [3, 3]);
    }
}

#[test]
fn nothing_changes_while_no_wrapper_serves() {
    assert_eq!(Run::with(4).look(50, &[failing(), failing(), None, None]), 4);
}

#[test]
fn the_bounds_hold_at_once_unless_the_service_was_stopped() {
    assert_eq!([0, 1, 20].map(|replicas| Run::with(replicas).look(1, &[])), [0, 2, 8]);
    assert_eq!(Run::with(8).look(5, &vec![active(100); 8]), 8);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert!(SCALING.check().is_ok());
    for scaling in [
        Scaling { min_replicas: 0, ..SCALING },
        Scaling { min_replicas: 9, ..SCALING },
        Scaling { max_replicas: 1001, ..SCALING },
        Scaling { target: 0, ..SCALING },
        Scaling { target: 100, ..SCALING },
        Scaling { window: Duration::MAX, ..SCALING },
        Scaling { interval: Duration::ZERO, ..SCALING },
    ] {
        assert!(scaling.check().is_err(), "{scaling:?}");
    }
}
