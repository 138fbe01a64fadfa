//! Text with placeholders. A value is put in once, and never read for placeholders of its own.

use std::fmt;

const KNOWN: &str = "{port}, {socket}, {dir}, {here}, {user}, {data}, {token} or {secret.NAME}";

pub struct Template(Vec<Piece>);

enum Piece {
    Text(char),
    Placeholder(Placeholder),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placeholder {
    Port,
    Socket,
    Dir,
    Here,
    User,
    Data,
    Token,
    Secret(String),
}

/// The text at fault, and what is wrong with it.
pub(super) struct Flaw<'a>(pub(super) &'a str, pub(super) String);

impl Template {
    pub(super) fn parse(mut text: &str) -> Result<Self, Flaw<'_>> {
        let mut pieces = Vec::new();
        while let Some(first) = text.chars().next() {
            let (piece, length) = match first {
                '{' | '}' if text[1..].starts_with(first) => (Piece::Text(first), 2),
                '{' | '}' => {
                    let line = text.lines().next().unwrap_or(text);
                    let written = line.find('}').map_or(line, |end| &line[..=end]);
                    let placeholder = Placeholder::named(written).ok_or_else(|| {
                        let shown: String = written.chars().take(40).collect();
                        let remedy = format!("use {KNOWN}, or double a brace that is meant as one");
                        Flaw(written, format!("`{shown}` is not a placeholder: {remedy}"))
                    })?;
                    (Piece::Placeholder(placeholder), written.len())
                }
                '\0' => return Err(Flaw("", "a command cannot be given a NUL".into())),
                _ => (Piece::Text(first), first.len_utf8()),
            };
            pieces.push(piece);
            text = &text[length..];
        }
        Ok(Self(pieces))
    }

    pub fn uses(&self, placeholder: &Placeholder) -> bool {
        self.placeholders().any(|it| it == placeholder)
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Placeholder(placeholder) => Some(placeholder),
            Piece::Text(_) => None,
        })
    }

    pub fn fill<'a>(&self, value: impl Fn(&Placeholder) -> &'a str) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(character) => text.push(*character),
                Piece::Placeholder(placeholder) => text.push_str(value(placeholder)),
            }
        }
        text
    }
}

impl Placeholder {
    fn named(written: &str) -> Option<Self> {
        let plain = [Self::Port, Self::Socket, Self::Dir, Self::Here, Self::User, Self::Data];
        let secret = written.strip_prefix("{secret.").and_then(|rest| rest.strip_suffix('}'));
        let secret = secret.filter(|name| !name.is_empty()).map(|name| Self::Secret(name.into()));
        plain.into_iter().chain([Self::Token]).chain(secret).find(|it| it.to_string() == written)
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Port => "{port}",
            Self::Socket => "{socket}",
            Self::Dir => "{dir}",
            Self::Here => "{here}",
            Self::User => "{user}",
            Self::Data => "{data}",
            Self::Token => "{token}",
            Self::Secret(name) => return write!(f, "{{secret.{name}}}"),
        })
    }
}
