//! `standby quote verify`.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use standby_attest::{Collateral, Genuine, Manufacturer};
use standby_authority::{Platform, Policy};
use standby_pki::files;
use standby_proto::AppName;

use crate::output;

/// More than the verifier takes, so that it is the one to refuse.
const MAX_QUOTE_BYTES: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check that a DCAP quote is a genuine SGX one and, with --policy, that it would be admitted
    Verify(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The quote, in binary
    file: PathBuf,
    /// Intel's collateral for its platform, as JSON
    #[arg(long, value_name = "FILE")]
    collateral: PathBuf,
    /// Check it as of this time [default: now]
    #[arg(long, value_name = "UNIX_TIME")]
    at: Option<u64>,
    /// A policy that must accept it
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Which of the policy's applications, if it has several
    #[arg(long, requires = "policy")]
    app: Option<AppName>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Command::Verify(args): Command) -> Result<()> {
    let quote = read(&args.file)?;
    let collateral = Collateral::from_json(&files::read_text(&args.collateral)?)
        .with_context(|| args.collateral.display().to_string())?;
    let now = args.at.unwrap_or_else(|| standby_authority::now().as_secs());
    let genuine = Manufacturer::Intel.verify(&quote, &collateral, now)?;
    if let Some(path) = &args.policy {
        let policy =
            Policy::parse(&files::read_text(path)?).with_context(|| path.display().to_string())?;
        check(&policy, args.app.as_ref(), &genuine)?;
    }
    if args.json {
        output::json(&genuine);
        return Ok(());
    }
    let Genuine { enclave, tcb_status, advisories, .. } = genuine;
    say!(
        "A genuine SGX quote{}.",
        if args.policy.is_some() { ", which the policy accepts" } else { "" }
    );
    say!("mrenclave   {}\nmrsigner    {}", enclave.mrenclave, enclave.mrsigner);
    say!(
        "product     {}\nsvn         {}\ndebug       {}",
        enclave.product,
        enclave.svn,
        enclave.debug
    );
    say!("tcb_status  {tcb_status}");
    say!(
        "advisories  {}",
        if advisories.is_empty() { "none".to_owned() } else { advisories.join(", ") }
    );
    Ok(())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut quote = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_QUOTE_BYTES).read_to_end(&mut quote))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(quote)
}

fn check(policy: &Policy, app: Option<&AppName>, genuine: &Genuine) -> Result<()> {
    if policy.platform != Platform::Sgx {
        bail!("the quote comes from real hardware, and the policy has `platform = \"simulated\"`");
    }
    let chosen: Vec<_> =
        policy.apps.iter().filter(|(name, _)| app.is_none_or(|app| app == *name)).collect();
    let [(name, app)] = chosen[..] else {
        let names: Vec<_> = policy.apps.keys().map(AppName::as_str).collect();
        bail!("name one of the policy's applications with --app: {}", names.join(", "));
    };
    app.accept.check(genuine).with_context(|| format!("`apps.{name}.accept` refuses the quote"))
}
