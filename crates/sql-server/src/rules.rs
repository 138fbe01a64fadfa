//! Statements that are refused on sight.
//!
//! The vault's authorizer is what confines SQL. This gives the reason, and covers what SQLite never
//! asks an authorizer: a table's new name, a foreign key's parent, the body of a view or a trigger
//! that has yet to run, and the source of a whole-table copy.

use crate::{
    script::{Piece, split},
    tokens::{Kind, Token, tokens},
};

pub(crate) const RESERVED_PREFIX: &str = "_standby";

/// The one statement in `sql`, if it may run.
pub(crate) fn check(sql: &str) -> Result<Piece<'_>, String> {
    if sql.contains('\0') {
        return Err("the SQL has a NUL character: send such text in `args`".into());
    }
    let mut pieces = split(sql);
    let piece = pieces.next().ok_or("there is no statement")?;
    if pieces.next().is_some() {
        return Err("there are several statements: give each an entry of its own".into());
    }
    let verb = piece.verb();
    let reason = match verb.as_str() {
        "BEGIN" | "COMMIT" | "END" | "ROLLBACK" | "SAVEPOINT" | "RELEASE" => {
            "each request is one transaction"
        }
        "ATTACH" | "DETACH" => "a user has one database",
        "VACUUM" => "free pages are used again, and GET /v1/database makes a copy",
        _ if names_reserved(&piece, &verb) => {
            return Err(format!("names that start with {RESERVED_PREFIX} are Standby's own"));
        }
        _ => return Ok(piece),
    };
    Err(format!("{verb} is not allowed: {reason}"))
}

fn names_reserved(piece: &Piece, verb: &str) -> bool {
    let handles_rows = ["SELECT", "VALUES", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE"];
    let handles_rows = handles_rows.contains(&verb);
    let mut before: Option<Token> = None;
    tokens(piece.sql).filter(|token| token.text != "(").any(|token| {
        let previous = before.replace(token);
        let follows = |words| previous.is_some_and(|previous| previous.is_any(words));
        let name = match token.kind {
            Kind::Word => token.text,
            Kind::QuotedName => &token.text[1..],
            Kind::String if handles_rows && follows(&["FROM", "."]) => &token.text[1..],
            Kind::String if !handles_rows && !follows(&["LIKE", "GLOB"]) => &token.text[1..],
            _ => "",
        };
        name.get(..RESERVED_PREFIX.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(RESERVED_PREFIX))
    })
}
