//! The alarms that one run has written for one user.

use standby_client::{Error, Session};
use standby_meter_client::{Alarm, Direction, MeterSession, Metric, StoredAlarm};

/// Far above any reading, so that these alarms never go off and are nobody's own.
const FIRST_THRESHOLD: f64 = 9e8;
/// Thresholds come round again, so that no run fills a user's allowance of alarms.
const THRESHOLDS: u64 = 1_000;

#[derive(Default)]
pub(crate) struct Alarms {
    /// How many have been acknowledged.
    pub(crate) len: u64,
}

impl Alarms {
    pub(crate) fn next(&self) -> Alarm {
        numbered(self.len % THRESHOLDS)
    }

    /// Removes the alarms of this run and of any that was cut short. Returns how many of those
    /// acknowledged were not there.
    pub(crate) async fn sweep(&mut self, session: &mut Session) -> Result<u64, Error> {
        let alarms = session.alarms().await?;
        let written = std::mem::take(&mut self.len).min(THRESHOLDS);
        let mut lost = written;
        for StoredAlarm { id, alarm, .. } in alarms {
            let number = (alarm.threshold - FIRST_THRESHOLD) as u64;
            if number < THRESHOLDS && alarm == numbered(number) {
                lost = lost.saturating_sub(u64::from(number < written));
                session.remove_alarm(id).await?;
            }
        }
        Ok(lost)
    }
}

fn numbered(number: u64) -> Alarm {
    Alarm::new(Metric::Power, Direction::Above, FIRST_THRESHOLD + number as f64)
}
