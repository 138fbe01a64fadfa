//! The file that describes a program, once it is known to make sense.

mod arguments;
mod check;
mod file;
mod template;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, ffi::OsString, fmt, path::Path, time::Duration};

pub(crate) use file::{Start, Tls};
use regex::bytes::Regex;
use standby_proto::{AppName, Role};
pub(crate) use template::{Placeholder, Template};

/// The file's text, and not its path, so that what was measured is what runs.
pub(crate) const TEXT_VARIABLE: &str = "STANDBY_SHIELD_TEXT";
pub(crate) const HERE_VARIABLE: &str = "STANDBY_SHIELD_HERE";
pub(crate) const DATA_VARIABLE: &str = "STANDBY_SHIELD_DATA";
/// The group of the login pattern that says who it was.
pub(crate) const USER_GROUP: &str = "user";

/// For the last connections, for killing, and for the shield's own files.
const SLACK: Duration = Duration::from_secs(20);

/// A program file: what to run, when its user is done, and how their data comes and goes.
pub struct Program {
    text: String,
    pub(crate) app: AppName,
    pub(crate) roles: Vec<Role>,
    pub(crate) tls: Tls,
    pub(crate) alpn: Vec<Vec<u8>>,
    /// Its timeout is for stopping.
    pub(crate) main: Step,
    pub(crate) start: Start,
    /// `{port}` or `{socket}`.
    pub(crate) listens_at: Placeholder,
    /// With none, the program is ready once it takes a connection.
    pub(crate) ready: Option<Regex>,
    pub(crate) ready_timeout: Duration,
    pub(crate) login: Option<Regex>,
    pub(crate) logout: Option<Regex>,
    /// There is either this or `logout`.
    pub(crate) idle: Option<Duration>,
    pub(crate) provision: Option<Step>,
    pub(crate) deprovision: Option<Step>,
}

/// One command.
pub(crate) struct Step {
    pub(crate) command: Vec<Template>,
    pub(crate) env: BTreeMap<String, Template>,
    pub(crate) stdin: Option<Template>,
    pub(crate) timeout: Duration,
}

/// What is wrong with a program file, and on which line.
#[derive(Debug)]
pub struct Mistake {
    line: usize,
    message: String,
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
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let steps = [&self.main].into_iter().chain(&self.provision).chain(&self.deprovision);
        steps.flat_map(Step::placeholders).filter_map(|placeholder| match placeholder {
            Placeholder::Secret(name) => Some(name.as_str()),
            _ => None,
        })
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

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for Mistake {}
