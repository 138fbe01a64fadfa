//! Starting a program once with no user and no secret, so that its owner can see why it fails.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    process::Child,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use standby_inner_shield::{REHEARSAL, REHEARSED};
use standby_shield::Program;
use standby_terminal::output::printable;
use standby_wrapper::Launcher;

use crate::gramine;

/// For an enclave to be built, on top of the program's own time.
const SLACK: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

pub fn rehearse(launcher: &dyn Launcher, program: &Program) -> Result<()> {
    let (mut command, mut output) = (launcher.command(), tempfile::tempfile()?);
    let (_home, (stdin, mut input)) = (launcher.furnish(&mut command)?, io::pipe()?);
    command.stdin(stdin).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let child = command
        .spawn()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    drop(command);
    let files = launcher.files_to_send();
    std::thread::spawn(move || {
        files.iter().try_for_each(|path| io::copy(&mut File::open(path)?, &mut input).map(drop))?;
        writeln!(input, "{REHEARSAL}")
    });
    let Err(ending) = outcome(child, program.ready_timeout + SLACK)? else { return Ok(()) };

    let mut bytes = Vec::new();
    output.rewind().and_then(|()| output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes))?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines =
        Vec::from_iter(text.lines().filter(|it| !gramine::is_routine(it)).map(printable));
    let cause = lines.pop().unwrap_or_else(|| format!("it {ending}, and printed nothing"));
    lines.iter().for_each(|line| note!("{}: {line}", program.app()));
    if program.secrets().next().is_none() {
        bail!("{} does not start, even with no user: {cause}", program.app());
    }
    tracing::warn!(
        "{} does not start with made-up secrets, and may not with real ones: {cause}",
        program.app()
    );
    Ok(())
}

fn outcome(mut child: Child, patience: Duration) -> io::Result<Result<(), String>> {
    let began = Instant::now();
    loop {
        match child.try_wait()? {
            Some(status) if status.code() == Some(REHEARSED) => return Ok(Ok(())),
            Some(status) => return Ok(Err(format!("ended with {status}"))),
            None if began.elapsed() > patience => child.kill()?,
            None => {}
        }
        sleep(Duration::from_millis(5));
    }
}
