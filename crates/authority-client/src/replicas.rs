//! Blocking calls over TLS to whichever replica of the authority answers.

use std::{
    io,
    net::TcpStream,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use standby_channel::{
    Error,
    blocking::{Caller, dial},
};
use standby_pki::{Key, Roots, tls};
use standby_proto::{
    Protocol,
    authority::{Reason, Refusal},
};

/// For a caller that nobody is waiting on.
pub(crate) const LEISURELY_TIMEOUT: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(2);
/// Long enough to try another replica after one has waited for its state in vain.
const PATIENCE_WITH_FAILURES: Duration = Duration::from_secs(6);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

type Stream = StreamOwned<ClientConnection, TcpStream>;

/// For protocols in which sending a request twice does no harm.
pub struct Replicas<P> {
    addresses: Vec<String>,
    tls: Arc<ClientConfig>,
    answer_timeout: Duration,
    current: usize,
    open: Option<Caller<P, Stream>>,
}

pub struct Answer<T> {
    pub reply: T,
    /// An earlier copy of the request went unanswered, and may yet take effect.
    pub resent: bool,
}

impl<P: Protocol> Replicas<P> {
    /// Connects to nothing yet. A replica that is silent for `answer_timeout` is left for the next.
    pub fn new(addresses: Vec<String>, roots: &Roots, key: &Key, answer_timeout: Duration) -> Self {
        let tls = tls::to_authority(key, roots);
        let current = usize::from(standby_proto::random_bytes::<1>()[0]);
        Self { addresses, tls, answer_timeout, current, open: None }
    }

    /// Sends `request` unchanged until it is answered. Gives up once every replica has been tried
    /// and `patience` has run out.
    pub fn call(&mut self, request: &P::Up, patience: Duration) -> Result<Answer<P::Down>, Error> {
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        let mut resent = false;
        // A kept connection may have died long ago, so its replica gets another try. That comes
        // last, since a replica also hangs up to send its callers elsewhere.
        let mut untried = self.addresses.len() + usize::from(self.open.is_some());
        loop {
            let error = match self.connection() {
                Ok(caller) => match caller.call(request) {
                    Ok(reply) => return Ok(Answer { reply, resent }),
                    Err(error) => {
                        resent = true;
                        error
                    }
                },
                Err(error) => error,
            };
            self.open = None;
            self.current += 1;
            untried = untried.saturating_sub(1);
            if untried == 0 {
                if started.elapsed() >= patience || is_lasting(&error) {
                    return Err(error);
                }
                thread::sleep(pause);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }

    fn connection(&mut self) -> Result<&mut Caller<P, Stream>, Error> {
        match &mut self.open {
            Some(caller) => Ok(caller),
            closed => {
                let index = self.current.checked_rem(self.addresses.len());
                let index = index.ok_or_else(|| io::Error::other("no address is configured"))?;
                let socket = dial(self.addresses[index].as_str(), self.answer_timeout)?;
                let tls = ClientConnection::new(self.tls.clone(), tls::authority_name());
                let stream = StreamOwned::new(tls.map_err(io::Error::other)?, socket);
                Ok(closed.insert(Caller::connect(stream, None)?))
            }
        }
    }
}

impl<P: Protocol<Down = Result<T, Refusal>>, T> Replicas<P> {
    /// Like [`Self::call`], but asks again for up to `in_all` while the state fails, as it does for
    /// a moment when etcd loses its leader. That leaves the outcome as unknown as silence does.
    pub fn ask(
        &mut self,
        request: &P::Up,
        patience: Duration,
        in_all: Duration,
    ) -> Result<Answer<P::Down>, Error> {
        let started = Instant::now();
        let left = || in_all.saturating_sub(started.elapsed());
        let mut failed = false;
        loop {
            let Answer { reply, resent } = self.call(request, patience.min(left()))?;
            match reply {
                Err(refusal) if refusal.reason == Reason::Failed && !left().is_zero() => {}
                reply => return Ok(Answer { reply, resent: resent || failed }),
            }
            failed = true;
            thread::sleep(PAUSE_AFTER_FAILURE);
        }
    }

    /// [`Self::ask`], with the usual patience.
    pub(crate) fn insist(&mut self, request: &P::Up) -> Result<T, crate::Error> {
        match self.ask(request, PATIENCE, PATIENCE_WITH_FAILURES) {
            Ok(answer) => Ok(answer.reply?),
            Err(cause) => {
                Err(crate::Error::Unreachable { addresses: self.addresses.join(", "), cause })
            }
        }
    }
}

/// Waiting mends neither a version mismatch nor a certificate from the wrong root.
fn is_lasting(error: &Error) -> bool {
    match error {
        Error::Refused(_) | Error::TooLarge(_) => true,
        Error::Io(error) => {
            matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput)
        }
        _ => false,
    }
}
