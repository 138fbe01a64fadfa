//! `GET /v1/database`. It holds the vault only to begin, and a thread only to read a piece. So the
//! user's other requests go on, however slow the client or the store.

use standby_instance::Charge;
use standby_vault::Snapshot;

use crate::{
    access::Access,
    allowance::no_room,
    error::Error,
    pieces::guarded,
    reply::{Feed, Reply},
};

const PIECE_BYTES: usize = 256 << 10;

/// A failure in the first piece is the answer. A later one cuts the connection.
pub(crate) fn begin(access: &Access) -> Result<Reply, Error> {
    let (snapshot, first) = access.with_vault(|vault, _| {
        let mut snapshot = vault.snapshot()?;
        let first = vault.read_snapshot(&mut snapshot, PIECE_BYTES)?;
        Ok((snapshot, first))
    })?;
    let charge = |bytes| access.allowance.memory.try_charge(bytes).ok_or_else(no_room);
    let (held, first) = (charge(snapshot.memory())?, (charge(first.capacity())?, first));
    let access = access.clone();
    Ok(Reply::fed("application/vnd.sqlite3", |feed| async move {
        let _held = held;
        send(&access, snapshot, first, &feed).await;
    }))
}

async fn send(
    access: &Access,
    mut snapshot: Snapshot,
    (mut charge, mut piece): (Charge, Vec<u8>),
    feed: &Feed,
) -> Option<()> {
    while !piece.is_empty() {
        feed.send(Some(guarded(piece, charge))).await.ok()?;
        charge = tokio::select! {
            charge = access.allowance.charge(PIECE_BYTES) => charge,
            () = feed.closed() => return None,
        };
        let read = access.on_a_thread(move || Ok((snapshot.read(PIECE_BYTES)?, snapshot)));
        (piece, snapshot) = read.await?;
    }
    feed.send(None).await.ok()
}
