//! Logs, on standard error. `STANDBY_LOG`, or a server's `--log`, chooses the level.

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

pub(crate) fn start(chosen: Option<LevelFilter>) -> Result<()> {
    let level = std::env::var("STANDBY_LOG").ok().filter(|level| !level.is_empty());
    let from_variable = || level.map_or(Ok(LevelFilter::INFO), |level| level.parse());
    let level = chosen.map_or_else(from_variable, Ok).context("STANDBY_LOG")?;
    // Libraries' detailed logs are not held to the rule that no key or token goes into one.
    let targets =
        Targets::new().with_target("standby", level).with_default(level.min(LevelFilter::WARN));
    let format = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    format.with_writer(std::io::stderr).log_internal_errors(false).finish().with(targets).init();
    Ok(())
}
