//! `standby audit`.

use anyhow::Result;
use serde_json::json;
use standby_owner::Access;
use standby_proto::people::AuditEntry;

use crate::output;

/// Enough of an operator's key to tell it from the others in a table.
const SHORT_NAME: usize = "operator ".len() + 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    access: Access,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let entries = args.access.as_operator()?.audit()?.into_iter().map(|entry| {
        let AuditEntry { time, who, order, subject, outcome, .. } = entry;
        [output::time(time), who, order, subject, outcome.unwrap_or("unfinished".into())]
    });
    if args.json {
        let entry = |[time, who, what, subject, outcome]: [String; 5]| json!({ "time": time, "who": who, "what": what, "subject": subject, "outcome": outcome });
        output::json(&json!({ "orders": Vec::from_iter(entries.map(entry)) }));
    } else {
        let row = |[time, who, what, subject, outcome]: [String; 5]| {
            [time, who.chars().take(SHORT_NAME).collect(), what, outcome, subject]
        };
        output::table(["TIME", "WHO", "WHAT", "OUTCOME", "SUBJECT"], entries.map(row));
    }
    Ok(())
}
