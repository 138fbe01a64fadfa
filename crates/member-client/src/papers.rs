//! What the owner keeps of the group, in `owner/`. It is why only one group is ever renewed.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use standby_authority::deployment::Deployment;
use standby_group::{Charter, MemberId};
use standby_pki::files;

#[derive(Default, Serialize, Deserialize)]
pub struct Papers {
    /// The one group that may have been opened, and is not retired.
    pub(crate) current: Option<Grant>,
    /// One that is being set up. It serves nobody unless it is the current one too.
    pub(crate) draft: Option<Grant>,
    #[serde(default)]
    pub(crate) loaded: Loaded,
    /// A state has been stopped for the draft, and no group has served with it yet.
    #[serde(default)]
    pub(crate) is_moving: bool,
    /// Until when a group that was given up for dead has keys, in Unix seconds.
    #[serde(default)]
    pub(crate) hidden_until: u64,
}

/// What the draft has been sent. A host can hold an order back, so no draft is ever loaded twice.
#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Loaded {
    #[default]
    Nothing,
    Some,
    /// The checkpoint with this index, and so many of the logbook's erasures and reopenings.
    All {
        index: u64,
        accounts: usize,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) charter: Charter,
    /// When the last keys that it was given end, in Unix seconds.
    pub(crate) keys_until: u64,
}

impl Papers {
    pub fn read(deployment: &Deployment) -> Result<Self> {
        let path = file(deployment);
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&files::read_text(&path)?).with_context(|| path.display().to_string())
    }

    pub(crate) fn write(&self, deployment: &Deployment) -> Result<()> {
        Ok(files::write_private(&file(deployment), serde_json::to_vec(self)?)?)
    }

    pub(crate) fn note(&mut self, loaded: Loaded, deployment: &Deployment) -> Result<()> {
        self.loaded = loaded;
        self.write(deployment)
    }

    /// The draft may have been opened.
    pub(crate) fn is_opening(&self) -> bool {
        self.draft
            .zip(self.current)
            .is_some_and(|(draft, current)| draft.charter == current.charter)
    }

    /// For `dev`, whose group cannot outlive it.
    pub fn forget(deployment: &Deployment) -> Result<()> {
        let Self { current, draft, .. } = Self::read(deployment)?;
        for grant in current.iter().chain(&draft) {
            _ = fs::remove_file(checkpoint(deployment, grant.charter.founder));
        }
        if file(deployment).exists() { Self::default().write(deployment) } else { Ok(()) }
    }

    /// If that is still to come.
    pub fn hidden_until(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.hidden_until)).filter(|it| *it > standby_authority::now())
    }

    /// Only then is a state that is marked as moved still the latest.
    pub fn is_moving(&self) -> bool {
        self.is_moving
    }

    pub fn has_group(&self) -> bool {
        self.current.is_some()
    }
}

fn file(deployment: &Deployment) -> PathBuf {
    deployment.owner_dir().join("group.json")
}

/// The owner's own, taken as the group opens. The host cannot offer an older one.
pub(crate) fn checkpoint(deployment: &Deployment, group: MemberId) -> PathBuf {
    deployment.owner_dir().join(format!("group-{group}.checkpoint"))
}
