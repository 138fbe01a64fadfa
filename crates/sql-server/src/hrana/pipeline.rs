//! The requests in one body, and their replies.

use std::{collections::BTreeSet, io::Write, sync::Arc};

use serde_json::json;
use standby_enclave_runtime::{Error, ErrorCode, Reply};

use super::{
    baton::Streams,
    control::Control,
    failure::{Failure, Refusal},
    results::{Sink, write_columns},
    stream::{Run, State, Stream, needs_turn},
    wire::{Batch, Call, Condition, Cursor, Execute, Kind, Pipeline, Stmt, Test},
};
use crate::{
    fault::Fault,
    limits::{MAX_RESULT_BYTES, Output},
    pragma::{Answer, Pragma},
    rules,
    script::split,
    statement,
};

const MAX_TEXTS: usize = 1000;
const MAX_TEXT_BYTES: usize = 512 << 10;

pub(super) enum Body {
    Pipeline(Pipeline),
    Cursor(Cursor),
    /// These two are version 1's, where each request has a stream to itself.
    Batch(Cursor),
    Execute(Execute),
}

impl Body {
    pub(super) fn baton(&self) -> Option<&str> {
        match self {
            Self::Pipeline(Pipeline { baton, .. }) | Self::Cursor(Cursor { baton, .. }) => {
                baton.as_deref()
            }
            Self::Batch(_) | Self::Execute(_) => None,
        }
    }

