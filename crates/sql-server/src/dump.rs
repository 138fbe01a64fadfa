//! What `sqlite3 .dump` prints, rearranged to load with foreign keys on.

use crate::{rules::RESERVED_PREFIX, script::Piece, tokens::tokens};

const DEFER: &str = "PRAGMA defer_foreign_keys = ON";
/// Enough to reach the name in `CREATE UNIQUE INDEX IF NOT EXISTS name`.
const OPENING_WORDS: usize = 8;

/// Why a script that turns foreign keys off cannot run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unloadable {
    /// Where the statement starts in the script, in bytes.
    pub start: usize,
    pub cause: &'static str,
}

enum Stage {
    /// Even a deferred foreign key needs its parent's table and unique index.
    Schema,
    Rest,
    Needless,
}

/// The statements that load a dump, or `None` if the script does not start as one does.
pub fn load_order<'a>(script: &[Piece<'a>]) -> Result<Option<Vec<Piece<'a>>>, Unloadable> {
    let [first, begin, rest @ ..] = script else { return Ok(None) };
    if opening(first) != ["pragma", "foreign_keys", "=", "off"] || begin.verb() != "BEGIN" {
        return Ok(None);
    }
    let is_commit = |last: &Piece| matches!(last.verb().as_str(), "COMMIT" | "END");
    let Some((_, body)) = rest.split_last().filter(|(last, _)| is_commit(last)) else {
        let cause = "the dump does not end in COMMIT, so it may be cut short: make it again";
        return Err(Unloadable { start: rest.last().unwrap_or(begin).start, cause });
    };
    let (mut schema, mut others) = (vec![Piece { start: first.start, sql: DEFER }], Vec::new());
    for piece in body {
        match stage(piece).map_err(|cause| Unloadable { start: piece.start, cause })? {
            Stage::Schema => schema.push(*piece),
            Stage::Rest => others.push(*piece),
            Stage::Needless => {}
        }
    }
    Ok(Some([schema, others].concat()))
}

/// Refuses what no dump has. A migration starts alike, and its DROP TABLE would cascade here.
fn stage(piece: &Piece) -> Result<Stage, &'static str> {
    let words = opening(piece);
    let is_aside = |word: &&str| ["unique", "if", "not", "exists"].contains(word);
    let words: Vec<_> = words.iter().map(String::as_str).filter(|word| !is_aside(word)).collect();
    let has_query = || tokens(piece.sql).any(|token| token.is_any(&["SELECT", "VALUES"]));
    Ok(match words[..] {
        ["insert", "into", "sqlite_schema" | "sqlite_master", ..] => {
            return Err("a virtual table cannot be loaded from a dump: drop it from a copy, dump \
                        that, and then create and fill it here");
        }
        // The dump of a download has Standby's tables.
        ["create" | "insert", _, name, ..] if name.starts_with(RESERVED_PREFIX) => Stage::Needless,
        ["pragma", "writable_schema", ..] | ["create", "table", "sqlite_sequence", ..] => {
            Stage::Needless
        }
        ["create", "table" | "index", ..] if !has_query() => Stage::Schema,
        ["create", "view" | "trigger" | "virtual", ..]
        | ["insert", "into", ..]
        | ["analyze", ..]
        | ["delete", "from", "sqlite_sequence"] => Stage::Rest,
        _ => {
            return Err("foreign keys cannot be turned off, and this statement is not a dump's: \
                        leave out the PRAGMA, and mind that deletions then cascade");
        }
    })
}

/// In lower case, and without quotes.
fn opening(piece: &Piece) -> Vec<String> {
    let words = tokens(piece.sql).take(OPENING_WORDS);
    words.map(|token| token.text.trim_matches(['"', '\'']).to_ascii_lowercase()).collect()
}
