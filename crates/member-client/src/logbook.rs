//! An operator's own record of revocations and erasures, which no checkpoint's age can undo.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use standby_authority::deployment::Deployment;
use standby_authority_client::Remote;
use standby_proto::{
    operator::{Account, OwnerCommand, Revocation},
    orders::{Change, Record},
};

/// A file has one on each line, as JSON. Their order does not matter, and nor do repetitions.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Line {
    Revoked {
        revocations: Vec<Revocation>,
        at: Duration,
    },
    /// As an erasure or a reopening left it.
    Account {
        account: Account,
        record: Box<Record>,
    },
}

#[derive(Default)]
pub struct Logbook(Vec<Line>);

impl Logbook {
    pub fn file(deployment: &Deployment) -> PathBuf {
        deployment.dir().join("logbook.jsonl")
    }

    /// Does nothing unless the authority is a group.
    pub fn note(deployment: &Deployment, remote: &Remote, line: &Line) -> Result<()> {
        if !remote.standing()?.is_group {
            return Ok(());
        }
        let path = Self::file(deployment);
        let append = || {
            let mut file =
                File::options().create(true).read(true).append(true).mode(0o600).open(&path)?;
            file.lock()?;
            // An editor may have dropped the last line's end.
            let mut last = *b"\n";
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            let start = if last == *b"\n" { "" } else { "\n" };
            file.write_all(format!("{start}{}\n", serde_json::to_string(line)?).as_bytes())?;
            file.sync_all()?;
            File::open(deployment.dir())?.sync_all()
        };
        append().with_context(|| {
            format!(
                "the order stands, but a recovery of the group could undo it, since it cannot be noted \
                 in {}: run it again where that file can be written",
                path.display()
            )
        })
    }

    /// That of the deployment's directory, if there is one, and these others.
    pub fn read(deployment: &Deployment, others: &[PathBuf]) -> Result<Self> {
        let own = Self::file(deployment);
        let is_absent = fs::metadata(&own).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let mut lines = Vec::new();
        for path in others.iter().chain((!is_absent).then_some(&own)) {
            lines.extend(
                lines_in(path)
                    .with_context(|| format!("cannot read the logbook {}", path.display()))?,
            );
        }
        Ok(Self(lines))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As the owner. What the authority knows already is left as it is.
    pub fn replay(&self, remote: &Remote) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let order = remote.begin(("logbook replay", format!("{} lines", self.len())), None, 0)?;
        for line in &self.0 {
            match line {
                Line::Revoked { revocations, at } => _ = remote.revoke(revocations, Some(*at))?,
                Line::Account { account, record } => {
                    let seen = remote.record(account)?;
                    remote.change(account, seen.as_ref(), Change::Recall(record.clone()))?;
                }
            }
        }
        Ok(remote.own(OwnerCommand::Finish { order: order.id, settles: false }).map(drop)?)
    }
}

fn lines_in(path: &Path) -> Result<Vec<Line>> {
    let text = fs::read_to_string(path)?;
    let lines = text.split('\n').map(|line| line.trim_start_matches('\u{feff}').trim()).enumerate();
    let parse = |(index, line): (usize, &str)| {
        serde_json::from_str(line).with_context(|| format!("line {} is damaged", index + 1))
    };
    lines.filter(|(_, line)| !line.is_empty()).map(parse).collect()
}
