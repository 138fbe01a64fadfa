//! What a restore makes of an account to which the backup gives no database.

use standby_proto::{
    operator::Account,
    orders::{Install, Order, Record},
    storage::{Contents, Head},
};

use crate::{Doubt, Error, Site, install::moved, manifest::Entry, shelf::Shelf};

impl Site<'_> {
    /// `then` is its entry in the backup, if it has one.
    pub(crate) fn without_backup(
        self,
        order: Order,
        (account, record): (&Account, Option<Record>),
        (then, shelf): (Option<&Entry>, &Shelf),
        store_is_lost: bool,
        doubts: &mut Vec<Doubt>,
    ) -> Result<(), Error> {
        let erased = then.and_then(|then| then.erased);
        let Some(record) = record else {
            if !self.adopt(order, account, erased, doubts)?
                && let Some(then) = then.filter(|_| erased.is_some())
            {
                _ = self.install(
                    account,
                    None,
                    Install { erased, ..moved(order, true, then.head, None) },
                )?;
            }
            return Ok(());
        };
        if store_is_lost && self.catch_up(order, (account, &record), shelf, doubts)? {
            return Ok(());
        }
        let is_lost = store_is_lost && !self.lacking_roots([(account, &record)])?.is_empty();
        let Some(root) = record.now.head.root().filter(|_| is_lost) else {
            doubts.extend(self.disagreement(account, record, shelf)?);
            return Ok(());
        };

        let generation =
            self.latest(account, shelf)?.map_or(record.now.generation, |latest| latest.generation);
        let whole = self
            .home(account, generation)
            .last_complete(shelf.folder(generation), Some(root.blob))?;
        if let Some(whole) =
            whole.filter(|whole| Some(whole.blob.stamp()) > erased.max(record.erased))
        {
            if self.take(order, (account, Some(&record)), (generation, whole), true)? {
                doubts.push(Doubt::Replaced { account: account.clone(), taken: whole.blob });
            }
            return Ok(());
        }
        let empty =
            moved(order, false, Head { contents: Contents::Empty, ..record.now.head }, None);
        if self
            .install(
                account,
                Some(&record),
                Install { only_at: Some(record.now.head.version), ..empty },
            )?
            .is_ok()
        {
            doubts.push(Doubt::Emptied(account.clone()));
        }
        Ok(())
    }
}
