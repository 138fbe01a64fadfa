//! A new group in place of one that has lost its majority.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use standby_authority::{Policy, deployment::Deployment, records, state::Entry};
use standby_authority_client::Remote;
use standby_group::MemberId;
use standby_member::{
    checkpoint::{Cover, Reader},
    packing::unpack,
    protocol::{Batch, Life, Order, STOPPED_AFTER, Stage},
};

use crate::{
    Logbook, Owner, Papers, Shape,
    link::{LEISURELY, Link, survey},
    owner::{NO_GROUP, insist},
    papers::{self, Loaded},
};

/// A file that has been read through once, and is whole.
pub struct Checkpoint {
    pub path: PathBuf,
    cover: Cover,
    policy_serial: u64,
    clock_span: Duration,
}

pub struct Recovery<'a> {
    pub checkpoint: &'a Checkpoint,
    pub logbook: &'a Logbook,
    /// The old members had this machine's clock, as those of `dev` have.
    pub shares_clock: bool,
    /// Of the new group's online keys.
    pub life: Duration,
    pub patience: Duration,
}

impl Checkpoint {
    /// The latest of the current group's among `paths` and the owner's own. Any other gets a warning.
    pub fn latest(
        deployment: &Deployment,
        paths: &[PathBuf],
        warn: impl Fn(String),
    ) -> Result<Self> {
        let group = Papers::read(deployment)?.current.context(NO_GROUP)?.charter.founder;
        let own = papers::checkpoint(deployment, group);
        let read = |path: &PathBuf| {
            Self::read(deployment, path, group).inspect_err(|error| warn(format!("{error:#}"))).ok()
        };
        let whole = paths.iter().chain([&own]).filter_map(read);
        whole
            .max_by_key(|it| it.cover.index)
            .context("no checkpoint can be used: name one with --checkpoint")
    }

    pub(crate) fn read(deployment: &Deployment, path: &Path, group: MemberId) -> Result<Self> {
        let read = || {
            let (cover, batches) = open(deployment, path)?;
            ensure!(
                cover.charter.founder == group,
                "it is of the group {}, and not of {group}",
                cover.charter.founder
            );
            let (mut policy_serial, mut clock_span) = Default::default();
            for batch in batches {
                if let Some((_, text)) = batch?.iter().find(|(key, _)| key == records::POLICY) {
                    let policy = Policy::parse(&serde_json::from_slice::<String>(&unpack(text)?)?)?;
                    (policy_serial, clock_span) = (policy.serial, policy.clock_span());
                }
            }
            Ok(Self { path: path.into(), cover, policy_serial, clock_span })
        };
        read().with_context(|| format!("the checkpoint {} cannot be used", path.display()))
    }

    /// Since the Unix epoch.
    pub fn time(&self) -> Duration {
        self.cover.time
    }

    /// The group was retired, so nothing happened after it.
    pub fn is_final(&self) -> bool {
        self.cover.stage == Stage::Retired
    }

    /// Only a retired group's leases are kept, since an operator may have ended any other since.
    fn batches(
        &self,
        deployment: &Deployment,
    ) -> Result<impl Iterator<Item = Result<Batch>> + use<>> {
        let is_final = self.is_final();
        Ok(open(deployment, &self.path)?.1.map(move |batch| {
            let mut batch = batch?;
            batch.retain(|(key, _)| is_final || !records::concerns_leases(key));
            Ok(batch)
        }))
    }

    /// Its records, as a state on a disk holds them.
    pub fn pages(
        &self,
        deployment: &Deployment,
    ) -> Result<impl Iterator<Item = Result<Vec<Entry>, standby_authority::Error>> + use<>> {
        let page = |batch: Result<Batch>| {
            batch?.into_iter().map(|(key, value)| Ok((key, unpack(&value)?))).collect()
        };
        let explain =
            |error: anyhow::Error| standby_authority::Error::Invalid(format!("{error:#}"));
        Ok(self.batches(deployment)?.map(page).map(move |page: Result<_>| page.map_err(explain)))
    }
}

fn open(deployment: &Deployment, path: &Path) -> Result<(Cover, Reader<BufReader<File>>)> {
    Ok(Reader::open(BufReader::new(File::open(path)?), &deployment.state_key()?)?)
}

