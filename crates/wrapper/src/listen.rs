//! Accepts control connections, and hears who they are.

use std::{collections::VecDeque, time::Duration};

use standby_channel::Visitor;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::sleep,
};

/// Beyond this the oldest is dropped. A real peer greets at once, so silence cannot lock it out.
const MAX_SILENT: usize = 512;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Runs `receive` for each peer that greets. Dropping the future closes all their connections.
pub(crate) async fn listen<F>(listener: TcpListener, receive: impl Fn(Visitor<TcpStream>) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let (mut greetings, mut guests) = (JoinSet::new(), JoinSet::new());
    let mut silent = VecDeque::<AbortHandle>::new();
    loop {
        tokio::select! {
            Some(_) = guests.join_next() => {}
            Some(greeting) = greetings.join_next() => {
                if let Ok(Ok(visitor)) = greeting {
                    guests.spawn(receive(visitor));
                }
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    // If this fails the connection is dead, which hearing it will show.
                    let _ = stream.set_nodelay(true);
                    silent.retain(|greeting| !greeting.is_finished());
                    if silent.len() == MAX_SILENT && let Some(oldest) = silent.pop_front() {
                        oldest.abort();
                    }
                    silent.push_back(greetings.spawn(Visitor::hear(stream)));
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot accept a control connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}
