//! What an application says of itself.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use standby_proto::{
    AppName, Role,
    instance::{DESCRIBE_VARIABLE, Description},
};
use standby_shield::Program;

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DESCRIPTION_BYTES: u64 = 64 << 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Application {
    pub name: AppName,
    /// The first is the user's own.
    pub roles: Vec<Role>,
    /// It is a program with its files in the vault, whose users bring no key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_keyless: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub service_kinds: Vec<String>,
}

impl From<&Program> for Application {
    fn from(program: &Program) -> Self {
        let (name, roles) = (program.app().clone(), program.roles().to_vec());
        Self { name, roles, is_keyless: program.in_vault.is_some(), service_kinds: Vec::new() }
    }
}

impl Application {
    /// Runs `program`, and asks it.
    pub fn of(program: &Path) -> Result<Self> {
        Ok(Self::described(program)?.0)
    }

    /// Like [`Self::of`], with what it needs of an enclave.
    pub fn described(program: &Path) -> Result<(Self, Description)> {
        let shown = program.display();
        let mut child = Command::new(std::path::absolute(program)?)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
            .env(DESCRIBE_VARIABLE, "1")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| anyhow!("cannot run {shown}: {error}; name a binary that is built"))?;
        let output = child.stdout.take().expect("piped").take(MAX_DESCRIPTION_BYTES);
        let (found, answer) = mpsc::channel();
        std::thread::spawn(move || {
            // Its `main` may print something of its own first.
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            found.send(lines.find_map(|line| serde_json::from_slice(&line).ok()))
        });
        let description = answer.recv_timeout(DESCRIBE_TIMEOUT).ok().flatten();
        let _ = child.kill().and_then(|()| child.wait());
        let description: Description = description.with_context(|| {
            format!(
                "{shown} is not a Standby application: it did not give its name and roles, as one \
                 whose `main` calls `standby_enclave_runtime::run` does"
            )
        })?;
        let application = Self::checked(&description).with_context(|| format!("in {shown}"))?;
        Ok((application, description))
    }

    pub fn own_role(&self) -> &str {
        self.roles.first().map_or("", Role::as_str)
    }

    pub fn checked(description: &Description) -> Result<Self> {
        let name = description.name.parse().context("`App::NAME`")?;
        let mut roles = Vec::new();
        for text in &description.roles {
            let role: Role = text.parse().context("`App::ROLES`")?;
            // Routes name roles by their spelling.
            ensure!(role.as_str() == text, "`App::ROLES`: write {text} in lower case");
            ensure!(!roles.contains(&role), "`App::ROLES` has {role} twice");
            roles.push(role);
        }
        ensure!(!roles.is_empty(), "`App::ROLES` needs one role at least");
        Ok(Self {
            name,
            roles,
            is_keyless: false,
            service_kinds: description.service_kinds.clone(),
        })
    }
}
