use std::{
    fmt,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

impl Error {
    /// For `map_err`: blames the file at `path`.
    #[doc(hidden)]
    pub fn in_file<E: fmt::Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}
