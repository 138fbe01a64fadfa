//! One client, from its first byte to its last.

use std::{
    io, mem,
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use mio::{Registry, Token, event::Event, net::TcpStream};
use standby_proto::UserName;

use super::{
    flow::{Buffers, Flow},
    greeting::{Greeting, Hello, Rules, USUAL_HELLO},
    side::Side,
};
use crate::rejection::Rejection;

/// For an instance to accept the connection and send its first byte.
const ANSWER_DEADLINE: Duration = Duration::from_secs(5);
/// A waiting client that has closed can finish no handshake. But it may be a probe that has only
/// closed its sending half and wants to see the answer, so it keeps its place this long.
const HUNG_UP_WAIT: Duration = Duration::from_secs(1);
/// How long a client may stay silent and open after its instance has closed.
const LINGER: Duration = Duration::from_secs(30);
/// Closing with bytes unread sends a reset, which can overtake the reason for a rejection.
const REJECTED_LINGER: Duration = Duration::from_secs(1);
/// Reads in a row, before the thread's other connections have their turn.
const TURN: usize = 16;

pub(super) struct Connection {
    client: Side,
    stage: Stage,
    /// When to call `expire`.
    pub(super) deadline: Option<Instant>,
}

enum Stage {
    Greeting(Box<Greeting>),
    /// For the dispatcher to route or refuse it.
    Waiting(Hello),
    Dialing {
        hello: Hello,
        instance: Side,
        sent: usize,
    },
    Relaying {
        instance: Side,
        up: Flow,
        down: Flow,
    },
    Rejected,
}

/// What the worker must do next.
pub(super) enum Step {
    /// Wait for an event or the deadline.
    Wait,
    /// Advance it again, after the others.
    Again,
    Named(UserName, IpAddr),
    /// Count this. The connection has been told, and is to be advanced again.
    Rejected(Rejection),
    /// The instance did not answer, and the connection waits for another route.
    Failed,
    /// The instance has closed, and the client has not. It is to be advanced again.
    Spent,
    Close,
}

impl Connection {
    pub(super) fn new(now: Instant, stream: TcpStream, peer: IpAddr, rules: &Rules) -> Self {
        let stage = Stage::Greeting(Box::new(Greeting::new(peer, rules)));
        Self { client: Side::accepted(stream), stage, deadline: Some(now + rules.deadline) }
    }

    pub(super) fn notice(&mut self, event: &Event, from_instance: bool) {
        match &mut self.stage {
            _ if !from_instance => self.client.notice(event),
            Stage::Dialing { instance, .. } | Stage::Relaying { instance, .. } => {
                instance.notice(event)
            }
            _ => {}
        }
    }

    pub(super) fn watch(&mut self, registry: &Registry, tokens: [Token; 2]) -> io::Result<()> {
        if let Stage::Dialing { instance, .. } | Stage::Relaying { instance, .. } = &mut self.stage
        {
            instance.watch(registry, tokens[1])?;
        }
        self.client.watch(registry, tokens[0])
    }

    pub(super) fn advance(&mut self, now: Instant, rules: &Rules, buffers: &mut Buffers) -> Step {
        match self.stage {
            Stage::Greeting(_) => self.greet(now, rules, &mut buffers.scratch[..USUAL_HELLO]),
            Stage::Waiting(_) if self.client.is_reset() => Step::Close,
            Stage::Waiting(_) => {
                if self.client.has_hung_up() {
                    self.deadline.get_or_insert(now + HUNG_UP_WAIT);
                }
                Step::Wait
            }
            Stage::Dialing { .. } => self.await_answer(now, buffers),
            Stage::Relaying { .. } => self.relay(now, buffers),
            Stage::Rejected => self.discard(&mut buffers.scratch),
        }
    }

    pub(super) fn dial(
        &mut self,
        now: Instant,
        address: SocketAddr,
        buffers: &mut Buffers,
    ) -> Step {
        let Stage::Waiting(hello) = &mut self.stage else { return Step::Wait };
        let Ok(instance) = Side::dial(address) else { return Step::Failed };
        self.stage = Stage::Dialing { hello: mem::take(hello), instance, sent: 0 };
        self.deadline = Some(now + ANSWER_DEADLINE);
        self.await_answer(now, buffers)
    }

    /// Says why, unless the instance has begun to speak. The connection must then be closed.
    pub(super) fn refuse(&mut self, rejection: Rejection) {
        if !matches!(self.stage, Stage::Relaying { .. } | Stage::Rejected) {
            // A new socket has room for so little, and a client that has gone needs no reason.
            let _ = self.client.write(rejection.reply());
        }
    }

    pub(super) fn expire(&mut self, now: Instant) -> Step {
        match &mut self.stage {
            Stage::Greeting(_) => self.reject(now, Rejection::HelloDeadline),
            Stage::Dialing { .. } => self.give_up_route(),
            Stage::Relaying { up, .. } if up.moved => {
                up.moved = false;
                self.deadline = Some(now + LINGER);
                Step::Wait
            }
            _ => Step::Close,
        }
    }

    fn greet(&mut self, now: Instant, rules: &Rules, scratch: &mut [u8]) -> Step {
        let Stage::Greeting(greeting) = &mut self.stage else { return Step::Wait };
        let count = match self.client.read(scratch) {
            Ok(None) => return Step::Wait,
            Ok(Some(0)) | Err(_) => return Step::Close,
            Ok(Some(count)) => count,
        };
        match greeting.hear(&scratch[..count], rules) {
            Ok(None) if self.client.is_readable() => Step::Again,
            Ok(None) => {
                self.client.acknowledge();
                Step::Wait
            }
            Ok(Some(user)) => {
                let client = greeting.client;
                self.stage = Stage::Waiting(mem::take(&mut greeting.hello));
                self.deadline = self.client.has_hung_up().then(|| now + HUNG_UP_WAIT);
                Step::Named(user, client)
            }
            Err(rejection) => self.reject(now, rejection),
        }
    }

    fn reject(&mut self, now: Instant, rejection: Rejection) -> Step {
        self.refuse(rejection);
        self.client.finish_writing();
        (self.stage, self.deadline) = (Stage::Rejected, Some(now + REJECTED_LINGER));
        Step::Rejected(rejection)
    }

    fn discard(&mut self, scratch: &mut [u8]) -> Step {
        for _ in 0..TURN {
            match self.client.read(scratch) {
                Ok(None) => return Step::Wait,
                Ok(Some(0)) | Err(_) => return Step::Close,
                Ok(Some(_)) => {}
            }
        }
        Step::Again
    }

    fn await_answer(&mut self, now: Instant, buffers: &mut Buffers) -> Step {
        let Stage::Dialing { hello, instance, sent } = &mut self.stage else { return Step::Wait };
        match instance.write(&hello.bytes[*sent..]) {
            Ok(count) => *sent += count,
            Err(_) => return self.give_up_route(),
        }
        let (mut up, mut down) = (Flow::default(), Flow::default());
        match instance.read(&mut buffers.scratch) {
            Ok(Some(0)) | Err(_) => return self.give_up_route(),
            Ok(Some(count)) => down.deliver(&buffers.scratch[..count], &mut self.client),
            Ok(None) if *sent < hello.bytes.len() => return Step::Wait,
            // A client that goes on, or closes, is passed through. After that there is no replay.
            Ok(None) => match self.client.receive(|stream| stream.peek(&mut [0])) {
                Ok(None) => return Step::Wait,
                Ok(Some(_)) => {}
                Err(_) => return Step::Close,
            },
        }
        up.deliver(&hello.bytes[*sent..], instance);
        if let Stage::Dialing { instance, .. } = mem::replace(&mut self.stage, Stage::Rejected) {
            (self.stage, self.deadline) = (Stage::Relaying { instance, up, down }, None);
        }
        self.relay(now, buffers)
    }

    fn give_up_route(&mut self) -> Step {
        if let Stage::Dialing { hello, .. } = &mut self.stage {
            (self.stage, self.deadline) = (Stage::Waiting(mem::take(hello)), None);
        }
        if self.client.has_hung_up() { Step::Close } else { Step::Failed }
    }

    fn relay(&mut self, now: Instant, buffers: &mut Buffers) -> Step {
        let Stage::Relaying { instance, up, down } = &mut self.stage else { return Step::Wait };
        let (up_had_ended, down_had_ended) = (up.ended, down.ended);
        let more = up.pump(&mut self.client, instance, buffers)
            | down.pump(instance, &mut self.client, buffers);
        if down.broken || (up.ended && (down.ended || self.client.is_reset())) {
            return Step::Close;
        }
        if up.ended && !up_had_ended {
            instance.finish_writing();
        }
        if down.ended && !down_had_ended {
            self.client.finish_writing();
            (up.moved, self.deadline) = (false, Some(now + LINGER));
            return Step::Spent;
        }
        if more { Step::Again } else { Step::Wait }
    }
}
