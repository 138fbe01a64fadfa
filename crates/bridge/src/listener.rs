//! A port on loopback, or a Unix socket.

use std::{
    fs::{self, Permissions},
    io,
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, UnixListener, UnixSocket, UnixStream},
};

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

pub enum Listener {
    Port(TcpListener),
    /// The file goes when this is dropped.
    Socket(UnixListener, PathBuf),
}

impl Listener {
    pub async fn bind(address: SocketAddr, socket: Option<PathBuf>) -> Result<Self> {
        if let Some(path) = socket {
            let bound = bind_socket(&path).await;
            return Ok(Self::Socket(
                bound.with_context(|| format!("cannot listen on {}", path.display()))?,
                path,
            ));
        }
        ensure!(
            address.ip().to_canonical().is_loopback(),
            "{address} is not on loopback, and your data would cross the network unencrypted"
        );
        let bound = TcpListener::bind(address).await;
        Ok(Self::Port(bound.with_context(|| {
            format!("cannot listen on {address}: choose another with --listen")
        })?))
    }

    /// Where it listens, and the URL to ask for.
    pub fn names(&self) -> io::Result<(String, String)> {
        Ok(match self {
            Self::Port(port) => {
                (port.local_addr()?.to_string(), format!("http://{}", port.local_addr()?))
            }
            Self::Socket(_, path) => (path.display().to_string(), "http://localhost".into()),
        })
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Duplex>> {
        match self {
            Self::Port(port) => {
                let (stream, _) = port.accept().await?;
                stream.set_nodelay(true)?;
                Ok(Box::new(stream))
            }
            Self::Socket(socket, _) => Ok(Box::new(socket.accept().await?.0)),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Socket(_, path) = self {
            _ = fs::remove_file(path);
        }
    }
}

/// It takes the place of a socket that a killed run has left, and of no other file.
async fn bind_socket(path: &Path) -> io::Result<UnixListener> {
    let is_socket = path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket());
    let is_refusal = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).await.is_err_and(is_refusal) {
        fs::remove_file(path)?;
    }
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    // Before it listens, so that nobody else ever gets in.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(128)
}
