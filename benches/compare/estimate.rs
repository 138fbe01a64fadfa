//! A figure, and how far chance could have moved it.

const RESAMPLES: usize = 400;

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    /// It holds the figure of 19 in 20 runs, as far as this one can tell.
    pub(crate) interval: Option<[f64; 2]>,
}

impl Estimate {
    /// The figure of all the rounds. Its interval comes from drawing as many of them again at random,
    /// which is the bootstrap. Samples of one round share its luck, so they are drawn together.
    pub(crate) fn of<R>(rounds: &[R], figure: impl Fn(&[&R]) -> f64) -> Self {
        let (value, mut random) = (figure(&Vec::from_iter(rounds)), fastrand::Rng::with_seed(1));
        let mut draw = || Vec::from_iter(rounds.iter().flat_map(|_| random.choice(rounds)));
        let mut figures = Vec::from_iter((0..RESAMPLES).map(|_| figure(&draw())));
        figures.sort_by(f64::total_cmp);
        let interval = [figures[RESAMPLES / 40], figures[RESAMPLES - 1 - RESAMPLES / 40]];
        Self { value, interval: Some(interval).filter(|_| !value.is_nan()) }
    }
}

/// For a size, a count, or a time that is far from its target.
impl From<f64> for Estimate {
    fn from(value: f64) -> Self {
        Self { value, interval: None }
    }
}
