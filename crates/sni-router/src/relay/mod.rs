//! The data path: one event loop for each thread.
//!
//! It is written on mio and not on tokio so that an idle connection is a slot in a table, with no
//! task, timer or buffer, and a message costs one wait, one read and one write.

mod acceptor;
mod clients;
mod connection;
mod flow;
mod greeting;
mod pipes;
mod side;
mod worker;

use std::{
    io,
    net::TcpListener,
    sync::{Arc, mpsc},
    time::Instant,
};

use mio::{Poll, Waker};
use standby_routing_core::dispatch::{self, Dispatcher};

pub(crate) use self::worker::ACCEPTING_THREAD;
use self::{acceptor::Acceptor, greeting::Rules, worker::Worker};
use crate::{
    config::{Config, Limits},
    hub::{Hub, Mailbox},
};

/// Makes the hub and the workers that share it. Run each worker on a thread of its own.
pub(crate) fn prepare(
    config: &Config,
    listener: TcpListener,
) -> io::Result<(Arc<Hub>, Vec<Worker>)> {
    let (mut mailboxes, mut loops) = (Vec::new(), Vec::new());
    for _ in 0..config.threads {
        let (poll, (sender, mail)) = (Poll::new()?, mpsc::channel());
        mailboxes.push(Mailbox { sender, waker: Waker::new(poll.registry(), worker::WAKER)? });
        loops.push((poll, mail));
    }
    let registry = loops[usize::from(ACCEPTING_THREAD)].0.registry();
    let mut acceptor = Some(Acceptor::new(listener, registry, worker::LISTENER)?);

    let Limits { queue, queue_deadline, connections_per_user, .. } = config.limits;
    let limits = dispatch::Limits { queue, queue_deadline, connections_per_user };
    let hub = Arc::new(Hub::new(Dispatcher::new(Instant::now(), limits), mailboxes));
    let rules = Rules::new(config);
    let workers = hub.threads().zip(loops).map(|(thread, (poll, mail))| {
        let acceptor = acceptor.take_if(|_| thread == ACCEPTING_THREAD);
        Worker::new(thread, hub.clone(), poll, mail, acceptor, rules.clone())
    });
    let workers = workers.collect();
    Ok((hub, workers))
}
