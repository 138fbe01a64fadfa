//! How a connection opens.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use standby_proto::{Protocol, Secret};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};

use crate::{Error, Receiver, Sender, halves};

/// How long either side waits for the other's first message.
pub const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) const MAX_GREETING: usize = 512;

/// Its shape is the same in every version, so that a mismatch can be named.
#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    protocol: String,
    version: u16,
    token: Option<Secret>,
}

impl Greeting {
    pub(crate) fn new<P: Protocol>(token: Option<&Secret>) -> Self {
        Self { protocol: P::NAME.to_owned(), version: P::VERSION, token: token.cloned() }
    }
}

pub(crate) type Welcome = Result<(), String>;

/// Greets the listener at the other end of `stream`.
pub async fn connect<P: Protocol, S: AsyncRead + AsyncWrite>(
    stream: S,
    token: Option<&Secret>,
) -> Result<(Sender<S, P::Up>, Receiver<S, P::Down>), Error> {
    let (mut sender, mut receiver) = halves::split::<S, Greeting, Welcome>(stream, MAX_GREETING);
    sender.send(&Greeting::new::<P>(token)).await?;
    let welcome = timeout(GREETING_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)?;
    welcome?.map_err(Error::Refused)?;
    Ok((sender.retype(P::MAX_MESSAGE), receiver.retype(P::MAX_MESSAGE)))
}

/// A peer that has connected and greeted, and waits to be welcomed or refused.
pub struct Visitor<S> {
    greeting: Greeting,
    sender: Sender<S, Welcome>,
    receiver: Receiver<S, Greeting>,
}

impl<S: AsyncRead + AsyncWrite> Visitor<S> {
    pub async fn hear(stream: S) -> Result<Self, Error> {
        let (sender, mut receiver) = halves::split(stream, MAX_GREETING);
        let greeting = timeout(GREETING_TIMEOUT, receiver.recv()).await;
        Ok(Self { greeting: greeting.map_err(|_| Error::TimedOut)??, sender, receiver })
    }

    pub fn speaks<P: Protocol>(&self) -> bool {
        self.greeting.protocol == P::NAME
    }

    pub fn version(&self) -> u16 {
        self.greeting.version
    }

    /// The token that the peer showed. The caller decides whether it will do.
    pub fn token(&self) -> Option<&Secret> {
        self.greeting.token.as_ref()
    }

    /// Opens the connection, or refuses it if the peer speaks another protocol or a later version.
    pub async fn welcome<P: Protocol>(
        mut self,
    ) -> Result<(Sender<S, P::Down>, Receiver<S, P::Up>), Error> {
        if !self.speaks::<P>() || !(1..=P::VERSION).contains(&self.version()) {
            let reason = format!("this port speaks {} version {}", P::NAME, P::VERSION);
            return Err(self.refuse(reason).await);
        }
        self.sender.send(&Ok(())).await?;
        Ok((self.sender.retype(P::MAX_MESSAGE), self.receiver.retype(P::MAX_MESSAGE)))
    }

    /// Tells the peer why not, and returns the error that it will see.
    pub async fn refuse(mut self, reason: impl Into<String>) -> Error {
        let reason = reason.into();
        // The connection is being dropped anyway.
        let _ = self.sender.send(&Err(reason.clone())).await;
        Error::Refused(reason)
    }
}
