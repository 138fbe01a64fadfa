//! Statements that are refused on sight.
//!
//! The vault's authorizer is what confines SQL. This gives the reason, and covers what SQLite never
//! asks an authorizer: a table's new name, a foreign key's parent, the body of a view or a trigger
//! that has yet to run, and the source of a whole-table copy.

use crate::{
    fault::Fault,
    script::{Piece, split},
    tokens::{Kind, Token, tokens},
};

const RESERVED_PREFIX: &str = "_standby";

/// The one statement in `sql`, if it may run as part of a request that is one transaction.
pub(crate) fn check(sql: &str) -> Result<Piece<'_>, Fault> {
    let piece = single(sql)?.ok_or_else(|| Fault::Refused("there is no statement".into()))?;
    let verb = piece.verb();
    if ["BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"].contains(&&*verb) {
        return Err(Fault::Refused(format!(
            "{verb} is not allowed: each request is one transaction"
        )));
    }
    if verb == "VACUUM" {
        return Fault::refused("VACUUM cannot be part of a transaction: send it by itself");
    }
    Ok(piece)
}

/// The statement in `sql`, if it has one that may run.
pub(crate) fn single(sql: &str) -> Result<Option<Piece<'_>>, Fault> {
    let refuse = |why: &str| Err(Fault::Refused(why.into()));
    if sql.contains('\0') {
        return refuse("the SQL has a NUL character: send such text in `args`");
    }
    let mut pieces = split(sql);
    let Some(piece) = pieces.next() else { return Ok(None) };
    if pieces.next().is_some() {
        return refuse("there are several statements: give each an entry of its own");
    }
    let verb = piece.verb();
    let reason = match verb.as_str() {
        "ATTACH" | "DETACH" => "a user has one database",
        "VACUUM" if tokens(piece.sql).any(|token| token.is_any(&["INTO"])) => {
            return refuse("VACUUM INTO is not allowed: `standby account download` makes a copy");
        }
        _ if names_reserved(&piece, &verb) => {
            return refuse(&format!("names that start with {RESERVED_PREFIX} are Standby's own"));
        }
        _ => return Ok(Some(piece)),
    };
    refuse(&format!("{verb} is not allowed: {reason}"))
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
