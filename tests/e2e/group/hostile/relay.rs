//! The host's network in front of one member.

use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, Weak},
    thread,
    time::Duration,
};

use standby_testkit::own_address;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mood {
    Fair,
    /// Everything is held back, and arrives when the cut is over.
    Cut,
    /// By so many milliseconds.
    Slow(u64),
    /// What a caller sends comes twice, and all that it has sent comes again on a new connection.
    Replay,
}

pub(super) struct Relay {
    pub(super) address: SocketAddr,
    mood: Arc<Mutex<Mood>>,
}

impl Relay {
    pub(super) fn to(member: SocketAddr) -> Self {
        let (address, mood) = (own_address(), Arc::new(Mutex::new(Mood::Fair)));
        let (listener, shared) = (TcpListener::bind(address).unwrap(), Arc::downgrade(&mood));
        thread::spawn(move || {
            for caller in listener.incoming().flatten().take_while(|_| shared.strong_count() > 0) {
                let Ok(callee) = TcpStream::connect(member) else { continue };
                for (from, to, again) in
                    [(&caller, &callee, Some(member)), (&callee, &caller, None)]
                {
                    let (ends, mood) =
                        ([from, to].map(|it| it.try_clone().unwrap()), shared.clone());
                    thread::spawn(move || pass(ends, &mood, again));
                }
            }
        });
        Self { address, mood }
    }

    pub(super) fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }
}

fn pass([mut from, mut to]: [TcpStream; 2], mood: &Weak<Mutex<Mood>>, again: Option<SocketAddr>) {
    let mood = || mood.upgrade().map_or(Mood::Fair, |mood| *mood.lock().unwrap());
    let (mut buffer, mut all) = (vec![0; 64 << 10], Vec::new());
    _ = to.set_nodelay(true);
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..len];
        while mood() == Mood::Cut {
            thread::sleep(Duration::from_millis(10));
        }
        all.extend(bytes);
        match (mood(), again) {
            (Mood::Slow(delay), _) => thread::sleep(Duration::from_millis(delay)),
            // Not during the handshake, or no letter would ever be repeated.
            (Mood::Replay, Some(member)) if all.len() > 4000 => {
                _ = to.write_all(bytes);
                _ = TcpStream::connect(member).and_then(|mut it| it.write_all(&all));
            }
            _ => {}
        }
        if to.write_all(bytes).is_err() {
            break;
        }
    }
    _ = to.shutdown(Shutdown::Both);
}
