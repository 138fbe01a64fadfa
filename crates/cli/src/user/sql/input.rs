//! The script, in memory if one request can carry its statements, and otherwise in a file.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use standby_sql_server::Sql;

pub(super) enum Script {
    Short(String),
    Long(File),
}

pub(super) fn read() -> Result<Script> {
    if io::stdin().is_terminal() {
        note!("Type statements, then Ctrl-D.");
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut input = decoder.utf8_passthru(true).strip_bom(true).build(io::stdin());
    let mut bytes = Vec::new();
    (&mut input).take(Sql::MAX_BODY_BYTES + 1).read_to_end(&mut bytes).context("standard input")?;
    ensure!(
        !bytes.starts_with(b"SQLite format 3\0"),
        "the input is a database, and not SQL: give it to `standby account upload`"
    );
    if bytes.len() as u64 > Sql::MAX_BODY_BYTES {
        return spool(bytes.chain(input)).map(Script::Long);
    }
    // To SQLite that is all one line, so its first comment would hide the rest.
    ensure!(
        bytes.contains(&b'\n') || !bytes.trim_ascii_end().contains(&b'\r'),
        "the input's lines end in CR alone: save it with LF or CRLF"
    );
    String::from_utf8(bytes).map(Script::Short).map_err(|bad| {
        let line =
            bad.as_bytes()[..bad.utf8_error().valid_up_to()].split(|it| *it == b'\n').count();
        anyhow!("line {line}: the input is not text: save it as UTF-8")
    })
}

/// A file with no name, so that the script can be sent again, and its writer holds up no transaction.
pub(super) fn spool(script: impl Read) -> Result<File> {
    let context =
        || format!("copying the script to {} (see TMPDIR)", std::env::temp_dir().display());
    let mut file = tempfile::tempfile().with_context(context)?;
    let bytes =
        io::copy(&mut script.take(Sql::MAX_SCRIPT_BYTES + 1), &mut file).with_context(context)?;
    ensure!(
        bytes <= Sql::MAX_SCRIPT_BYTES,
        "the input is over the limit of {} GiB for one transaction: send it in parts",
        Sql::MAX_SCRIPT_BYTES >> 30
    );
    Ok(file)
}
