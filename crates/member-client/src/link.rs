//! A connection to one member. Every call blocks.

use std::{
    io::{self, Write},
    net::TcpStream,
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use rustls::{ClientConfig, ClientConnection, StreamOwned, pki_types::ServerName};
use standby_channel::{
    Error,
    blocking::{Caller, dial},
};
use standby_member::protocol::{MemberProtocol, Order, Outcome, Status};
use standby_pki::{
    Key, Roots,
    tls::{authority_name, members},
};
use standby_proto::Secret;

/// For a question that a member answers from its own memory.
pub(crate) const QUICK: Duration = Duration::from_secs(2);
pub(crate) const LEISURELY: Duration = Duration::from_secs(40);

pub(crate) type Stream = StreamOwned<ClientConnection, TcpStream>;

pub(crate) struct Link {
    pub(crate) address: String,
    /// The key that the other end has proved.
    pub(crate) key: Vec<u8>,
    caller: Caller<MemberProtocol, Stream>,
}

impl Link {
    /// Whoever is at that address. Nothing says yet that it is a member.
    pub(crate) fn open(
        address: &str,
        own: &Key,
        token: Option<&Secret>,
        timeout: Duration,
    ) -> Result<Self> {
        Self::over(address, (members::to_member(own), members::member_name()), token, timeout)
    }

    fn over(address: &str, tls: Tls, token: Option<&Secret>, timeout: Duration) -> Result<Self> {
        let open = || {
            let (stream, key) = handshake(address, tls, timeout)?;
            Ok::<_, Error>(Self {
                address: address.into(),
                key,
                caller: Caller::connect(stream, token)?,
            })
        };
        open().map_err(|error| anyhow!("no member of a group answers at {address}: {error}"))
    }

    pub(crate) fn ask(&mut self, order: &Order) -> Result<Outcome> {
        let answer = self.caller.call(order);
        Ok(answer.with_context(|| format!("the member at {}", self.address))??)
    }

    pub(crate) fn status(&mut self) -> Result<Status> {
        let Outcome::Status(status) = self.ask(&Order::Status)? else { bail!(UNFIT) };
        Ok(*status)
    }

    /// Replaces `path` once the whole checkpoint is on the disk.
    pub(crate) fn save_checkpoint(&mut self, path: &Path) -> Result<()> {
        let failed = || format!("cannot write {}", path.display());
        let folder = std::path::absolute(path)?.with_file_name("");
        let mut file = tempfile::NamedTempFile::new_in(&folder).with_context(failed)?;
        let mut outcome = self.ask(&Order::Checkpoint)?;
        while let Outcome::Part(part) = outcome {
            file.write_all(&part).with_context(failed)?;
            outcome = self.caller.recv()??;
        }
        let place = || {
            file.as_file().sync_all()?;
            file.persist(path)?;
            std::fs::File::open(&folder)?.sync_all()
        };
        place().with_context(failed)
    }
}

pub(crate) const UNFIT: &str = "the member's answer does not fit the question";

type Tls = (Arc<ClientConfig>, ServerName<'static>);

/// Also gives the other end's bare key, or its certificate.
pub(crate) fn handshake(
    address: &str,
    (config, name): Tls,
    timeout: Duration,
) -> Result<(Stream, Vec<u8>), Error> {
    let tls = ClientConnection::new(config, name).map_err(io::Error::other)?;
    let mut stream = StreamOwned::new(tls, dial(address, timeout)?);
    while stream.conn.is_handshaking() {
        stream.conn.complete_io(&mut stream.sock)?;
    }
    let key =
        stream.conn.peer_certificates().and_then(<[_]>::first).ok_or(Error::Malformed)?.to_vec();
    Ok((stream, key))
}

/// What each says of itself. It is not attested, so it is only the host's word.
pub fn survey(addresses: &[String]) -> Vec<(&str, Result<Status>)> {
    let key = Key::generate();
    let ask = |address: &str| Link::open(address, &key, None, QUICK)?.status();
    addresses.iter().map(|address| (address.as_str(), ask(address))).collect()
}

/// As an operator, tells the group that it is at least this time.
pub fn vouch(addresses: &[String], (key, roots): (&Key, &Roots), time: Duration) -> Result<Status> {
    let tell = |address: &String| {
        let mut link = Link::over(
            address,
            (members::to_group(key, roots), authority_name()),
            None,
            LEISURELY,
        )?;
        link.ask(&Order::Vouch(time)).and_then(|_| link.status())
    };
    let mut outcome = Err(anyhow!("no address is given"));
    for address in addresses {
        outcome = outcome.or_else(|_| tell(address));
    }
    outcome.context("the time was not set (see `standby group status`)")
}
