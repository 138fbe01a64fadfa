//! Where the program listens.

use std::{
    io,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
    time::timeout,
};

/// Below the ports that systems hand out by themselves, and below Kubernetes' node ports.
const PORTS: Range<u16> = 10_000..30_000;
const MAX_PORTS_TRIED: usize = 1000;
/// What every system's socket address holds.
const MAX_SOCKET_PATH: usize = 100;
const SOCKET: &str = "socket";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum Endpoint {
    Port { number: u16, _claim: UdpSocket },
    Socket(PathBuf),
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

impl Endpoint {
    /// A free TCP port that no other shield will choose while this one lives.
    ///
    /// Two shields with one port would send two users to one program. The TCP port cannot be held,
    /// since the program must bind it, so each shield holds the UDP port of the same number.
    pub(crate) fn port() -> io::Result<Self> {
        Self::port_in(PORTS)
    }

    fn port_in(ports: Range<u16>) -> io::Result<Self> {
        let first = usize::from(u16::from_le_bytes(standby_proto::random_bytes())) % ports.len();
        let claim = |number| {
            let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self::Port { number, _claim })
        };
        let found = ports.clone().cycle().skip(first).take(MAX_PORTS_TRIED).find_map(claim);
        found.ok_or_else(|| io::Error::other(format!("no port is free in {ports:?}")))
    }

    /// A Unix socket in `dir`, which is this instance's alone.
    pub(crate) fn socket(dir: &Path) -> io::Result<Self> {
        let path = dir.join(SOCKET);
        if path.as_os_str().len() <= MAX_SOCKET_PATH {
            return Ok(Self::Socket(path));
        }
        // Linux has a short name for any process's working directory.
        std::env::set_current_dir(dir)?;
        let alias = PathBuf::from(format!("/proc/{}/cwd", std::process::id()));
        let too_long = || io::Error::other("the path of --data is too long for a socket");
        alias.is_dir().then(|| Self::Socket(alias.join(SOCKET))).ok_or_else(too_long)
    }

    /// What its placeholder stands for.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Port { number, .. } => number.to_string(),
            Self::Socket(path) => path.display().to_string(),
        }
    }

    pub(crate) async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let connecting = async {
            Ok::<Box<dyn Stream>, _>(match self {
                Self::Port { number, .. } => {
                    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, *number)).await?;
                    stream.set_nodelay(true)?;
                    Box::new(stream)
                }
                Self::Socket(path) => Box::new(UnixStream::connect(path).await?),
            })
        };
        timeout(CONNECT_TIMEOUT, connecting).await?
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_port_that_no_program_has_bound_yet_is_not_chosen_twice() {
        let choose = || Endpoint::port_in(29_000..29_016).ok();
        let held: Vec<_> = std::iter::from_fn(choose).take(17).collect();
        assert!((1..=16).contains(&held.len()));
        assert_eq!(held.iter().map(Endpoint::text).collect::<BTreeSet<_>>().len(), held.len());
    }

    #[test]
    fn a_port_that_somebody_listens_on_is_not_chosen() {
        let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = taken.local_addr().unwrap().port();
        assert!(Endpoint::port_in(port..port + 1).is_err());
    }
}
