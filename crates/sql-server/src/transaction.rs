//! `POST /v1/sql`.

use std::io::{self, Write};

use standby_enclave_runtime::{
    ApiError, Error, ErrorCode, Reply, Request,
    rusqlite::{self, Connection, fallible_iterator::FallibleIterator},
};

use crate::{
    batch::Batch,
    functions,
    heap::{self, MAX_HEAP_BYTES},
    limits::{Limits, MAX_RESULT_BYTES, MAX_TIME, MAX_VALUE_BYTES, Output},
    packed::{Arguments, Statement},
    rules,
    value::Cell,
};

const JSON: &str = "application/json";
const MAX_MESSAGE_CHARS: usize = 300;

pub(crate) fn run(request: &mut Request) -> Result<Reply, Error> {
    let batch: Batch = request.json()?;
    let mut may_write = false;
    for (index, statement) in batch.statements.iter().enumerate() {
        let piece = rules::check(statement.sql()).map_err(|why| Fault::Refused(why).at(index))?;
        may_write |= piece.may_write();
    }
    if may_write || request.idempotency_key()?.is_some() {
        let (results, _) = request.write_once(&batch, |db| results(db, &batch))?;
        Ok(Reply::bytes(JSON, results))
    } else {
        Ok(Reply::bytes(JSON, request.read(|db| results(db, &batch))?))
    }
}

fn results(db: &Connection, batch: &Batch) -> Result<Vec<u8>, Error> {
    functions::begin_request(db)?;
    let limits = Limits::impose(db)?;
    let mut out = Output(br#"{"results":["#.to_vec());
    for (index, statement) in batch.statements.iter().enumerate() {
        if limits.is_late() {
            return Err(Fault::Late.at(index).into());
        }
        out.0.extend((index > 0).then_some(b','));
        execute(db, &statement.unpack(), &mut out).map_err(|fault| fault.at(index))?;
    }
    out.0.extend(b"]}\n");
    Ok(out.0)
}

fn execute(db: &Connection, statement: &Statement, out: &mut Output) -> Result<(), Fault> {
    let mut parsed = rusqlite::Batch::new(db, statement.sql);
    let (Some(mut prepared), None) =
        heap::limited(|| Ok::<_, Fault>((parsed.next()?, parsed.next()?)))?
    else {
        return Err(Fault::Refused("an entry takes exactly one statement".into()));
    };
    bind(&mut prepared, &statement.args)?;

    let width = prepared.column_count();
    out.write_all(br#"{"columns":"#)?;
    let columns: Vec<_> = prepared.column_names().collect();
    serde_json::to_writer(&mut *out, &columns).map_err(io::Error::from)?;
    out.write_all(br#","rows":["#)?;
    let (mut rows, mut opening) = (prepared.raw_query(), "[");
    while let Some(row) = heap::limited(|| rows.next())? {
        out.write_all(std::mem::replace(&mut opening, ",[").as_bytes())?;
        for column in 0..width {
            out.write_all(if column > 0 { b"," } else { b"" })?;
            serde_json::to_writer(&mut *out, &Cell(row.get_ref(column)?))
                .map_err(io::Error::from)?;
        }
        out.write_all(b"]")?;
    }
    Ok(out.write_all(b"]}")?)
}

/// SQLite would take a missing argument for NULL.
fn bind(prepared: &mut rusqlite::Statement, arguments: &Arguments) -> Result<(), Fault> {
    let wanted = prepared.parameter_count();
    match arguments {
        Arguments::Positional(values) if values.len() != wanted => {
            let given = values.len();
            Err(Fault::Refused(format!("its placeholders take {wanted} `args`, not {given}")))
        }
        Arguments::Positional(values) => (1..).zip(values).try_for_each(|(place, value)| {
            Ok(prepared.raw_bind_parameter::<usize, _>(place, value)?)
        }),
        Arguments::Named(values) => {
            let mut used = vec![false; values.len()];
            let find = |name: &str| values.binary_search_by(|(key, _)| (*key).cmp(name)).ok();
            for place in 1..=wanted {
                let name = prepared.parameter_name(place).unwrap_or("?");
                let found = find(name).or_else(|| find(&name[1..]));
                let found = found.ok_or_else(|| Fault::Refused(format!("`args` lacks {name}")))?;
                used[found] = true;
                prepared.raw_bind_parameter(place, &values[found].1)?;
            }
            used.iter().position(|used| !used).map_or(Ok(()), |spare| {
                Err(Fault::Refused(format!("no placeholder takes `{}`", values[spare].0)))
            })
        }
    }
}

enum Fault {
    Refused(String),
    Sqlite(rusqlite::Error),
    Late,
    LongResult,
}

impl Fault {
    /// None is `internal`, which a client would retry. If storage failed, the vault reports that.
    fn at(self, index: usize) -> ApiError {
        use ErrorCode::{BadRequest, TooLarge};
        let over = |what: &str, bytes: i64, remedy: &str| {
            (TooLarge, format!("{what} over the limit of {} MiB{remedy}", bytes >> 20))
        };
        let (code, cause) = match self {
            Self::Refused(cause) => (BadRequest, cause),
            Self::Late => {
                (BadRequest, format!("the request ran over the time limit of {MAX_TIME:?}"))
            }
            Self::LongResult => {
                over("the results are", MAX_RESULT_BYTES as i64, ": fetch fewer rows, with LIMIT")
            }
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(rusqlite::ErrorCode::OperationInterrupted) => return Self::Late.at(index),
                Some(rusqlite::ErrorCode::OutOfMemory) => {
                    over("it needs memory", MAX_HEAP_BYTES, ": sort or change fewer rows at once")
                }
                Some(rusqlite::ErrorCode::TooBig) => {
                    over("a value or a row is", MAX_VALUE_BYTES.into(), "")
                }
                _ => (BadRequest, describe(error)),
            },
        };
        let cause: String = cause.chars().take(MAX_MESSAGE_CHARS).collect();
        code.because(format!("statements[{index}]: {cause}"))
    }
}

fn describe(error: rusqlite::Error) -> String {
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    };
    match message.starts_with("not authorized") {
        true => format!(
            "{message}: extensions, pragmas that change settings and Standby's own tables are not \
             allowed"
        ),
        false => message,
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::LongResult
    }
}
