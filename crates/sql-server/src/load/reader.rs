//! A script's statements, each given out once it has arrived whole.

use std::io::{self, Read, Write};

use standby_enclave_runtime::{ApiError, ErrorCode};

use crate::{
    fault::Fault,
    script::{Piece, split},
};

/// The largest blob, in hexadecimal, and the rest of its row.
const MAX_STATEMENT_BYTES: usize = 9 << 20;
const STEP_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Reader {
    /// From the first statement that has not been given out.
    bytes: Vec<u8>,
    has_ended: bool,
    /// How many of each came before `bytes`.
    before: Place,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    lines: u64,
    statements: u64,
}

impl Place {
    pub(super) fn name(self, fault: Fault) -> ApiError {
        let (ApiError { code, message, .. }, Self { lines, statements }) = (fault.explain(), self);
        code.because(format!("line {}, statement {}: {message}", lines + 1, statements + 1))
    }

    fn after(self, text: &[u8]) -> Self {
        let lines = text.iter().filter(|byte| **byte == b'\n').count() as u64;
        Self { lines: self.lines + lines, ..self }
    }
}

impl Reader {
    /// Reads on, and copies what it reads to `seen`. False once there is nothing more to take.
    pub(super) fn fill(&mut self, body: impl Read, seen: &mut dyn Write) -> Result<bool, ApiError> {
        let held = self.bytes.len();
        if self.has_ended {
            return Ok(false);
        }
        if held > MAX_STATEMENT_BYTES {
            let (line, limit) = (self.before.lines + 1, MAX_STATEMENT_BYTES >> 20);
            return Err(ErrorCode::TooLarge.because(format!(
                "line {line}: a statement is over the limit of {limit} MiB, or a quote is never closed"
            )));
        }
        // Doubling, since a long statement is scanned from its start each time.
        let step = held.min(MAX_STATEMENT_BYTES - held).max(STEP_BYTES);
        // In one step, since under Gramine each step holds the text twice.
        let room = if step > STEP_BYTES { MAX_STATEMENT_BYTES + STEP_BYTES - held } else { step };
        self.bytes.reserve_exact(room);
        let read = body.take(step as u64).read_to_end(&mut self.bytes).map_err(explain)?;
        seen.write_all(&self.bytes[held..]).map_err(explain)?;
        self.has_ended = read < step;
        Ok(true)
    }

    pub(super) fn take(
        &mut self,
        mut run: impl FnMut(Piece, Place) -> Result<(), Fault>,
    ) -> Result<(), ApiError> {
        let text = match str::from_utf8(&self.bytes) {
            Ok(text) => text,
            Err(cut) if cut.error_len().is_none() && !self.has_ended => {
                str::from_utf8(&self.bytes[..cut.valid_up_to()]).expect("valid so far")
            }
            Err(bad) => {
                let line = self.before.after(&self.bytes[..bad.valid_up_to()]).lines + 1;
                let cause = format!("line {line}: this is not text: save the script as UTF-8");
                return Err(ErrorCode::BadRequest.because(cause));
            }
        };
        // To SQLite that is all one line, so its first comment would hide the rest.
        if self.before.lines == 0 && !text.contains('\n') && text.trim_ascii_end().contains('\r') {
            let cause = "the script's lines end in CR alone: save it with LF or CRLF";
            return Err(ErrorCode::BadRequest.because(cause));
        }
        let (mut pieces, mut done) = (split(text).peekable(), 0);
        while let Some(piece) = pieces.next() {
            self.before = self.before.after(&self.bytes[done..piece.start]);
            done = piece.start;
            if pieces.peek().is_none() && !self.has_ended {
                break;
            }
            run(piece, self.before).map_err(|fault| self.before.name(fault))?;
            self.before.statements += 1;
        }
        drop(pieces);
        self.bytes.drain(..done);
        Ok(())
    }
}

pub(super) fn explain(error: io::Error) -> ApiError {
    error.downcast().unwrap_or_else(|error| ErrorCode::BadRequest.because(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(script: &[u8]) -> Result<Vec<(String, u64)>, ApiError> {
        let (mut reader, mut body, mut all) = (Reader::default(), script, Vec::new());
        while reader.fill(&mut body, &mut io::sink())? {
            reader.take(|piece, place| {
                all.push((piece.sql.to_owned(), place.lines));
                Ok(())
            })?;
        }
        Ok(all)
    }

    #[test]
    fn it_makes_no_difference_where_a_step_ends() {
        let tail = "SELECT 'é;''🔑';\r\n-- a; b\nCREATE TRIGGER t AFTER INSERT ON a BEGIN \
                    SELECT 1;\nEND; /* c; */ SELECT 2";
        let expected = Vec::from_iter(split(tail).map(|it| it.sql.to_owned()).zip([1, 3, 4]));
        assert_eq!(expected.len(), 3);
        for shift in 0..=tail.len() + 1 {
            let script = format!("{}\n{tail}", " ".repeat(STEP_BYTES - shift));
            assert_eq!(read(script.as_bytes()).unwrap(), expected, "{shift}");
        }
    }

    #[test]
    fn what_is_not_a_script_is_named() {
        let open = format!("SELECT 1;\nSELECT '{}", "x".repeat(MAX_STATEMENT_BYTES + STEP_BYTES));
        for (script, start) in [
            (&b"SELECT 1;\nSELECT '\xe9';"[..], "line 2: this is not text"),
            (b"SELECT 1; -- \xc3", "line 1: this is not text"),
            (b"-- first\rSELECT 1;\r", "the script's lines end in CR alone"),
            (open.as_bytes(), "line 2: a statement is over the limit of 9 MiB"),
        ] {
            let message = read(script).unwrap_err().message;
            assert!(message.starts_with(start), "{message}");
        }
    }
}
