//! `standby sql`.

mod results;
mod statements;

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Value, json};
use standby_client::{Error, ErrorCode, Secret};
use standby_sql_server::{Piece, Sql, split};

use super::profile::{Interrupted, ProfileArg, in_session};
use crate::output;

const PATH: &str = "/v1/sql";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Statements with semicolons between them [default: standard input]
    #[arg(allow_hyphen_values = true, value_parser = script)]
    sql: Option<String>,
    /// Text for the next placeholder. May be repeated
    #[arg(long = "arg", value_name = "TEXT", allow_hyphen_values = true)]
    texts: Vec<String>,
    /// Values of any type: an array for `?`, or an object for `:name`
    #[arg(long, value_name = "JSON", conflicts_with = "texts")]
    args: Option<String>,
    /// Apply them at most once, however often the command is run with this key
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Print the API's reply
    #[arg(long)]
    json: bool,
    /// Print CSV, with an apostrophe before text that a spreadsheet would interpret
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    profile: ProfileArg,
}

/// A script may start with a comment, which must not make a misspelt option pass for one.
fn script(text: &str) -> Result<String> {
    let is_option = text.len() > 1 && text.starts_with('-') && !text.contains('\n');
    ensure!(!is_option, "there is no such option");
    Ok(text.to_owned())
}

pub(super) async fn run(args: Args) -> Result<()> {
    let client = args.profile.client()?;
    let script = args.sql.filter(|sql| sql != "-").map_or_else(read_input, Ok)?;
    let values = match &args.args {
        Some(text) => serde_json::from_str(text).context("--args is not JSON")?,
        None => json!(args.texts),
    };
    let pieces = statements::of(&script)?;
    let body = json!({ "statements": statements::with_values(&pieces, values)? });
    let random_key = || Secret::random().digest().to_string()[..32].to_owned();
    let key = args.idempotency_key.or_else(|| pieces.iter().any(Piece::may_write).then(random_key));

    let mut sent = false;
    let reply = in_session(&client, async |session| {
        sent = true;
        Ok(match &key {
            Some(key) => session.post_once::<Value>(PATH, &body, key).await?,
            None => session.post(PATH, &body).await?,
        })
    });
    let reply = reply.await.map_err(|error| match key.filter(|_| sent && is_in_doubt(&error)) {
        Some(key) => anyhow!(
            "{error:#}. It may have been applied: to retry safely, add --idempotency-key {}",
            output::shell_word(&key)
        ),
        None => explain(error, &script, &pieces),
    })?;
    if args.json {
        output::json(&reply);
        return Ok(());
    }
    results::print(reply, args.csv)
}

fn read_input() -> Result<String> {
    if io::stdin().is_terminal() {
        note!("Type statements, then Ctrl-D.");
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    let input = decoder.utf8_passthru(true).strip_bom(true).build(io::stdin());
    let mut bytes = Vec::new();
    input.take(Sql::MAX_BODY_BYTES + 1).read_to_end(&mut bytes).context("standard input")?;
    ensure!(
        bytes.len() as u64 <= Sql::MAX_BODY_BYTES,
        "the input is over the limit of {} MiB for one transaction: send it in parts",
        Sql::MAX_BODY_BYTES >> 20
    );
    // To SQLite that is all one line, so its first comment would hide the rest.
    ensure!(
        bytes.contains(&b'\n') || !bytes.trim_ascii_end().contains(&b'\r'),
        "the input's lines end in CR alone: save it with LF or CRLF"
    );
    String::from_utf8(bytes).ok().context("the input is not text: save it as UTF-8")
}

fn is_in_doubt(error: &anyhow::Error) -> bool {
    error.is::<Interrupted>() || error.downcast_ref().is_some_and(Error::is_transient)
}

/// Names a failed statement by its line, and not by its index in the request.
fn explain(error: anyhow::Error, script: &str, pieces: &[Piece]) -> anyhow::Error {
    let Some(Error::Api(refusal)) = error.downcast_ref() else { return error };
    if refusal.code == ErrorCode::NotFound {
        return anyhow!(
            "this service does not run the SQL application: see `standby dev --app sql`"
        );
    }
    let placed = || {
        let (index, cause) = refusal.message.strip_prefix("statements[")?.split_once(']')?;
        let start = pieces.get(index.parse::<usize>().ok()?)?.start;
        let line = statements::line_at(script, start);
        let number = split(script).take_while(|piece| piece.start <= start).count();
        let cause = output::printable(cause.trim_start_matches(['.', ':', ' ']));
        Some(anyhow!("line {line}, statement {number}: {cause}. Nothing was changed"))
    };
    placed().unwrap_or(error)
}
