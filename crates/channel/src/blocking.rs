//! The connecting side, for a thread that asks one thing at a time.

use std::{
    io::{BufReader, Read, Write},
    marker::PhantomData,
    net::{TcpStream, ToSocketAddrs},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use standby_proto::{Protocol, Secret};

use crate::{
    Error, frame,
    greeting::{Greeting, MAX_GREETING, Welcome},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// A TCP connection on which no read or write waits longer than `timeout`.
pub fn dial(address: impl ToSocketAddrs, timeout: Duration) -> Result<TcpStream, Error> {
    let mut failure = Error::Closed;
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                stream.set_read_timeout(Some(timeout))?;
                stream.set_write_timeout(Some(timeout))?;
                return Ok(stream);
            }
            Err(error) => failure = error.into(),
        }
    }
    Err(failure)
}

/// A connection that carries one request at a time. Drop it after any error.
pub struct Caller<P, S> {
    stream: BufReader<S>,
    protocol: PhantomData<fn(P)>,
}

impl<P: Protocol, S: Read + Write> Caller<P, S> {
    pub fn connect(stream: S, token: Option<&Secret>) -> Result<Self, Error> {
        let stream = BufReader::with_capacity(1024, stream);
        let mut caller = Self { stream, protocol: PhantomData };
        caller.write(&Greeting::new::<P>(token), MAX_GREETING)?;
        caller.read::<Welcome>(MAX_GREETING)?.map(|()| caller).map_err(Error::Refused)
    }

    pub fn call(&mut self, request: &P::Up) -> Result<P::Down, Error> {
        self.send(request).and_then(|()| self.recv())
    }

    /// For a request that gets no answer, or several.
    pub fn send(&mut self, request: &P::Up) -> Result<(), Error> {
        self.write(request, P::MAX_MESSAGE)
    }

    pub fn recv(&mut self) -> Result<P::Down, Error> {
        self.read(P::MAX_MESSAGE)
    }

    fn write(&mut self, message: &impl Serialize, limit: usize) -> Result<(), Error> {
        self.stream.get_mut().write_all(&frame::encode(message, limit)?)?;
        Ok(self.stream.get_mut().flush()?)
    }

    fn read<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T, Error> {
        let mut prefix = [0; frame::PREFIX];
        self.stream.read_exact(&mut prefix)?;
        let mut body = vec![0; frame::body_len(prefix, limit)?];
        self.stream.read_exact(&mut body)?;
        frame::decode(&body)
    }
}
