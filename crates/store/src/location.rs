//! A store or a backup, as an option names it.

use std::{fmt, path::PathBuf, str::FromStr};

use anyhow::{Context, Error, Result, bail, ensure};
use object_store::path::Path;

use crate::{Store, layout::BACKUP_MARKER, s3, volume::Volume};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Directory(PathBuf),
    S3 { bucket: String, prefix: Path },
}

impl Location {
    /// Opens it for writing, and makes a directory that is missing.
    pub fn create(&self) -> Result<Store> {
        if let Self::Directory(dir) = self {
            Volume::mark(dir).with_context(|| format!("cannot write to the store {self}"))?;
        }
        self.open()
    }

    /// Whether it is a directory that holds a backup. It asks no server.
    pub fn is_plainly_a_backup(&self) -> bool {
        matches!(self, Self::Directory(dir) if dir.join(BACKUP_MARKER).exists())
    }

    /// Whether it is a directory that is not there.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Directory(dir) if !dir.exists())
    }

    /// Whether it is a directory that no wrapper has used, such as an empty mount point, or none.
    pub fn is_unmarked(&self) -> bool {
        matches!(self, Self::Directory(dir) if !Volume::is_marked(dir))
    }

    /// Whether `other` is this place or lies within it, as far as their names show.
    pub fn holds(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Directory(own), Self::Directory(other)) => {
                let absolute =
                    |dir: &PathBuf| std::path::absolute(dir).unwrap_or_else(|_| dir.clone());
                absolute(other).starts_with(absolute(own))
            }
            _ => self == other,
        }
    }

    /// Opens it, and changes nothing.
    pub fn open(&self) -> Result<Store> {
        let opened = match self {
            Self::Directory(dir) => Volume::open(dir),
            Self::S3 { bucket, prefix } => s3::open(bucket, prefix),
        };
        opened.with_context(|| format!("cannot open {self}"))
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once("://") {
            None if text.is_empty() => bail!("name a directory, or s3://BUCKET/PREFIX"),
            None => Ok(Self::Directory(text.into())),
            Some(("s3", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
                ensure!(
                    !bucket.is_empty() && bucket.chars().all(is_plain),
                    "that is no bucket's name"
                );
                Ok(Self::S3 { bucket: bucket.into(), prefix: Path::parse(prefix)? })
            }
            Some(_) => bail!("only a directory or s3://BUCKET/PREFIX will do"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(dir) => dir.display().fmt(f),
            Self::S3 { bucket, prefix } if prefix.as_ref().is_empty() => write!(f, "s3://{bucket}"),
            Self::S3 { bucket, prefix } => write!(f, "s3://{bucket}/{prefix}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Location;

    #[test]
    fn a_mistyped_address_is_refused_and_not_taken_for_a_directory() {
        for text in ["", "s3://", "s3:///a", "s3://b?x", "s3://b/../c", "S3://b", "gs://b"] {
            assert!(text.parse::<Location>().is_err(), "{text}");
        }
        for (text, shown) in [("s3://b/", "s3://b"), ("s3://b/p/q/", "s3://b/p/q"), ("a/b", "a/b")]
        {
            assert_eq!(text.parse::<Location>().unwrap().to_string(), shown);
        }
    }
}
