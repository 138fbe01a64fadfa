//! How many spares recent arrivals call for.
//!
//! A spare that is taken is replaced one start later, so a pool runs dry only if more users come
//! within one start than it keeps. The forecast is the most that lately did, with some headroom.
//! That follows a rate as an average would, and unlike an average it also covers bursts.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// A start would take the processor from the login that caused it. So while another spare is
/// left, it waits about as long as a meter's whole session.
pub(super) const REFILL_DELAY: Duration = Duration::from_millis(20);
/// How long a peak is provided for.
const MEMORY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Forecast {
    /// The smoothed start time and its mean deviation, kept as TCP keeps a round trip's.
    start: Option<(Duration, Duration)>,
    /// The arrivals of the last start time.
    arrivals: VecDeque<Instant>,
    /// When each count that no later one reached will be forgotten. The first is the highest.
    peaks: VecDeque<(Instant, u32)>,
}

impl Forecast {
    pub(super) fn started(&mut self, took: Duration) {
        let (mean, deviation) = self.start.unwrap_or((took, Duration::ZERO));
        self.start = Some(((mean * 7 + took) / 8, (deviation * 3 + mean.abs_diff(took)) / 4));
    }

    pub(super) fn start_time(&self) -> Duration {
        self.start.unwrap_or_default().0
    }

    pub(super) fn arrived(&mut self, now: Instant) {
        let (mean, deviation) = self.start.unwrap_or_default();
        let span = REFILL_DELAY + mean + deviation * 2;
        while self.arrivals.pop_front_if(|at| *at + span < now).is_some() {}
        self.arrivals.push_back(now);
        let count = self.arrivals.len() as u32;
        while self.peaks.pop_back_if(|(_, peak)| *peak <= count).is_some() {}
        self.peaks.push_back((now + MEMORY, count));
    }

    pub(super) fn forget(&mut self, now: Instant) {
        while self.peaks.pop_front_if(|(until, _)| *until <= now).is_some() {}
    }

    /// Random arrivals vary by about the root of their number, hence the headroom.
    pub(super) fn spares(&self) -> u32 {
        self.peaks.front().map_or(0, |(_, peak)| peak + (peak - 1).isqrt())
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.peaks.front().map(|(until, _)| *until)
    }
}
