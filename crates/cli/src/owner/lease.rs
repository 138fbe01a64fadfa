//! `standby lease`.

use anyhow::{Result, bail};
use standby_authority_client::Remote;
use standby_owner::Access;
use standby_proto::operator::{LeaseChange, LeaseSummary, OperatorCommand};

use crate::output;

/// Enough of a digest to tell leases apart.
const SHOWN_DIGITS: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the live leases
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Keep running instances from reading or writing. To keep a user out, revoke them
    Suspend(Chosen),
    /// Let suspended instances go on
    Resume(Chosen),
    /// End instances. Their clients log in again elsewhere
    Terminate(Chosen),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Chosen {
    /// A lease, as `list` shows it
    lease: Option<String>,
    /// Every lease of this user
    #[arg(long)]
    user: Option<standby_proto::UserName>,
    /// Every lease of the code with this measurement
    #[arg(long)]
    mrenclave: Option<standby_proto::Digest>,
}

pub(super) fn run(Args { action, access }: &Args) -> Result<()> {
    let remote = access.as_operator()?;
    let leases = remote.leases()?;
    match action {
        Action::List { json: true } => output::json(&leases),
        Action::List { json: false } => {
            output::table(["LEASE", "APP", "MRENCLAVE", "USER", "STATE"], leases.iter().map(row));
        }
        Action::Suspend(chosen) => change(&remote, &leases, chosen, LeaseChange::Suspend)?,
        Action::Resume(chosen) => change(&remote, &leases, chosen, LeaseChange::Resume)?,
        Action::Terminate(chosen) => change(&remote, &leases, chosen, LeaseChange::Terminate)?,
    }
    Ok(())
}

fn change(
    remote: &Remote,
    leases: &[LeaseSummary],
    chosen: &Chosen,
    change: LeaseChange,
) -> Result<()> {
    let is_chosen = |lease: &&LeaseSummary| match chosen {
        Chosen { lease: Some(start), .. } => {
            start.len() >= SHOWN_DIGITS
                && lease.lease.to_string().starts_with(&start.to_lowercase())
        }
        Chosen { user: Some(user), .. } => lease.user.as_ref() == Some(user),
        Chosen { mrenclave, .. } => *mrenclave == Some(lease.mrenclave),
    };
    let mut changed = 0;
    for lease in leases.iter().filter(is_chosen) {
        match remote.operate(OperatorCommand::ChangeLease { lease: lease.lease, change }) {
            Ok(_) => changed += 1,
            // It has ended since it was listed.
            Err(standby_authority_client::Error::Refused(refusal))
                if refusal.reason == standby_proto::authority::Reason::Invalid => {}
            Err(error) => return Err(error.into()),
        }
    }
    if changed == 0 {
        bail!("no live lease matches: see `standby lease list`");
    }
    say!("Leases changed: {changed}");
    Ok(())
}

fn row(lease: &LeaseSummary) -> [String; 5] {
    [
        format!("{:.SHOWN_DIGITS$}", lease.lease),
        lease.app.to_string(),
        lease.mrenclave.to_string(),
        lease.user.as_ref().map_or("-".to_owned(), ToString::to_string),
        if lease.suspended { "suspended" } else { "live" }.to_owned(),
    ]
}
