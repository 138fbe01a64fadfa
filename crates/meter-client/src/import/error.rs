//! Why a file was refused.

use std::io;
use std::path::PathBuf;

/// Why a file cannot be imported. It may quote the file, so it is for the file's owner and not for a log.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read { path: PathBuf, cause: io::Error },
    /// The temporary files failed.
    #[error("cannot use a temporary file: {0}; set TMPDIR to a directory with more room")]
    Temporary(io::Error),
    /// One line is wrong or ambiguous.
    #[error("line {line}: {message}")]
    #[non_exhaustive]
    Line { line: u32, message: String },
    /// The file as a whole is wrong or ambiguous, or does not fit the options.
    #[error("{0}")]
    File(String),
}

impl Error {
    pub(super) fn at(line: u32, message: impl Into<String>) -> Self {
        Self::Line { line, message: message.into() }
    }

    pub(super) fn file(message: impl Into<String>) -> Self {
        Self::File(message.into())
    }

    /// For an error met while reading the copy's text, which carries its own cause when the text is at fault.
    pub(super) fn from_text(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Temporary)
    }
}

/// Quotes text from the file, shortened and with nothing left in it that a terminal would obey.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(70) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names for a message.
pub(super) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut quoted =
        Vec::from_iter(names.into_iter().filter(|it| !it.is_empty()).take(13).map(quote));
    if let Some(beyond) = quoted.get_mut(12) {
        *beyond = "and more".into();
    }
    quoted.join(", ")
}
