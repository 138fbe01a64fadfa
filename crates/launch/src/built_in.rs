//! The applications that are part of this program.

use anyhow::{Result, anyhow};
use standby_bundle::Application;
use standby_enclave_runtime::describe;
use standby_enclave_server::Meter;
use standby_proto::AppName;
use standby_sql_server::Sql;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum BuiltIn {
    #[default]
    Meter,
    Sql,
}

impl BuiltIn {
    pub fn named(name: &AppName) -> Result<Self> {
        clap::ValueEnum::from_str(name.as_str(), false).map_err(|_| {
            anyhow!(
                "--app is {name}, but only meter and sql are built in: choose one, or give \
                 its binary with --app-command"
            )
        })
    }

    pub fn application(self) -> Application {
        let description = match self {
            Self::Meter => describe(&Meter),
            Self::Sql => describe(&Sql),
        };
        Application::checked(&description).expect("valid names")
    }

    pub fn run(self) -> ! {
        match self {
            Self::Meter => standby_enclave_runtime::run(Meter),
            Self::Sql => standby_enclave_runtime::run(Sql),
        }
    }
}
