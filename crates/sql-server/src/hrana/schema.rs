//! Hides Standby's tables from `sqlite_master`. A tool that compares a schema with its own would
//! otherwise try to read them, and then to drop them.

use std::borrow::Cow;

use crate::{script::Piece, tokens::tokens};

const NAMES: [&str; 2] = ["sqlite_master", "sqlite_schema"];

/// A query gets a common table expression of that name, which takes the table's place.
pub(super) fn hide_ours<'a>(piece: &Piece<'a>) -> Cow<'a, str> {
    let has = |word| {
        tokens(piece.sql).any(|it| it.text.trim_matches(['"', '`']).eq_ignore_ascii_case(word))
    };
    let (with, rest) = match Vec::from_iter(tokens(piece.sql).take(2))[..] {
        [first, _] if first.is_any(&["SELECT"]) => ("WITH", piece.sql),
        [first, second] if first.is_any(&["WITH"]) && second.is_any(&["RECURSIVE"]) => {
            ("WITH RECURSIVE", &piece.sql[second.start + second.text.len()..])
        }
        [first, second] if first.is_any(&["WITH"]) => ("WITH", &piece.sql[second.start..]),
        _ => return piece.sql.into(),
    };
    // Such an expression has no rowid.
    if !NAMES.into_iter().any(has) || has("rowid") {
        return piece.sql.into();
    }
    let theirs = NAMES.map(|name| {
        format!("{name} AS (SELECT * FROM main.{name} WHERE tbl_name NOT GLOB '_standby*')")
    });
    let comma = if rest.len() < piece.sql.len() { "," } else { "" };
    format!("{with} {}{comma} {rest}", theirs.join(", ")).into()
}
