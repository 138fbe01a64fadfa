//! One direction of a relayed connection.

use super::{
    pipes::{Pipe, Pipes},
    side::Side,
};

const SCRATCH: usize = 64 << 10;
/// A read this large, a full TLS record, starts splicing. A splice below the other figure ends it.
const BULK: usize = 16 << 10;
const TRICKLE: usize = 4 << 10;
/// Reads in a row, before the thread's other connections have their turn.
const TURN: usize = 8;

/// What a thread's flows share, so that an idle one owns nothing.
pub(super) struct Buffers {
    pub(super) scratch: Box<[u8]>,
    pipes: Pipes,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { scratch: vec![0; SCRATCH].into(), pipes: Pipes::default() }
    }
}

#[derive(Default)]
pub(super) struct Flow {
    /// What the receiver has had no room for. Nothing more is read until it has gone.
    backlog: Option<Box<Backlog>>,
    bulk: bool,
    /// The sender has finished, and the receiver has been given everything.
    pub(super) ended: bool,
    /// The receiver has gone. What the sender still sends is read and dropped.
    pub(super) broken: bool,
    /// Something has been read for the receiver since this was last cleared.
    pub(super) moved: bool,
}

enum Backlog {
    Bytes(Vec<u8>),
    Piped(Pipe, usize),
}

impl Flow {
    /// Moves what it can. Returns true if it stopped only because its turn was over.
    pub(super) fn pump(&mut self, from: &mut Side, to: &mut Side, buffers: &mut Buffers) -> bool {
        match self.backlog.take().map(|backlog| *backlog) {
            Some(Backlog::Bytes(bytes)) => self.deliver(&bytes, to),
            Some(Backlog::Piped(pipe, len)) => self.deliver_piped(pipe, len, to, buffers),
            None => {}
        }
        for _ in 0..TURN {
            if self.ended || self.backlog.is_some() || !from.is_readable() {
                return false;
            }
            let pipe = if self.bulk && !self.broken { buffers.pipes.take() } else { None };
            // A reset is passed on as an end. TLS tells the two apart, and what came before it
            // may be the reply that says why.
            let count = match &pipe {
                Some(pipe) => from.receive(|stream| pipe.fill(stream)),
                None => from.read(&mut buffers.scratch),
            };
            let count = count.unwrap_or(Some(0));
            self.ended = count == Some(0);
            if let Some(count) = count {
                self.bulk = count >= if pipe.is_some() { TRICKLE } else { BULK };
                self.moved |= !self.broken;
            }
            match pipe {
                Some(pipe) => self.deliver_piped(pipe, count.unwrap_or(0), to, buffers),
                None => self.deliver(&buffers.scratch[..count.unwrap_or(0)], to),
            }
        }
        true
    }

    pub(super) fn deliver(&mut self, bytes: &[u8], to: &mut Side) {
        if self.broken {
            return;
        }
        match to.write(bytes) {
            Ok(sent) if sent == bytes.len() => {}
            Ok(sent) => self.backlog = Some(Box::new(Backlog::Bytes(bytes[sent..].to_vec()))),
            Err(_) => self.broken = true,
        }
    }

    fn deliver_piped(&mut self, pipe: Pipe, len: usize, to: &mut Side, buffers: &mut Buffers) {
        match to.send(len, |stream, done| pipe.drain(stream, len - done)) {
            Ok(sent) if sent == len => buffers.pipes.give_back(pipe),
            Ok(sent) => self.backlog = Some(Box::new(Backlog::Piped(pipe, len - sent))),
            Err(_) => self.broken = true,
        }
    }
}
