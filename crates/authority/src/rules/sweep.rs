//! Freeing the leases of instances that have gone without a word.
//!
//! The date alone cannot say which those are: a clock that is wrong for a moment would end every
//! lease, and leave pools full of instances that do not know it. So a lease must also have been
//! seen to go unrenewed, for longer than a live instance stays silent.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use standby_proto::{Digest, authority::Refusal};

use super::{context::Context, leases};
use crate::{policy::LEASE_SECONDS, records::Lease, state::Transaction};

/// No lease lasts longer, whatever its date says.
const LONGEST_LEASE: Duration = Duration::from_secs(*LEASE_SECONDS.end());

/// Each lease's expiry, and since when it has had that one.
#[derive(Default)]
pub(super) struct Sweeper(Mutex<HashMap<Digest, (u64, Instant)>>);

impl Sweeper {
    pub(super) fn sweep(&self, context: &Context, steady: Instant) -> Result<(), Refusal> {
        // Instances renew three times in a lease's life.
        let patience = context.policy_if_any()?.map_or(LONGEST_LEASE, |it| it.lease_life()) / 2;
        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut remaining, mut after) = (HashMap::new(), None);
        loop {
            let page = leases::page(context, after)?;
            let Some((last, _)) = page.last() else { break };
            after = Some(*last);
            for (id, lease) in page {
                let before = seen.get(&id).filter(|(expires, _)| *expires == lease.expires);
                let (expires, since) = before.copied().unwrap_or((lease.expires, steady));
                let needed =
                    if leases::is_over(context, &lease) { patience } else { LONGEST_LEASE };
                if steady - since >= needed {
                    let is_unrenewed = |lease: &Lease| lease.expires == expires;
                    leases::end_if(context, id, Transaction::expendable, is_unrenewed)?;
                } else {
                    remaining.insert(id, (expires, since));
                }
            }
        }
        *seen = remaining;
        Ok(())
    }
}
