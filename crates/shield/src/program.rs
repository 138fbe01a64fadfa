//! The file that describes a program, once it is known to make sense.

mod arguments;
mod check;
mod file;
mod template;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

pub use file::Start;
pub(crate) use file::Tls;
use regex::bytes::Regex;
use standby_proto::{AppName, Role, Secret};
pub use standby_toml_file::Mistake;
pub use template::{Placeholder, Template};

/// The file's text, and not its path, so that what was measured is what runs.
pub const TEXT_VARIABLE: &str = "STANDBY_SHIELD_TEXT";
pub const HERE_VARIABLE: &str = "STANDBY_SHIELD_HERE";
pub const DATA_VARIABLE: &str = "STANDBY_SHIELD_DATA";
/// Fixed, so that the wrapper's environment does not choose the program.
pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The group of the login pattern that says who it was.
pub(crate) const USER_GROUP: &str = "user";

/// For the last connections, for killing, and for the shield's own files.
const SLACK: Duration = Duration::from_secs(20);

pub type Values = BTreeMap<Placeholder, String>;

/// A program file: what to run, when its user is done, and how their data comes and goes.
pub struct Program {
    text: String,
    pub(crate) app: AppName,
    pub(crate) roles: Vec<Role>,
    pub(crate) tls: Tls,
    pub alpn: Vec<Vec<u8>>,
    /// Its timeout is for stopping.
    pub main: Step,
    pub start: Start,
    /// `{port}` or `{socket}`. Only a program with its files in the vault may have neither.
    pub listens_at: Option<Placeholder>,
    /// With none, the program is ready once it takes a connection.
    pub ready: Option<Regex>,
    pub ready_timeout: Duration,
    pub(crate) login: Option<Regex>,
    pub(crate) logout: Option<Regex>,
    /// There is either this or `logout`.
    pub(crate) idle: Option<Duration>,
    pub(crate) provision: Option<Step>,
    pub(crate) deprovision: Option<Step>,
    /// With this, the shield runs inside the program's process.
    pub in_vault: Option<InVault>,
}

pub struct InVault {
    /// Files and directories that it reads, beside its executable and that one's libraries.
    pub include: Vec<Template>,
    /// The bytes that a user's files may have together.
    pub max_data: u64,
    pub threads: u16,
    pub compaction: Option<Compaction>,
}

/// How to have the program write its data afresh and exit, and what is then done with `{data}`.
pub struct Compaction {
    pub send: Template,
    pub remove: Vec<PathBuf>,
    pub rename: Vec<(PathBuf, PathBuf)>,
    pub write: Vec<(PathBuf, String)>,
    pub timeout: Duration,
}

/// One command.
pub struct Step {
    pub command: Vec<Template>,
    pub env: BTreeMap<String, Template>,
    pub stdin: Option<Template>,
    pub timeout: Duration,
}

impl Program {
    /// Reads a file of up to 64 KiB.
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        check::program(text)
    }

    /// What it was parsed from, which must be measured with the shield.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn app(&self) -> &AppName {
        &self.app
    }

    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    /// The variables that a shield needs. `here` is the file's directory, and `data` holds every
    /// user's data. Both must be absolute.
    pub fn environment(&self, here: &Path, data: &Path) -> Vec<(&'static str, OsString)> {
        let text = self.text.as_str().into();
        vec![(TEXT_VARIABLE, text), (HERE_VARIABLE, here.into()), (DATA_VARIABLE, data.into())]
    }

    /// The names of the policy's secrets that it uses.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let steps = [&self.main].into_iter().chain(&self.provision).chain(&self.deprovision);
        let sent = self.compaction().into_iter().flat_map(|it| it.send.placeholders());
        steps.flat_map(Step::placeholders).chain(sent).filter_map(|placeholder| match placeholder {
            Placeholder::Secret(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// A new `{token}`, and each `{secret.NAME}` from the policy's `secrets`.
    pub fn private_values(&self, secrets: BTreeMap<String, String>) -> Result<Values, String> {
        if let Some(name) = self.secrets().find(|name| !secrets.contains_key(*name)) {
            return Err(format!("the policy has no `apps.{}.secrets.{name}`", self.app));
        }
        let token = (Placeholder::Token, Secret::random().expose_hex().to_string());
        let secrets = secrets.into_iter().map(|(name, text)| (Placeholder::Secret(name), text));
        Ok(secrets.chain([token]).collect())
    }

    pub fn compaction(&self) -> Option<&Compaction> {
        self.in_vault.as_ref()?.compaction.as_ref()
    }

    /// Why a start has failed that took too long.
    pub fn lateness(&self) -> String {
        let limit = humantime::format_duration(self.ready_timeout);
        format!("the program was not ready after {limit}: check its `[ready]`")
    }

    /// The most that passes between getting a user's turn and serving them.
    pub(crate) fn time_to_arrive(&self) -> Duration {
        timeout_of(&self.deprovision) + timeout_of(&self.provision) + self.ready_timeout
    }

    /// The most that passes between the end of a session and the next one's turn.
    pub(crate) fn time_to_leave(&self) -> Duration {
        self.main.timeout + timeout_of(&self.deprovision) + SLACK
    }
}

impl Step {
    fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        let templates = self.command.iter().chain(self.env.values()).chain(&self.stdin);
        templates.flat_map(Template::placeholders)
    }
}

fn timeout_of(step: &Option<Step>) -> Duration {
    step.as_ref().map_or(Duration::ZERO, |step| step.timeout)
}
