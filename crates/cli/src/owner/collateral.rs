//! `standby collateral fetch`.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};
use standby_attest::PlatformId;
use standby_authority::{Pccs, collateral_expiry, explain_expired};
use standby_pki::files;

use super::quote;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a platform's collateral to a file, for `authority --collateral` or `quote verify`
    Fetch(Args),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("platform").required(true))]
pub(crate) struct Args {
    /// A caching service, or Intel's own at https://api.trustedservices.intel.com
    #[arg(long, value_name = "URL")]
    pccs: String,
    /// That service's own HTTPS certificate, or its roots, if they are not public ones
    #[arg(long, value_name = "FILE")]
    pccs_ca: Option<PathBuf>,
    /// A quote from the platform, in binary
    #[arg(long, value_name = "FILE", group = "platform")]
    quote: Option<PathBuf>,
    /// The platform's family as 12 hex digits, which the authority names when it has no collateral
    #[arg(long, value_name = "HEX", group = "platform", value_parser = family)]
    fmspc: Option<PlatformId>,
    /// Which of Intel's two CAs certified that platform [default: the one that its family has]
    #[arg(long, conflicts_with = "quote", value_parser = ["processor", "platform"])]
    ca: Option<String>,
    /// The file to write. The authority reads those whose names end in .json
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

fn family(fmspc: &str) -> Result<PlatformId> {
    PlatformId::of_family(fmspc.trim()).context("an FMSPC is 12 hex digits")
}

pub(super) fn run(Command::Fetch(args): Command) -> Result<()> {
    let mut platform = match &args.quote {
        Some(path) => {
            PlatformId::of(&quote::read(path)?).with_context(|| path.display().to_string())?
        }
        None => args.fmspc.context("give --quote or --fmspc")?,
    };
    if let Some(ca) = args.ca {
        platform.ca = if ca == "platform" { "platform" } else { "processor" };
    }
    let pccs = Pccs::new(&args.pccs, args.pccs_ca.as_deref())?;
    let collateral = pccs.fetch(&platform).map_err(Error::msg)?;
    let expiry = collateral_expiry(&collateral);
    ensure!(expiry.is_some(), "the service's collateral does not say when it expires");
    if let Some(dir) = args.out.parent() {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    }
    files::write_public(&args.out, collateral.to_json() + "\n")?;

    let at = expiry.unwrap_or_default();
    let (PlatformId { fmspc, ca }, out) = (platform, args.out.display());
    let until = humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + at);
    say!("Wrote {out}: the collateral for {fmspc}, under Intel's {ca} CA, valid until {until}.");
    if at <= standby_authority::now() {
        note!("warning: {}", explain_expired(at));
    }
    Ok(())
}