impl Owner {
    /// Fails unless the current group is beyond help. Returns checkpoints that it has taken of what
    /// its survivors remember, which is later than anything on a disk.
    pub fn inspect_loss(&self) -> Result<Vec<PathBuf>> {
        let papers = Papers::read(&self.deployment)?;
        let group = papers.current.context(NO_GROUP)?.charter.founder;
        let folder = self.deployment.dir().join("checkpoints");
        for (address, status) in survey(&self.addresses) {
            let Some(status) = status.ok().filter(|it| it.group() == Some(group)) else { continue };
            ensure!(
                status.is_stopped() || papers.is_opening(),
                "the member at {address} has heard from a majority in the last {} s, so the group may \
                 need no recovery: see `standby group status`",
                STOPPED_AFTER.as_secs()
            );
            if status.life.is_some() {
                standby_pki::files::create_private_dir(&folder)?;
                let path = folder.join(format!("survivor-{}.checkpoint", status.id));
                Link::open(address, &self.key, None, LEISURELY)?.save_checkpoint(&path)?;
            }
        }
        Ok(checkpoints_in(&self.deployment))
    }

    /// `settle` must recover or restore the heads. If it fails, the group waits for another run.
    pub fn recover(
        &self,
        recovery: Recovery,
        settle: impl FnOnce(&Remote) -> Result<()>,
    ) -> Result<Life> {
        let Recovery { checkpoint, logbook, shares_clock, life, patience } = recovery;
        let mut papers = Papers::read(&self.deployment)?;
        let old = papers.current.context(NO_GROUP)?.charter;
        ensure!(
            self.policy.serial >= checkpoint.policy_serial,
            "{} has serial {}, and the group had {}: this needs the current policy",
            self.deployment.policy_file().display(),
            self.policy.serial,
            checkpoint.policy_serial
        );
        let loaded = Loaded::All { index: checkpoint.cover.index, accounts: logbook.accounts() };
        if let Loaded::All { index, .. } = papers.loaded
            && papers.draft.is_some()
            && !papers.is_opening()
        {
            ensure!(
                index <= checkpoint.cover.index,
                "this recovery was begun from a later checkpoint than {}: give that --checkpoint again",
                checkpoint.path.display()
            );
        }
        logbook.keep(&self.deployment)?;
        self.dissolve(|status| status.group() == Some(old.founder) && status.is_stopped());
        // An erasure must be repeated before the heads are settled, so a new one means starting over.
        let shape = Shape { size: old.size, life, patience };
        let mut link = self.found(&mut papers, shape, |earlier| earlier == loaded)?;
        if papers.loaded == Loaded::Nothing {
            papers.note(Loaded::Some, &self.deployment)?;
            for batch in checkpoint.batches(&self.deployment)? {
                insist(&mut link, &Order::Load(batch?))?;
            }
            // A host can have moved the old group's time to the end of its span.
            let span = checkpoint.clock_span.max(self.policy.clock_span());
            let enrolled_before =
                standby_authority::now() + if shares_clock { Duration::ZERO } else { span };
            insist(&mut link, &Order::Distrust { enrolled_before })?;
            papers.note(loaded, &self.deployment)?;
        }
        let remote = self.remote(&link);
        logbook.replay(&remote)?;
        if !remote.standing()?.is_settled {
            settle(&remote)?;
        }
        let life = self.open(&mut papers, &mut link)?;
        let is_spent = |path: &PathBuf| {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"survivor-"))
        };
        checkpoints_in(&self.deployment)
            .into_iter()
            .filter(is_spent)
            .for_each(|it| _ = std::fs::remove_file(it));
        Ok(life)
    }

    /// Each exits without an answer, and its host starts a blank one. All are told at once, so that
    /// none is left for a blank one to join.
    pub(crate) fn dissolve(&self, is_doomed: impl Fn(&crate::Status) -> bool) {
        let found = survey(&self.addresses);
        let doomed = found.iter().filter(|(_, it)| it.as_ref().is_ok_and(&is_doomed));
        let links = doomed.flat_map(|(address, _)| Link::open(address, &self.key, None, LEISURELY));
        std::thread::scope(|scope| {
            for mut link in Vec::from_iter(links) {
                scope.spawn(move || _ = link.ask(&Order::Dissolve));
            }
        });
    }
}

/// Those in the deployment's directory.
pub fn checkpoints_in(deployment: &Deployment) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(deployment.dir().join("checkpoints")).into_iter().flatten().flatten();
    entries
        .map(|it| it.path())
        .filter(|it| it.extension().is_some_and(|it| it == "checkpoint"))
        .collect()
}
