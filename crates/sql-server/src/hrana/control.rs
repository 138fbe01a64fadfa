//! The statements that begin and end transactions. The vault must do that, and not SQLite.

use crate::{fault::Fault, script::Piece, tokens::tokens};

/// A savepoint's name is in lower case, and without quotes.
pub(super) enum Control {
    Begin { is_read_only: bool },
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl Control {
    pub(super) fn of(piece: &Piece) -> Result<Option<Self>, Fault> {
        let verb = piece.verb();
        if !["BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"].contains(&&*verb) {
            return Ok(None);
        }
        let words =
            Vec::from_iter(tokens(piece.sql).take(6).map(|it| it.text.to_ascii_lowercase()));
        let mut words = Vec::from_iter(words.iter().map(String::as_str));
        words.retain(|word| *word != "transaction");
        let bare = |name: &str| name.trim_matches(['"', '\'', '`', '[', ']']).to_owned();
        Ok(Some(match words[..] {
            ["begin"] | ["begin", "deferred" | "immediate" | "exclusive"] => {
                Self::Begin { is_read_only: false }
            }
            // libSQL's own.
            ["begin", "readonly"] => Self::Begin { is_read_only: true },
            ["commit" | "end"] => Self::Commit,
            ["rollback"] => Self::Rollback,
            ["savepoint", name] => Self::Savepoint(bare(name)),
            ["release", name] | ["release", "savepoint", name] => Self::Release(bare(name)),
            ["rollback", "to", name] | ["rollback", "to", "savepoint", name] => {
                Self::RollbackTo(bare(name))
            }
            _ => return Err(Fault::Refused(format!("syntax error in {verb}"))),
        }))
    }
}
