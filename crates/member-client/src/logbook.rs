//! An operator's own record of revocations and erasures, which no checkpoint's age can undo.

use std::{
    collections::BTreeMap,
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
pub struct Logbook {
    /// By their text.
    lines: BTreeMap<String, Line>,
    /// Those that the deployment's own file lacks.
    foreign: Vec<String>,
}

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
        append(deployment, &serde_json::to_string(line)?).with_context(|| {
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
        let mut logbook = Self::default();
        for path in (!is_absent).then_some(&own).into_iter().chain(others) {
            let lines = lines_in(path);
            for line in
                lines.with_context(|| format!("cannot read the logbook {}", path.display()))?
            {
                let text = serde_json::to_string(&line)?;
                if logbook.lines.insert(text.clone(), line).is_none() && *path != own {
                    logbook.foreign.push(text);
                }
            }
        }
        Ok(logbook)
    }

    /// Adds the others' lines to the deployment's own file, so that no later run is without them.
    pub(crate) fn keep(&self, deployment: &Deployment) -> Result<()> {
        if self.foreign.is_empty() {
            return Ok(());
        }
        append(deployment, &self.foreign.join("\n"))
            .with_context(|| format!("cannot write {}", Self::file(deployment).display()))
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(crate) fn accounts(&self) -> usize {
        self.lines.values().filter(|line| matches!(line, Line::Account { .. })).count()
    }

    /// As the owner. What the authority knows already is left as it is.
    pub fn replay(&self, remote: &Remote) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let order = remote.begin(("logbook replay", format!("{} lines", self.len())), None, 0)?;
        for line in self.lines.values() {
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

fn append(deployment: &Deployment, lines: &str) -> std::io::Result<()> {
    let path = Logbook::file(deployment);
    let mut file = File::options().create(true).read(true).append(true).mode(0o600).open(path)?;
    file.lock()?;
    // An editor may have dropped the last line's end.
    let (mut last, length) = (*b"\n", file.metadata()?.len());
    file.read_at(&mut last, length.saturating_sub(1))?;
    let start = if last == *b"\n" { "" } else { "\n" };
    // Half a line, as a full disk leaves, would hold up a recovery.
    file.write_all(format!("{start}{lines}\n").as_bytes())
        .inspect_err(|_| _ = file.set_len(length))?;
    file.sync_all()?;
    File::open(deployment.dir())?.sync_all()
}

fn lines_in(path: &Path) -> Result<Vec<Line>> {
    let text = fs::read_to_string(path)?;
    let lines = text.split('\n').map(|line| line.trim_start_matches('\u{feff}').trim()).enumerate();
    let parse = |(index, line): (usize, &str)| {
        serde_json::from_str(line).ok().with_context(|| {
            format!(
                "line {} is damaged: mend it, or delete it and repeat its order after the recovery",
                index + 1
            )
        })
    };
    lines.filter(|(_, line)| !line.is_empty()).map(parse).collect()
}
