//! Putting back what a restore replaced. That is a restore too, so it can be undone in turn.

use standby_proto::{
    operator::Account,
    orders::{Mark, Placed, Record},
};

use crate::{
    Error, Site, Whom,
    home::Home,
    install::{Fate, moved},
    shelf::Shelves,
    site::Records,
};

#[derive(Debug)]
#[non_exhaustive]
pub struct Undone {
    pub accounts: usize,
    /// Those of them that an earlier, unfinished run had done. They are left as they are.
    pub resumed: usize,
}

impl Site<'_> {
    /// The accounts that an undo would put back, and when each was replaced, in Unix seconds.
    pub fn undoable(self, whom: &Whom) -> Result<Vec<(Account, u64)>, Error> {
        self.identify()?;
        let records = self.remote.records()?;
        let last = last_restore(&records, whom)?;
        Ok(marks(&records, whom, last)
            .map(|(account, mark, _)| (account.clone(), mark.at))
            .collect())
    }

    /// For everybody it undoes the last restore. For named users it undoes whatever last replaced
    /// each one's head, which may be a recovery.
    pub fn undo(self, whom: &Whom) -> Result<Undone, Error> {
        self.put_back_replaced(whom).map_err(|error| match error {
            Error::Damaged { account, .. } => Error::ReplacedIsGone(account),
            other => other,
        })
    }

    fn put_back_replaced(self, whom: &Whom) -> Result<Undone, Error> {
        self.identify()?;
        let records = self.remote.records()?;
        let last = last_restore(&records, whom)?;
        let order =
            self.begin(("store undo", whom.options().trim().into()), last, (&Shelves::new(), 0))?;
        let wanted = Vec::from_iter(
            marks(&records, whom, order.undoes).filter(|(_, mark, _)| mark.order != order.id),
        );
        // All of them first, so that the wrong store changes no head.
        self.runner.each(&wanted, |(account, _, replaced)| {
            let home = self.home(account, replaced.generation);
            replaced.head.root().map(|root| home.needs(root).map(drop)).transpose()
        })?;

        let done = marks(&records, whom, Some(order.id));
        let fates =
            self.runner.each(wanted.into_iter().chain(done), |&(account, mark, replaced)| {
                let fill = |to: Home| {
                    replaced.head.root().map_or(Ok(()), |root| {
                        self.copy(self.home(account, replaced.generation), root, to)
                    })
                };
                let install = moved(order, false, replaced.head, replaced.bytes);
                let is_same = |record: &Record| record.mark == Some(mark);
                Ok((
                    account,
                    self.put_back((account, Some(records[account])), install, is_same, fill)?,
                ))
            })?;
        if let Some((account, _)) = fates.iter().find(|(_, fate)| *fate == Fate::Overtaken) {
            return Err(Error::Overtaken((*account).clone()));
        }
        self.finish(order, false)?;
        let count = |wanted| fates.iter().filter(|(_, fate)| *fate == wanted).count();
        Ok(Undone {
            accounts: count(Fate::Installed) + count(Fate::DoneBefore),
            resumed: count(Fate::DoneBefore),
        })
    }
}

/// `None` for named users, each of whom has their own.
fn last_restore(records: &Records, whom: &Whom) -> Result<Option<u64>, Error> {
    if !whom.is_everybody() {
        let lacking = whom.lacking(marks(records, whom, None).map(|(account, ..)| account));
        return lacking.map_or(Ok(None), |user| Err(Error::NothingToUndo(Some(user))));
    }
    let restores = marks(records, whom, None).filter(|(_, mark, _)| !mark.is_recovery);
    let last = restores.max_by_key(|(account, ..)| records[account].now.generation);
    last.map(|(_, mark, _)| Some(mark.order)).ok_or(Error::NothingToUndo(None))
}

/// The heads that `order` replaced, or that any did.
fn marks<'a>(
    records: &'a Records,
    whom: &'a Whom,
    order: Option<u64>,
) -> impl Iterator<Item = (&'a Account, Mark, Placed)> {
    let marked = records
        .iter()
        .filter_map(|(account, record)| Some((account, record.mark?, record.mark?.replaced?)));
    marked.filter(move |(account, mark, _)| {
        whom.includes(account) && order.is_none_or(|order| mark.order == order)
    })
}
