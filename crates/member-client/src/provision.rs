//! Starting a group. It serves nobody until the last step, so any earlier one can be run again.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use standby_authority::{Error, Policy, Source, now};
use standby_group::{Charter, MemberId};
use standby_member::{
    checkpoint::batches,
    packing::pack,
    protocol::{Life, Order, Stage, Status},
};
use standby_proto::Digest;

use crate::{
    Owner, Papers,
    link::{Link, survey},
    owner::{PAUSE, describe, insist, life_of},
    papers::{self, Grant, Loaded},
};

#[derive(Clone, Copy)]
pub struct Shape {
    pub size: u8,
    /// Of its online keys.
    pub life: Duration,
    /// How long to wait for a blank member, and then for the others.
    pub patience: Duration,
}

impl Owner {
    /// Starts a deployment's first group. With a `source`, that state moves into it.
    pub fn provision(&self, shape: Shape, source: Option<&Source>) -> Result<Life> {
        let mut papers = Papers::read(&self.deployment)?;
        if let Some(Grant { charter, .. }) = papers.current {
            let resumed = self.resume(&papers).filter(|_| papers.is_opening());
            let Some(mut link) = resumed else {
                bail!(
                    "this deployment has a group already, {}, and a second would fork its users' \
                     data. If that one has lost its majority, run `standby group recover`",
                    charter.founder
                );
            };
            return self.open(&mut papers, &mut link);
        }
        match source {
            Some(source) => self.check_source(source, &papers)?,
            None => ensure!(
                !papers.is_moving,
                "a move of the state into a group was begun: run that command again"
            ),
        }
        let mut link = self.found(&mut papers, shape, |_| false)?;
        if let Some(source) = source {
            papers.is_moving = true;
            papers.note(Loaded::Some, &self.deployment)?;
            source.retire(|page| {
                let packed = page.into_iter().map(|(key, value)| (pack(&key, &value), key));
                let load = |batch| insist(&mut link, &Order::Load(batch));
                let loaded = batches(packed.map(|(value, key)| (key, value))).try_for_each(load);
                loaded.map_err(|error| {
                    Error::Invalid(format!(
                        "{error:#}. The old authority serves nobody now, so run this again"
                    ))
                })
            })?;
        }
        self.open(&mut papers, &mut link)
    }

    fn check_source(&self, source: &Source, papers: &Papers) -> Result<()> {
        let text = source.policy()?;
        ensure!(
            !source.has_moved()? || papers.is_moving,
            "that state was moved to a group before, and is out of date"
        );
        if text != self.signed.text {
            let follows = self.policy.may_follow(&Policy::parse(&text)?);
            follows
                .map_err(|cause| anyhow!("{}: {cause}", self.deployment.policy_file().display()))?;
        }
        Ok(())
    }

    /// A member of the group that an earlier run began.
    pub(crate) fn resume(&self, papers: &Papers) -> Option<Link> {
        self.reach(&papers.draft?).ok()
    }

    /// Returns once every seat is filled. An earlier run's draft is given up if what it was sent does
    /// not fit.
    pub(crate) fn found(
        &self,
        papers: &mut Papers,
        shape: Shape,
        fits: impl Fn(Loaded) -> bool,
    ) -> Result<Link> {
        let is_usable =
            papers.loaded == Loaded::Nothing || papers.is_opening() || fits(papers.loaded);
        if let Some(draft) = papers.draft.filter(|_| !is_usable) {
            self.dissolve(|status| status.group() == Some(draft.charter.founder));
        }
        let mut link = match is_usable.then(|| self.resume(papers)).flatten() {
            Some(link) => {
                self.remote(&link).upload(self.signed.clone())?;
                link
            }
            None => {
                let (mut link, genuine) = self.attest(&self.await_blank(shape.patience)?)?;
                let (now, size) = (now(), shape.size);
                let charter = Charter { founder: MemberId(Digest::of(&link.key)), size };
                papers.draft = Some(Grant { charter, keys_until: (now + shape.life).as_secs() });
                papers.note(Loaded::Nothing, &self.deployment)?;
                let (kit, policy) = (
                    self.deployment.kit(charter.founder.0, now, shape.life)?.into(),
                    self.signed.clone(),
                );
                link.ask(&Order::Found {
                    kit,
                    policy,
                    size,
                    note: serde_json::to_string(&genuine)?,
                    now,
                })?;
                link
            }
        };
        let started = Instant::now();
        while let Some(standing) = link.status()?.standing.filter(|it| !it.is_whole()) {
            ensure!(
                started.elapsed() < shape.patience,
                "only {} of {} members have joined. See the others' logs, restart any that is of an \
                 old group, and run this again",
                standing.voters().count(),
                standing.charter.size
            );
            thread::sleep(PAUSE);
        }
        Ok(link)
    }

    fn await_blank(&self, patience: Duration) -> Result<String> {
        let started = Instant::now();
        loop {
            let found = survey(&self.addresses);
            let is = |test: fn(&Status) -> bool| {
                found.iter().find(|(_, it)| it.as_ref().is_ok_and(test))
            };
            // Blank members would join it, and it may be serving.
            if let Some((address, _)) =
                is(|it| it.is_ready() && it.life.is_some_and(|it| it.stage == Stage::Open))
            {
                bail!(
                    "the member at {address} is of a group that is serving, and that this directory does not know: check --dir"
                );
            }
            if let Some((address, _)) = is(|it| it.standing.is_none()) {
                return Ok((*address).to_owned());
            }
            ensure!(
                started.elapsed() < patience,
                "no blank member was found: {}",
                describe(&found)
            );
            thread::sleep(PAUSE);
        }
    }

    /// The papers name the group before it may serve, so no later run can take it for a draft.
    pub(crate) fn open(&self, papers: &mut Papers, link: &mut Link) -> Result<Life> {
        let draft = papers.draft.context("no group is being set up")?;
        // A quorum confirms this, so the member's copy then lacks nothing that was loaded.
        self.remote(link).standing()?;
        link.save_checkpoint(&papers::checkpoint(&self.deployment, draft.charter.founder))?;
        let old = papers.current.replace(draft).filter(|old| old.charter != draft.charter);
        papers.is_moving = false;
        papers.hidden_until = papers.hidden_until.max(old.map_or(0, |old| old.keys_until));
        papers.write(&self.deployment)?;
        insist(link, &Order::Open)?;
        papers.draft = None;
        papers.write(&self.deployment)?;
        _ = old
            .map(|old| fs::remove_file(papers::checkpoint(&self.deployment, old.charter.founder)));
        life_of(link)
    }
}
