//! `standby enclave`.

use std::path::PathBuf;

use anyhow::Result;
use standby_launch::{BuildArgs, Built, Kind, LaunchArgs};
use standby_proto::Digest;
use standby_servers::member;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make and sign an SGX enclave with Gramine, and print its entry in the policy's `enclaves`
    Build(BuildArgs),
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

fn build(args: &BuildArgs) -> Result<Digest> {
    let Built { name, mrenclave, mib } = args.build()?;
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
