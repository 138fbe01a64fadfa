//! `standby enclave`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use standby_bundle::gramine::{Bundle, Options};
use standby_proto::Digest;

use crate::serve::{Kind, LaunchArgs, ProgramArgs, member};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make and sign an SGX enclave with Gramine, and print its entry in the policy's `enclaves`
    Build(Build),
    /// Print the entry in the policy's `enclaves` for a wrapper in simulation mode
    Measure {
        /// The `trust` directory that the wrapper is given
        #[arg(long, value_name = "DIR")]
        trust: PathBuf,
        /// For `standby member` with no --app-command or --enclave: its entry in `authority.accept`
        #[arg(long, conflicts_with_all = ["app", "app_command", "enclave", "program"])]
        member: bool,
        #[command(flatten)]
        launch: LaunchArgs,
    },
}

#[derive(clap::Args)]
pub(crate) struct Build {
    /// The application's binary, such as `standby-meter`. With --program, a shield's library to use
    /// instead of the built-in one
    #[arg(long, value_name = "PATH", required_unless_present = "program")]
    app_command: Option<PathBuf>,
    /// The TOML file of an unmodified program that has `files = "vault"`
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The `trust` directory that `standby init` made. Its roots are measured
    #[arg(long, value_name = "DIR")]
    trust: PathBuf,
    /// The signing key, from `gramine-sgx-gen-private-key`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// A new directory, for a wrapper's --enclave
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(command: Command) -> Result<()> {
    let mrenclave = match command {
        Command::Build(args) => build(&args)?,
        Command::Measure { trust, member: true, .. } => {
            LaunchArgs::of_server(Kind::Native, (None, None), member::BUILT_IN)
                .simulated_measurement(&trust)?
        }
        Command::Measure { trust, launch, .. } => launch.simulated_measurement(&trust)?,
    };
    say!("{{ mrenclave = \"{mrenclave}\" }}");
    Ok(())
}

fn build(args: &Build) -> Result<Digest> {
    let out = std::path::absolute(&args.out)?;
    // Wrappers may be starting instances from it.
    ensure!(
        fs::read_dir(&out).map_or(!out.exists(), |mut entries| entries.next().is_none()),
        "{} is in the way: choose a new directory for --out",
        args.out.display()
    );
    // Built beside its place, so that a failure leaves nothing there.
    let parent = out.parent().unwrap_or(Path::new("/"));
    let workshop = fs::create_dir_all(parent)
        .and_then(|()| tempfile::tempdir_in(parent))
        .with_context(|| format!("cannot write to {}", parent.display()))?;
    let draft = workshop.path().join("enclave");
    fs::create_dir(&draft)?;
    let binary = args.app_command.as_deref();
    let bundle = match &args.program {
        Some(path) => {
            let shielded = ProgramArgs::of(path.clone()).shielded(binary)?;
            let (program, contents) =
                shielded.context("an enclave's program needs `files = \"vault\"`")?;
            Bundle::create_shielded(&draft, (&program, &contents), &args.trust, &args.options)?
        }
        None => {
            Bundle::create(&draft, binary.expect("one is required"), &args.trust, &args.options)?
        }
    };
    let mrenclave = bundle.sign(&args.key)?;
    let (mib, name) = (bundle.enclave_mib()?, bundle.application()?.name);
    fs::rename(&draft, &out).with_context(|| format!("cannot create {}", out.display()))?;
    match name.as_str() {
        standby_router_enclave::NAME => {
            note!("The router takes {mib} MiB of EPC. No policy needs its entry.")
        }
        standby_member::NAME => note!(
            "Each member takes {mib} MiB of EPC. In the Helm chart, that is authority.group.enclaveMiB={mib}. \
             Its entry goes in the policy's `authority.accept.enclaves`."
        ),
        _ => note!(
            "Each instance takes {mib} MiB of EPC. In the Helm chart, that is sgx.enclaveMiB={mib}."
        ),
    }
    Ok(mrenclave)
}
