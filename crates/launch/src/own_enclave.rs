//! The options that say how one of Standby's own servers runs in an enclave.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::launcher::{Kind, LaunchArgs};

#[derive(clap::Args)]
pub struct OwnEnclave {
    /// What runs it
    #[arg(long, value_name = "L", default_value = "native")]
    pub launcher: Kind,
    /// Its slim binary, in place of this program
    #[arg(long, value_name = "PATH")]
    pub app_command: Option<PathBuf>,
    /// For Gramine, a directory that `standby enclave build` made of that binary
    #[arg(long, value_name = "DIR", conflicts_with = "app_command")]
    pub enclave: Option<PathBuf>,
}

impl OwnEnclave {
    pub fn is_chosen(&self) -> bool {
        self.launcher != Kind::Native || self.app_command.is_some() || self.enclave.is_some()
    }

    /// `binary` is the slim one's name, and `built_in` the command of this program that stands in for it.
    pub fn launch(self, binary: &str, built_in: &'static str) -> Result<LaunchArgs> {
        let is_given = self.app_command.is_some() || self.enclave.is_some();
        ensure!(
            is_given || self.launcher == Kind::Native,
            "Gramine needs --enclave, or for gramine-direct the binary {binary} as --app-command"
        );
        let launch =
            LaunchArgs::of_server(self.launcher, (self.app_command, self.enclave), built_in);
        if is_given {
            let name = launch.application()?.name;
            ensure!(
                name.as_str() == binary,
                "that is the application {name}, and this needs {binary}"
            );
        }
        Ok(launch)
    }
}
