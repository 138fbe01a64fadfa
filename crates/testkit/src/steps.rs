//! The steps of a commit as the network sees them, and a trap that holds one of them.

use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use crate::wait_for;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    List,
    Get,
    Put,
    Swap,
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leg {
    Request,
    Reply,
}

pub type Step = (Call, Leg);

pub fn steps_of(calls: &[Call]) -> Vec<Step> {
    calls.iter().flat_map(|&call| [(call, Leg::Request), (call, Leg::Reply)]).collect()
}

#[derive(Clone, Default)]
pub struct Trap(Arc<Mutex<Option<Armed>>>);

struct Armed {
    step: Step,
    spared: usize,
    has_put: bool,
    caught: mpsc::Sender<Held>,
}

pub struct Waiting(mpsc::Receiver<Held>, Step);

/// A message on its way. If this is dropped, so are the message and its connection.
pub struct Held(mpsc::Sender<()>);

impl Trap {
    pub fn set(&self, step: Step) -> Waiting {
        self.set_after(0, step)
    }

    /// Lets the step pass `spared` times first.
    pub fn set_after(&self, spared: usize, step: Step) -> Waiting {
        let (caught, waiting) = mpsc::channel();
        *self.0.lock().unwrap() = Some(Armed { step, spared, has_put: false, caught });
        Waiting(waiting, step)
    }

    /// Whether the message may go on. The authority's traffic is encrypted, so a swap is known by
    /// coming after a put.
    pub fn pass(&self, step: Step) -> bool {
        let sprung = self.0.lock().unwrap().take_if(|armed| {
            armed.has_put |= step == (Call::Put, Leg::Reply);
            let is_due = armed.step == step && (armed.has_put || step.0 <= Call::Put);
            let springs = is_due && armed.spared == 0;
            armed.spared -= usize::from(is_due && !springs);
            springs
        });
        sprung.is_none_or(|armed| {
            let (deliver, delivered) = mpsc::channel();
            armed.caught.send(Held(deliver)).is_ok() && delivered.recv().is_ok()
        })
    }

    /// Relays connections to the authority, and returns the address to use in its place.
    pub fn before_authority(&self, authority: SocketAddr) -> SocketAddr {
        let (listener, trap) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(authority) else { continue };
                trap.relay(near.try_clone().unwrap(), far.try_clone().unwrap(), Leg::Request);
                trap.relay(far, near, Leg::Reply);
            }
        });
        address
    }

    fn relay(&self, mut from: TcpStream, mut to: TcpStream, leg: Leg) {
        let trap = self.clone();
        thread::spawn(move || {
            _ = to.set_nodelay(true);
            let mut buffer = [0; 16 << 10];
            while let Ok(len @ 1..) = from.read(&mut buffer)
                && trap.pass((Call::Swap, leg))
                && to.write_all(&buffer[..len]).is_ok()
            {}
            // The other direction may still hold a message to deliver.
            _ = to.shutdown(Shutdown::Write);
        });
    }
}

impl Waiting {
    #[track_caller]
    pub fn caught(self) -> Held {
        let held = self.0.recv_timeout(Duration::from_secs(90));
        held.unwrap_or_else(|_| panic!("{:?} never came", self.1))
    }

    /// `None` if it is `over` before the step comes.
    pub fn caught_unless(self, mut over: impl FnMut() -> bool) -> Option<Held> {
        wait_for("the step or the end", || match self.0.try_recv() {
            Ok(held) => Some(Some(held)),
            Err(_) => over().then_some(None),
        })
    }
}

impl Held {
    pub fn deliver(self) {
        _ = self.0.send(());
    }
}
