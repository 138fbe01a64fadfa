//! The vault's head, which the authority keeps. Every call here blocks.

use std::{sync::Arc, time::Duration};

use standby_authority_client::Answer;
use standby_instance::{Lease, unexpected};
use standby_proto::{
    authority::{Call, Reason, Refusal, Reply},
    storage::Head,
};
use standby_vault::{Heads, Swap, Unavailable};

/// Giving up on a swap ends the instance, so it is worth more waiting than other calls.
const SWAP_PATIENCE: Duration = Duration::from_secs(10);

/// The head of the user to whom the lease is bound.
pub(crate) struct LeasedHead(pub(crate) Arc<Lease>);

impl Heads for LeasedHead {
    fn read(&mut self) -> Result<Head, Unavailable> {
        match self.0.call(Call::ReadHead) {
            Ok(Reply::Head(head)) => Ok(head),
            other => Err(unavailable(other)),
        }
    }

    fn swap(&mut self, expected: Head, new: Head, bytes: u64) -> Result<Swap, Unavailable> {
        let Answer { reply, resent } =
            self.0.send(Call::Commit { expected, new, bytes }, SWAP_PATIENCE);
        match reply {
            Ok(Reply::Swapped { may_delete }) => Ok(Swap::Done { may_delete }),
            // After a resend, the first copy may have landed and been built upon since.
            Ok(Reply::Moved) if !resent => Ok(Swap::Lost),
            Err(refusal) if refusal.reason == Reason::NotNow && !resent => Ok(Swap::Declined),
            other => Err(unavailable(other)),
        }
    }
}

fn unavailable(reply: Result<Reply, Refusal>) -> Unavailable {
    Unavailable(reply.err().unwrap_or_else(unexpected).message)
}
