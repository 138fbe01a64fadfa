//! Alone in its process, because it lowers the limit on descriptors.
#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "router/support/mod.rs"]
mod support;

use std::{fs::File, time::Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use support::*;
use tokio::{io::AsyncWriteExt, net::TcpSocket};

#[tokio::test]
async fn out_of_descriptors_the_router_pauses_without_spinning_and_serves_everyone() {
    let stage = Stage::new().await;
    let (mut client, mut server) = stage.pair().await;
    let sockets: Vec<_> = (0..40).map(|_| TcpSocket::new_v4().unwrap()).collect();
    setrlimit(Resource::Nofile, Rlimit { current: Some(200), ..getrlimit(Resource::Nofile) })
        .unwrap();
    let mut hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();

    let began = Instant::now();
    let mut clients = Vec::new();
    for socket in sockets {
        let mut client = socket.connect(stage.address).await.unwrap();
        client.write_all(&hello("alice")).await.unwrap();
        clients.push(client);
    }
    until(|| stage.metric("standby_accept_pauses_total") >= 5).await;
    let tries = stage.metric("standby_accept_pauses_total");
    assert!(u128::from(tries) <= 1 + began.elapsed().as_millis() / 40, "{tries} tries");
    converse(&mut client, &mut server).await;

    // Too few for all the clients at once, let alone for their connections to the instance.
    hoard.truncate(hoard.len() - 10);
    let answer = async {
        loop {
            // A real instance has descriptors of its own. This one gets them from the hoard.
            let Ok((mut server, _)) = stage.instance.accept().await else {
                hoard.pop();
                tokio::task::yield_now().await;
                continue;
            };
            expect(&mut server, &hello("alice")).await;
            server.write_all(b"served").await.unwrap();
        }
    };
    let read = async {
        for mut client in clients {
            assert_eq!(rest(&mut client).await, b"served");
        }
    };
    tokio::select! { () = read => {}, () = answer => {} }
}
