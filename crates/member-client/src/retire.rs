//! Moving the state out of the group, to an authority's file.

use anyhow::{Context, Result, ensure};
use standby_authority::Config;
use standby_member::protocol::Order;

use crate::{
    Checkpoint, Owner, Papers,
    owner::{NO_GROUP, insist},
    papers,
};

impl Owner {
    /// Returns how many records it moved. The group serves nobody from the first step on, and a
    /// move that fails after that can be run again.
    pub fn retire(&self, to: &Config) -> Result<usize> {
        let mut papers = Papers::read(&self.deployment)?;
        let grant = papers.current.context(NO_GROUP)?;
        let group = grant.charter.founder;
        to.check_replaceable()?;
        let path = papers::checkpoint(&self.deployment, group);
        let read = || Checkpoint::read(&self.deployment, &path, group);
        if !read().is_ok_and(|it| it.is_final()) {
            let mut link = self.reach(&grant)?;
            insist(&mut link, &Order::Retire)?;
            link.save_checkpoint(&path)?;
        }
        let checkpoint = read()?;
        ensure!(
            checkpoint.is_final(),
            "the group gave a checkpoint from before its end: run this again"
        );
        let count = to.fill(checkpoint.pages(&self.deployment)?).context(
            "the group has stopped, and its state is safe but not yet written: run this again",
        )?;
        (papers.current, papers.draft) = (None, None);
        papers.write(&self.deployment)?;
        _ = std::fs::remove_file(&path);
        self.dissolve(|status| status.group() == Some(group));
        Ok(count)
    }
}