    /// Whether any statement may write or begin a transaction. One that is not at hand is taken to.
    pub(super) fn needs_turn(&self, stream: &Stream) -> bool {
        let writes = |sql: &str| split(sql).any(|piece| needs_turn(&piece));
        let calls: &[Call] = if let Self::Pipeline(body) = self { &body.requests } else { &[] };
        let stored = calls.iter().filter(|call| call.r#type == Kind::StoreSql);
        let mut stored =
            Vec::from_iter(stored.filter_map(|it| Some((it.sql_id?, it.sql.as_deref()?))));
        stored.extend(stream.texts.iter().map(|(id, sql)| (*id, &**sql)));
        if stored.iter().any(|(_, sql)| writes(sql)) {
            return true;
        }
        let known = BTreeSet::from_iter(stored.iter().map(|(id, _)| *id));
        let text = |sql: &Option<String>, id: Option<i32>| {
            sql.as_deref().is_some_and(writes) || id.is_some_and(|id| !known.contains(&id))
        };
        let one = |stmt: &Stmt| text(&stmt.sql, stmt.sql_id);
        let any = |batch: &Batch| batch.steps.iter().any(|step| one(&step.stmt));
        match self {
            Self::Execute(body) => one(&body.stmt),
            Self::Cursor(body) | Self::Batch(body) => any(&body.batch),
            Self::Pipeline(_) => calls.iter().any(|call| {
                call.stmt.as_ref().is_some_and(one)
                    || call.batch.as_ref().is_some_and(any)
                    || (call.r#type == Kind::Sequence && text(&call.sql, call.sql_id))
            }),
        }
    }

    pub(super) fn answer(self, run: Run, streams: &Streams) -> Result<Reply, Error> {
        let mut reply = Answering { run, out: Output::default(), is_closed: false };
        let mut out = match &self {
            Self::Pipeline(body) => {
                reply.push(r#"{"results":["#);
                for (index, call) in body.requests.iter().enumerate() {
                    reply.push(if index > 0 { "," } else { "" });
                    reply.call(call)?;
                }
                let Answering { run, mut out, is_closed } = reply;
                let baton = json!((!is_closed).then(|| run.pause(streams)));
                out.0.extend(format!(r#"],"baton":{baton},"base_url":null}}"#).bytes());
                out
            }
            Self::Cursor(body) => {
                reply.batch(&body.batch, true)?;
                let Answering { run, mut out, .. } = reply;
                let head = json!({ "baton": run.pause(streams), "base_url": null });
                out.0.splice(..0, format!("{head}\n").bytes());
                return Ok(Reply::bytes("text/plain", out.0));
            }
            Self::Batch(body) => {
                reply.push(r#"{"result":"#);
                reply.batch(&body.batch, false)?;
                reply.push("}");
                reply.out
            }
            Self::Execute(body) => {
                reply.push(r#"{"result":"#);
                Failure::split(reply.execute(&body.stmt, None))?.map_err(
                    |Refusal { message, code }| {
                        ErrorCode::BadRequest.because(format!("{code}: {message}"))
                    },
                )?;
                reply.push("}");
                reply.out
            }
        };
        out.0.push(b'\n');
        Ok(Reply::bytes("application/json", out.0))
    }
}

struct Answering<'a> {
    run: Run<'a>,
    out: Output,
    is_closed: bool,
}

impl Answering<'_> {
    fn call(&mut self, call: &Call) -> Result<(), Error> {
        let start = self.out.0.len();
        self.push(&format!(r#"{{"type":"ok","response":{{"type":{}"#, json!(call.r#type)));
        match Failure::split(self.respond(call))? {
            Ok(()) => self.push("}}"),
            Err(refusal) => {
                self.out.0.truncate(start);
                let error = self.error(refusal, 0);
                self.push(&format!(r#"{{"type":"error","error":{error}}}"#));
            }
        }
        Ok(())
    }

    fn respond(&mut self, call: &Call) -> Result<(), Failure> {
        let lacks = |field| Failure::new("PROTOCOL_ERROR", format!("the request lacks `{field}`"));
        match call.r#type {
            _ if self.is_closed => {
                return Err(Failure::new("STREAM_CLOSED", "the stream is closed"));
            }
            Kind::Close => (self.run.stream, self.is_closed) = (Stream::default(), true),
            Kind::Execute => {
                self.push(r#","result":"#);
                self.execute(call.stmt.as_ref().ok_or_else(|| lacks("stmt"))?, None)?;
            }
            Kind::Batch => {
                self.push(r#","result":"#);
                let batch = call.batch.as_ref().ok_or_else(|| lacks("batch"))?;
                self.batch(batch, false).map_err(Failure::Request)?;
            }
            Kind::Sequence => {
                let stmt = Stmt { want_rows: Some(false), ..Stmt::default() };
                for piece in split(&self.text(&call.sql, call.sql_id)?) {
                    let mut sink = Sink { out: &mut Output::default(), step: None };
                    self.run.execute(piece.sql, &stmt, &mut sink)?;
                }
            }
            Kind::Describe => self.describe(&self.text(&call.sql, call.sql_id)?)?,
            Kind::StoreSql => {
                let id = call.sql_id.ok_or_else(|| lacks("sql_id"))?;
                self.store(id, call.sql.as_deref().ok_or_else(|| lacks("sql"))?)?;
            }
            Kind::CloseSql => {
                _ = self.run.stream.texts.remove(&call.sql_id.ok_or_else(|| lacks("sql_id"))?)
            }
            Kind::GetAutocommit => {
                self.push(&format!(r#","is_autocommit":{}"#, self.run.stream.is_autocommit()))
            }
        }
        Ok(())
    }

    /// After a failure it has written nothing.
    fn execute(&mut self, stmt: &Stmt, step: Option<usize>) -> Result<(), Failure> {
        let (sql, start) = (self.text(&stmt.sql, stmt.sql_id)?, self.out.0.len());
        let result = self.run.execute(&sql, stmt, &mut Sink { out: &mut self.out, step });
        result.inspect_err(|_| self.out.0.truncate(start))
    }

    fn batch(&mut self, batch: &Batch, is_cursor: bool) -> Result<(), Error> {
        // For each step so far, whether it succeeded, if it ran.
        let (mut outcomes, mut errors) = (Vec::new(), String::new());
        self.push(if is_cursor { "" } else { r#"{"step_results":["# });
        for (index, step) in batch.steps.iter().enumerate() {
            let comma = if index > 0 && !is_cursor { "," } else { "" };
            self.push(comma);
            let outcome = match step.condition.as_ref().is_none_or(|it| self.holds(it, &outcomes)) {
                true => Some(Failure::split(self.execute(&step.stmt, is_cursor.then_some(index)))?),
                false => None,
            };
            outcomes.push(outcome.as_ref().map(Result::is_ok));
            let error = outcome.and_then(Result::err).map(|it| self.error(it, errors.len()));
            match error {
                Some(error) if is_cursor => self.push(&format!(
                    "{{\"type\":\"step_error\",\"step\":{index},\"error\":{error}}}\n"
                )),
                _ if is_cursor => {}
                error => {
                    self.push(if outcomes[index] == Some(true) { "" } else { "null" });
                    errors.extend([comma, error.as_deref().unwrap_or("null")]);
                }
            }
        }
        if !is_cursor {
            self.push(&format!(r#"],"step_errors":[{errors}]}}"#));
        }
        Ok(())
    }

    fn holds(&self, condition: &Condition, outcomes: &[Option<bool>]) -> bool {
        let outcome = condition.step.and_then(|step| *outcomes.get(step as usize)?);
        match condition.r#type {
            Test::Ok => outcome == Some(true),
            Test::Error => outcome == Some(false),
            Test::Not => condition.cond.as_ref().is_some_and(|it| !self.holds(it, outcomes)),
            Test::And => condition.conds.iter().all(|it| self.holds(it, outcomes)),
            Test::Or => condition.conds.iter().any(|it| self.holds(it, outcomes)),
            Test::IsAutocommit => self.run.stream.is_autocommit(),
        }
    }

    fn describe(&mut self, sql: &str) -> Result<(), Failure> {
        let piece = rules::single(sql)?;
        let (pragma, settings, out) =
            (Pragma::of(sql), self.run.stream.habits.settings, &mut self.out);
        let mut describe = |prepared: Option<&rusqlite::Statement>| {
            let name = |place| json!({ "name": prepared.and_then(|it| it.parameter_name(place)) });
            let params = (1..=prepared.map_or(0, |it| it.parameter_count())).map(name);
            let params = json!(Vec::from_iter(params));
            let is_explain = prepared.is_some_and(|it| it.is_explain() > 0);
            let is_readonly = prepared.is_none_or(|it| it.readonly());
            write!(
                out,
                r#","result":{{"params":{params},"is_explain":{is_explain},"is_readonly":{is_readonly},"cols":"#
            )?;
            write_columns(out, prepared)?;
            Ok::<_, Fault>(out.write_all(b"}")?)
        };
        // Preparing that pragma would turn it on.
        let is_ours = pragma.as_ref().is_some_and(|it| {
            it.sets_deferral().is_some() || matches!(it.answer(&settings), Answer::Nothing)
        });
        if is_ours || piece.as_ref().map(Control::of).transpose()?.is_none_or(|it| it.is_some()) {
            return Ok(describe(None)?);
        }
        self.run
            .look(|db| describe(statement::prepare(db, sql, pragma.as_ref(), &settings)?.as_ref()))
    }

    fn store(&mut self, id: i32, sql: &str) -> Result<(), Failure> {
        let texts = &mut self.run.stream.texts;
        let bytes = sql.len() + texts.values().map(|text| text.len()).sum::<usize>();
        if texts.contains_key(&id) {
            return Err(Failure::new("SQL_ID_IN_USE", format!("sql_id {id} is in use")));
        }
        if texts.len() == MAX_TEXTS || bytes > MAX_TEXT_BYTES {
            let why = format!(
                "a stream stores {MAX_TEXTS} texts, of {} KiB together",
                MAX_TEXT_BYTES >> 10
            );
            return Err(Failure::new("SQL_STORE_TOO_MANY", why));
        }
        texts.insert(id, sql.into());
        Ok(())
    }

    fn text(&self, sql: &Option<String>, id: Option<i32>) -> Result<Arc<str>, Failure> {
        match (sql, id) {
            (Some(sql), None) => Ok(sql.as_str().into()),
            (None, Some(id)) => {
                self.run.stream.texts.get(&id).cloned().ok_or_else(|| match self.run.stream.state {
                    State::Aborted => Failure::aborted(),
                    _ => Failure::new(
                        "STREAM_EXPIRED",
                        format!("sql_id {id} is not stored, or no longer"),
                    ),
                })
            }
            _ => Err(Failure::new("PROTOCOL_ERROR", "give one of `sql` and `sql_id`")),
        }
    }

    /// Only its code, once the reply and the `more` that is to go into it have reached the limit.
    fn error(&self, mut refusal: Refusal, more: usize) -> String {
        if self.out.0.len() + more > MAX_RESULT_BYTES {
            refusal.message.clear();
        }
        json!(refusal).to_string()
    }

    /// For what says how statements have ended, which no limit may hold back.
    fn push(&mut self, text: &str) {
        self.out.push(text.as_bytes());
    }
}
