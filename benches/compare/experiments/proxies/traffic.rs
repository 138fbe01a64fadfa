//! The clients' side. Every reply is checked.

use std::net::SocketAddr;

use futures_util::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::backend::{BULK, DOMAIN, MESSAGE};

const CLIENTS: usize = 8;

/// The first record that rustls sends for this user's name.
pub(super) fn hello(user: &str) -> Vec<u8> {
    let config = rustls::ClientConfig::builder_with_provider(standby_pki::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(rustls::RootCertStore::empty())
        .with_no_client_auth();
    let (name, mut hello) = (format!("{user}.{DOMAIN}").try_into().unwrap(), Vec::new());
    rustls::ClientConnection::new(config.into(), name).unwrap().write_tls(&mut hello).unwrap();
    hello
}

/// Opens and closes a connection for each hello.
pub(super) async fn connections(proxy: SocketAddr, hellos: &[Vec<u8>]) {
    let client = async |hellos: &[Vec<u8>]| {
        for hello in hellos {
            close(open(proxy, hello).await).await;
        }
    };
    join_all(hellos.chunks(hellos.len().div_ceil(CLIENTS)).map(client)).await;
}

pub(super) async fn round_trips(proxy: SocketAddr, hello: &[u8], count: usize) {
    let client = async |_| {
        let mut stream = open(proxy, hello).await;
        for trip in 0..count / CLIENTS {
            let (message, mut echo) = ([(trip % 128) as u8; MESSAGE], [0; MESSAGE]);
            stream.write_all(&message).await.unwrap();
            stream.read_exact(&mut echo).await.unwrap();
            assert_eq!(echo, message);
        }
        close(stream).await;
    };
    join_all((0..CLIENTS).map(client)).await;
}

pub(super) async fn bulk(proxy: SocketAddr, hello: &[u8], mebibytes: usize) {
    let (mut stream, block) = (open(proxy, hello).await, vec![BULK; 1 << 20]);
    for _ in 0..mebibytes {
        stream.write_all(&block).await.unwrap();
    }
    stream.shutdown().await.unwrap();
    assert_eq!(stream.read_u64().await.unwrap(), (mebibytes as u64) << 20);
}

pub(super) async fn hold(proxy: SocketAddr, hellos: &[Vec<u8>], count: usize) -> Vec<TcpStream> {
    let mut streams = Vec::new();
    for hello in hellos.iter().cycle().take(count) {
        streams.push(open(proxy, hello).await);
    }
    streams
}

async fn open(proxy: SocketAddr, hello: &[u8]) -> TcpStream {
    let (mut stream, mut reply) = (TcpStream::connect(proxy).await.unwrap(), [0; MESSAGE]);
    stream.set_nodelay(true).unwrap();
    stream.write_all(hello).await.unwrap();
    stream.read_exact(&mut reply).await.unwrap();
    assert_eq!(reply, hello[hello.len() - MESSAGE..]);
    stream
}

async fn close(mut stream: TcpStream) {
    stream.shutdown().await.unwrap();
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
}
