//! `standby doctor`.

use anyhow::{Result, ensure};
use standby_bundle::gramine::Host;

use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let checks = Host::this().checks();
    if args.json {
        output::json(&serde_json::json!({ "checks": checks }));
    } else {
        for check in &checks {
            let verdict = if check.ok { "ok" } else { "FAILED" };
            say!("{verdict:6}  {:7}  {}", check.name, output::printable(&check.detail));
            check.remedy.iter().for_each(|remedy| say!("{:17}{remedy}", ""));
        }
    }
    let failed = checks.iter().filter(|check| !check.ok).count() as u64;
    ensure!(
        failed == 0,
        "this machine cannot run enclaves: {} failed",
        output::counted(failed, "check")
    );
    Ok(())
}
