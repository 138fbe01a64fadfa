//! `standby sql`.

mod input;
mod results;
mod statements;

use std::fs::File;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use standby_client::{Client, Error, ErrorCode, Secret, Session};
use standby_sql_server::{Loaded, Piece, Sql, is_dump, split};
use standby_terminal::session::{Interrupted, in_session};

use self::input::Script;
use super::profile::ProfileArg;
use crate::output;

const PATH: &str = "/v1/sql";
const SCRIPT_PATH: &str = "/v1/sql/script";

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

pub(super) async fn run(mut args: Args) -> Result<()> {
    let client = args.profile.client()?.with_work_time(Sql::MAX_WORK_TIME);
    let given = args.sql.take().filter(|sql| sql != "-");
    let script = match given.map(Script::Short).map_or_else(input::read, Ok)? {
        Script::Short(script) => script,
        Script::Long(file) => return load(&client, &file, args, None).await,
    };
    let all = Vec::from_iter(split(&script));
    if is_dump(&all) {
        return load(&client, &input::spool(script.as_bytes())?, args, Some(&all)).await;
    }
    let values = match &args.args {
        Some(text) => serde_json::from_str(text).context("--args is not JSON")?,
        None => json!(args.texts),
    };
    let pieces = statements::of(&script)?;
    let body = json!({ "statements": statements::with_values(&pieces, values)? });
    if pieces.len() > Sql::MAX_STATEMENTS || body.to_string().len() as u64 > Sql::MAX_BODY_BYTES {
        return load(&client, &input::spool(script.as_bytes())?, args, None).await;
    }
    let key = args.idempotency_key.or_else(|| pieces.iter().any(Piece::may_write).then(random_key));
    let post = async |session: &mut Session| match &key {
        Some(key) => session.post_once::<Value>(PATH, &body, key).await,
        None => session.post(PATH, &body).await,
    };
    let placed = |message: &str| by_line(message, &script, &pieces);
    let reply = send(&client, key.as_deref(), post, placed).await?;
    if args.json {
        output::json(&reply);
        return Ok(());
    }
    results::print(reply, args.csv)
}

/// For a script that is long, or else a `dump`.
async fn load(
    client: &Client,
    script: &File,
    args: Args,
    dump: Option<&[Piece<'_>]>,
) -> Result<()> {
    ensure!(
        args.args.is_none() && args.texts.is_empty(),
        "a dump, or a script that is too long for one request, takes no --arg or --args"
    );
    let key = args.idempotency_key.unwrap_or_else(random_key);
    let post =
        async |session: &mut Session| session.post_file_once(SCRIPT_PATH, script, &key).await;
    let reply: Loaded = send(client, Some(&key), post, |message| Some(message.to_owned())).await?;
    if reply.rows_ignored > 0 {
        note!(
            "Its queries' {} rows are not printed, since the script is so long.",
            reply.rows_ignored
        );
    }
    match dump {
        _ if !args.json => {}
        Some(dump) => {
            let inside =
                dump.iter().filter(|it| !["BEGIN", "COMMIT", "END"].contains(&&*it.verb()));
            let results = vec![json!({ "columns": [], "rows": [] }); inside.count()];
            output::json(&json!({ "results": results }))
        }
        None => output::json(&reply),
    }
    Ok(())
}

/// `placed` rewords a refusal that is about the script.
async fn send<T>(
    client: &Client,
    key: Option<&str>,
    post: impl AsyncFnOnce(&mut Session) -> Result<T, Error>,
    placed: impl FnOnce(&str) -> Option<String>,
) -> Result<T> {
    let mut sent = false;
    let reply = in_session(client, async |session| {
        sent = true;
        Ok(post(session).await?)
    });
    reply.await.map_err(|error| match (key, error.downcast_ref()) {
        (Some(key), _) if sent && is_in_doubt(&error) => anyhow!(
            "{error:#}. It may have been applied: to retry safely, add --idempotency-key {}",
            output::shell_word(key)
        ),
        (_, Some(Error::Api(refusal))) if refusal.code == ErrorCode::NotFound => {
            anyhow!("this service does not run the SQL application: see `standby dev --app sql`")
        }
        (_, Some(Error::Api(refusal)))
            if sent && matches!(refusal.code, ErrorCode::BadRequest | ErrorCode::TooLarge) =>
        {
            let unchanged =
                |cause: String| anyhow!("{}. Nothing was changed", output::printable(&cause));
            placed(&refusal.message).map(unchanged).unwrap_or(error)
        }
        _ => error,
    })
}

fn random_key() -> String {
    Secret::random().digest().to_string()[..32].to_owned()
}

fn is_in_doubt(error: &anyhow::Error) -> bool {
    error.is::<Interrupted>() || error.downcast_ref().is_some_and(Error::is_transient)
}

/// Names a failed statement by its line, and not by its index in the request.
fn by_line(message: &str, script: &str, pieces: &[Piece]) -> Option<String> {
    let (index, cause) = message.strip_prefix("statements[")?.split_once(']')?;
    let start = pieces.get(index.parse::<usize>().ok()?)?.start;
    let line = statements::line_at(script, start);
    let number = split(script).take_while(|piece| piece.start <= start).count();
    Some(format!("line {line}, statement {number}: {}", cause.trim_start_matches(['.', ':', ' '])))
}
