//! A member's metrics: those of any authority, and the group's.

use standby_authority::now;

use crate::{Host, Stage};

/// In Prometheus's text format. Blocks.
pub fn metrics(host: &Host) -> String {
    let status = host.status();
    let (life, standing) = (
        status.as_ref().and_then(|it| it.life),
        status.as_ref().and_then(|it| it.standing.as_ref()),
    );
    let mut page = host.figures().unwrap_or_default().page(life.map_or_else(now, |it| it.now));
    let is = |test: fn(&crate::Status) -> bool| Some(f64::from(status.as_ref().is_some_and(test)));
    for (name, help, value) in [
        ("ready", "1 if this member votes, and hears from a majority.", is(|it| it.is_ready())),
        ("leader", "1 if this member leads.", is(|it| it.is_leader())),
        (
            "open",
            "1 if its group serves instances and operators.",
            Some(life.is_some_and(|it| it.stage == Stage::Open).into()),
        ),
        (
            "size",
            "How many voters the group should have.",
            standing.map(|it| it.charter.size.into()),
        ),
        (
            "record_bytes",
            "The memory that the records take.",
            standing.map(|it| it.record_bytes as f64),
        ),
        (
            "capacity_bytes",
            "With records of this size it takes no new account.",
            status.as_ref().map(|it| it.capacity_bytes as f64),
        ),
        (
            "renewal_timestamp_seconds",
            "When the group stops serving, unless the owner renews its keys.",
            life.map(|it| it.renew_by.as_secs_f64()),
        ),
        (
            "clock_limit_timestamp_seconds",
            "When the group's time stops, unless an operator vouches for a later one.",
            life.map(|it| it.ceiling.as_secs_f64()),
        ),
        (
            "checkpoint_timestamp_seconds",
            "When this host last saved a checkpoint.",
            host.checkpointed().map(|it| it.as_secs_f64()),
        ),
    ] {
        page.gauge(&format!("standby_group_{name}"), help);
        value.into_iter().for_each(|value| _ = page.sample(&[], value));
    }
    page.into_text()
}
