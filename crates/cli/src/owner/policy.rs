//! `standby policy`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use standby_authority::Policy;
use standby_owner::Access;
use standby_pki::{Key, files};
use standby_proto::operator::SignedPolicy;

use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Put a policy in force. One that is not signed yet needs the owner's key
    Upload {
        /// [default: DIR/policy.toml]
        file: Option<PathBuf>,
    },
    /// Check and sign a policy offline, for someone else to upload
    Sign {
        /// [default: DIR/policy.toml]
        file: Option<PathBuf>,
        /// The signed policy. It holds the same secrets
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Show the policy in force, without its secrets
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub(super) fn run(Args { action, access }: Args) -> Result<()> {
    let or_default =
        |file: Option<PathBuf>| file.unwrap_or_else(|| access.deployment().policy_file());
    match action {
        Action::Upload { file } => {
            let signed = signed(&access, &or_default(file))?;
            let policy = Policy::parse(&signed.text)?;
            access.with_key(&Key::generate())?.upload(signed)?;
            say!("Policy {} is in force.", policy.serial);
            warn_if_closed(&policy);
        }
        Action::Sign { file, out } => {
            let file = or_default(file);
            anyhow::ensure!(!same_file(&file, &out), "--out would overwrite the policy itself");
            let signed = signed(&access, &file)?;
            files::write_private(&out, serde_json::to_vec(&signed)?)?;
            say!("Signed, in {}.", out.display());
            warn_if_closed(&Policy::parse(&signed.text)?);
        }
        Action::Show { json: true } => output::json(&access.as_operator()?.summary()?),
        Action::Show { json: false } => show(&access)?,
    }
    Ok(())
}

pub(super) fn warn_if_closed(policy: &Policy) {
    for table in policy.closed_tables() {
        note!(
            "warning: [{table}] has no `enclaves`, so none can start: add the entry that \
             `gramine/build` or `standby enclave measure` prints, and raise `serial`"
        );
    }
}

fn signed(access: &Access, file: &Path) -> Result<SignedPolicy> {
    let text = files::read_text(file)?;
    if text.starts_with('{') {
        return serde_json::from_str(&text)
            .ok()
            .with_context(|| format!("{} is damaged", file.display()));
    }
    let owner =
        access.deployment().owner_key().context("signing needs the owner's key: see --dir")?;
    Policy::sign(&text, &owner).with_context(|| file.display().to_string())
}

fn same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

fn show(access: &Access) -> Result<()> {
    let summary = access.as_operator()?.summary()?;
    let policy = summary.policy.context("the authority has no policy yet")?;
    let platform =
        if policy.simulated { "simulation mode, with no hardware protection" } else { "SGX" };
    say!("Policy {} for {}, on {platform}.", policy.serial, policy.domain);
    match summary.epoch {
        Some(epoch) if summary.deletion_paused => {
            say!("The store is in epoch {epoch}, and a backup has paused deletion.")
        }
        Some(epoch) => say!("The store is in epoch {epoch}."),
        None => say!("The store has not been started: see `standby store --help`."),
    }
    let rows = policy
        .apps
        .iter()
        .map(|app| [app.name.to_string(), app.leases.to_string(), app.max_leases.to_string()]);
    output::table(["APP", "LEASES", "MAX"], rows);
    Ok(())
}
