//! Gramine's programs, found on the PATH.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

pub fn find(name: &str) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.is_file());
    let found = found.with_context(|| format!("{name} is not on the PATH: install Gramine 1.9"))?;
    Ok(std::path::absolute(found)?)
}

/// Its standard output. A failure quotes its last line, which is where Python puts the cause.
pub(super) fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{name} ended with {}: {}",
        output.status,
        complaint.trim().lines().last().unwrap_or_default()
    );
    String::from_utf8(output.stdout).with_context(|| format!("{name} did not print text"))
}

/// The value of an expression in Gramine's templates, which is how it tells where its files are.
pub(super) fn installed_path(expression: &str) -> Result<PathBuf> {
    let template = format!("path = '{{{{ {expression} }}}}'");
    let mut command = Command::new(find("gramine-manifest")?);
    let manifest: toml_edit::DocumentMut =
        output(command.args(["--no-check", "--string", &template]))?.parse()?;
    let path = manifest.get("path").and_then(|path| path.as_str());
    Ok(path.with_context(|| format!("Gramine does not know {expression}"))?.into())
}
