//! A program that ends TLS itself, so that only its output can say who has logged in.

use std::{future::ready, pin::Pin, sync::Arc, time::Duration};

use standby_instance::Hello;
use standby_proto::UserName;
use tokio::{
    io::AsyncWriteExt,
    time::{timeout, timeout_at},
};

use crate::{
    board::Board,
    endpoint::Endpoint,
    relay::{Limits, relay},
};

/// A short connection can be over before the line about its login has been read.
const OUTPUT_LAG: Duration = Duration::from_millis(500);

/// The rest of a connection's life.
pub(crate) type Relaying = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Relays the connection, and resolves once the program has logged `user` in.
pub(crate) async fn answer(
    hello: Hello,
    user: UserName,
    endpoint: &Endpoint,
    limits: Limits,
    board: Arc<Board>,
) -> Option<Relaying> {
    let deadline = hello.deadline;
    let (hello, client) = hello.hand_over();
    board.change(|state| _ = state.named.get_or_insert(user));
    let answering = async {
        let mut program = endpoint.connect().await.ok()?;
        program.write_all(&hello).await.ok()?;
        let shared = board.clone();
        let mut relaying: Relaying =
            Box::pin(async move { relay(client, program, limits, &shared).await });
        let logged_in = || board.until(|state| state.user.is_some());
        tokio::select! {
            () = logged_in() => Some(relaying),
            () = &mut relaying => {
                timeout(OUTPUT_LAG, logged_in()).await.ok()?;
                Some(Box::pin(ready(())) as Relaying)
            }
        }
    };
    timeout_at(deadline, answering).await.ok()?
}
