//! What the store alone says of an account, and what that means for its head.

use std::collections::BTreeSet;

use standby_proto::{
    operator::Account,
    orders::{Install, Order, Placed, Record},
    storage::{Contents, Generation, Head, RootRef, Stamp},
};

use crate::{
    Doubt, Error, Site,
    install::{head_of, moved},
    shelf::Shelf,
    site::is_whole,
};

/// The live generation with the highest epoch.
pub(crate) struct Latest {
    pub(crate) generation: Generation,
    /// Those of its top version. At most one was committed.
    pub(crate) roots: Vec<RootRef>,
    /// The top root of every other generation.
    others: Vec<RootRef>,
}

impl Latest {
    pub(crate) fn stamp(&self) -> Stamp {
        self.roots.iter().map(|root| root.blob.stamp()).fold(self.generation.start(), Stamp::max)
    }

    pub(crate) fn placed(&self) -> Placed {
        let empty = Head { epoch: self.generation.0, version: 0, contents: Contents::Empty };
        Placed {
            head: self.roots.first().map_or(empty, |root| head_of(*root)),
            generation: self.generation,
            bytes: None,
        }
    }
}

impl Site<'_> {
    /// A generation is live if a head has named it. That shows in its marker, or in a root that was
    /// written there and not only copied.
    pub(crate) fn latest(self, account: &Account, shelf: &Shelf) -> Result<Option<Latest>, Error> {
        let (mut live, mut others) = (Vec::new(), Vec::new());
        for (&generation, folder) in &shelf.0 {
            let roots = self.home(account, generation).top(folder)?;
            if folder.is_marked || roots.first().is_some_and(|root| root.blob.epoch >= generation.0)
            {
                live.push(Latest { generation, roots, others: Vec::new() });
            } else {
                others.extend(roots.first());
            }
        }
        live.sort_by_key(|it| (it.stamp().epoch, it.generation));
        let latest = live.pop();
        others.extend(live.iter().filter_map(|it| it.roots.first()));
        Ok(latest.map(|latest| Latest { others, ..latest }))
    }

    /// Gives an account that has no head the store's latest commit, unless that is from before it
    /// was `erased`, or the tombstone of an erasure that only the store knows of. Returns whether
    /// the store had anything to give.
    pub(crate) fn adopt(
        self,
        order: Order,
        account: &Account,
        erased: Option<Stamp>,
        doubts: &mut Vec<Doubt>,
    ) -> Result<bool, Error> {
        // Listed since the order began, and so since the heads were lost.
        let shelf = Shelf::of(self.store, account)?;
        let buried = self.gravestone(account)?;
        let latest = self.latest(account, &shelf)?;
        let Some(latest) = latest.filter(|it| Some(it.stamp()) > erased.max(buried)) else {
            let blobs = shelf.0.values().filter_map(|folder| folder.blobs.last());
            if let Some(Stamp { epoch, version }) = buried
                && buried > erased
                && buried >= blobs.map(|blob| blob.stamp()).max()
            {
                let tombstone = Head { epoch, version, contents: Contents::Erased };
                let install = Install { erased: buried, ..moved(order, true, tombstone, None) };
                return self.install(account, None, install).map(|_| true);
            }
            if erased.is_none() && !shelf.0.is_empty() {
                doubts.push(self.unplaced(account, &shelf)?);
            }
            return Ok(false);
        };
        let (home, folder) =
            (self.home(account, latest.generation), shelf.folder(latest.generation));
        let root = self.settle(account, &latest, &shelf, doubts)?;
        let mut install = Install {
            erased,
            ..moved(order, true, root.map_or(latest.placed().head, head_of), None)
        };
        install.new.head.version = folder.blobs.iter().map(|blob| blob.version).max().unwrap_or(0);
        // A late delete may be on its way to the loser of a tie, or to the parts of a commit that
        // never landed. Any other commit is safe where it is.
        let is_exposed = |root: &RootRef| latest.roots.len() > 1 || root.blob.part > 0;
        let is_copied = match root.filter(is_exposed) {
            Some(root) => {
                is_whole(self.copy(home, root, self.home(account, install.new.generation)))?
            }
            None => false,
        };
        if !is_copied {
            install.new.generation = latest.generation;
        }
        if self.install(account, None, install)?.is_ok() {
            // A restore copies a commit, so several generations may end in the same one.
            let mut others = BTreeSet::from_iter(latest.others.iter().map(|other| other.blob));
            others.retain(|blob| Some(*blob) != root.map(|root| root.blob));
            let doubt = |blob| Doubt::OtherGeneration { account: account.clone(), blob };
            doubts.extend(others.into_iter().map(doubt));
        }
        Ok(true)
    }

    /// Takes the store's latest commit if it was made after the head was, or if it is later than a
    /// commit that the store has lost. Returns whether it did.
    pub(crate) fn catch_up(
        self,
        order: Order,
        (account, record): (&Account, &Record),
        shelf: &Shelf,
        doubts: &mut Vec<Doubt>,
    ) -> Result<bool, Error> {
        let Some(latest) = self.latest(account, shelf)? else { return Ok(false) };
        let Placed { head, generation, .. } = record.now;
        let is_lost = |root: RootRef| {
            let is_older =
                latest.roots.first().is_some_and(|top| root.blob.stamp() < top.blob.stamp());
            latest.generation == generation
                && is_older
                && !shelf.folder(generation).blobs.contains(&root.blob)
        };
        if latest.stamp() <= head.stamp() && !head.root().is_some_and(is_lost) {
            return Ok(false);
        }
        let mut ties = Vec::new();
        let Some(root) = self.settle(account, &latest, shelf, &mut ties)? else { return Ok(false) };
        let taken = self.take(order, (account, Some(record)), (latest.generation, root), true);
        match taken {
            Ok(true) => doubts.extend(ties),
            // Unless its user has simply written again.
            Err(Error::Damaged { .. })
                if self.remote.record(account)?.is_some_and(|it| it.now == record.now) =>
            {
                doubts.push(Doubt::Incomplete { account: account.clone(), blob: root.blob });
            }
            _ => {}
        }
        taken.or_else(|error| is_whole(Err::<(), _>(error)))
    }

    /// Copies a commit of the store into a new generation, and makes it the head. With `is_exact`
    /// that is only if its user has not written meanwhile.
    pub(crate) fn take(
        self,
        order: Order,
        (account, record): (&Account, Option<&Record>),
        (generation, root): (Generation, RootRef),
        is_exact: bool,
    ) -> Result<bool, Error> {
        let only_at = record.filter(|_| is_exact).map(|record| record.now.head.version);
        let install = Install { only_at, ..moved(order, true, head_of(root), None) };
        self.copy(
            self.home(account, generation),
            root,
            self.home(account, install.new.generation),
        )?;
        Ok(self.install(account, record, install)?.is_ok())
    }

    /// What the owner should know of a head that the store does not bear out.
    pub(crate) fn disagreement(
        self,
        account: &Account,
        record: Record,
        shelf: &Shelf,
    ) -> Result<Option<Doubt>, Error> {
        let mut last = record;
        let present = self.follow(account, record, |record| {
            last = *record;
            let (home, folder) =
                (self.home(account, last.now.generation), shelf.folder(last.now.generation));
            last.now.head.root().map(|root| home.present(root, folder)).transpose()
        });
        let Placed { head, generation, .. } = last.now;
        let (home, folder, account) =
            (self.home(account, generation), shelf.folder(generation), account.clone());
        if !is_whole(present)? {
            return Ok(Some(
                match home.last_complete(folder, head.root().map(|root| root.blob))? {
                    Some(whole) => Doubt::Behind { account, blob: whole.blob },
                    None => Doubt::Gone(account),
                },
            ));
        }
        let known = head.root().map(|root| root.blob.stamp()).max(last.erased);
        if folder.blobs.last().is_none_or(|blob| Some(blob.stamp()) <= known) {
            return Ok(None);
        }
        Ok(match home.top(folder)?.first().filter(|top| Some(top.blob.stamp()) > known) {
            // Unless it was a commit under way, which has landed by now.
            Some(top)
                if home.is_complete(*top, folder)?
                    && self.remote.record(&account)?.is_some_and(|it| it.now == last.now) =>
            {
                Some(Doubt::Unclaimed { account, blob: top.blob })
            }
            _ => None,
        })
    }

    /// Of several roots it takes the first that is complete, and notes a doubt.
    fn settle(
        self,
        account: &Account,
        latest: &Latest,
        shelf: &Shelf,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Option<RootRef>, Error> {
        let [mut taken, _, ..] = latest.roots[..] else { return Ok(latest.roots.first().copied()) };
        for &root in latest.roots.iter().rev() {
            if self
                .home(account, latest.generation)
                .is_complete(root, shelf.folder(latest.generation))?
            {
                taken = root;
            }
        }
        let others = latest.roots.iter().map(|root| root.blob).filter(|blob| *blob != taken.blob);
        doubts.push(Doubt::Tie {
            account: account.clone(),
            taken: taken.blob,
            others: others.collect(),
        });
        Ok(Some(taken))
    }

    /// With no head, a login beside these blobs is refused rather than given nothing.
    fn unplaced(self, account: &Account, shelf: &Shelf) -> Result<Doubt, Error> {
        for (&generation, folder) in shelf.0.iter().rev() {
            if let Some(root) = self.home(account, generation).last_complete(folder, None)? {
                return Ok(Doubt::OtherGeneration { account: account.clone(), blob: root.blob });
            }
        }
        Ok(Doubt::NoRoot(account.clone()))
    }
}
