//! A start with no admission, no user and no secret, whose output the owner may therefore read.

use std::{fs::File, io::Write};

use standby_shield::Placeholder;

use crate::{session, shield::Shield};

/// In the place of the boot line, it asks for a rehearsal.
pub const REHEARSAL: &str = "rehearse";
/// The exit status of one in which the program became ready. No program that runs bare is likely to give it.
pub const REHEARSED: i32 = 86;

pub(crate) fn run(shield: &'static Shield, mut log: &File) -> ! {
    let outcome = match tokio::runtime::Builder::new_current_thread().enable_time().build() {
        Ok(runtime) => runtime.block_on(rehearse(shield)),
        Err(error) => Err(error.to_string()),
    };
    if let Err(reason) = &outcome {
        _ = log.write_all(&shield.console.tail());
        _ = writeln!(log, "{reason}");
    }
    (shield.system.process.exit)(if outcome.is_ok() { REHEARSED } else { 1 })
}

async fn rehearse(shield: &'static Shield) -> Result<(), String> {
    let made_up = shield.program.secrets().map(|name| (name.to_owned(), "0".repeat(64)));
    let mut values = shield.program.private_values(made_up.collect())?;
    values.insert(Placeholder::User, "nobody".into());
    (shield.system.stop_resolving)();
    shield.has_files.get_or_init(|| ());
    session::begin(shield, values);
    session::ready(shield).await
}
