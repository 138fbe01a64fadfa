use std::{net::SocketAddr, time::Duration};

use standby_channel::{Error, Visitor, blocking, connect};
use standby_proto::{Protocol, Secret};
use tokio::net::{TcpListener, TcpStream};

struct Echo<const VERSION: u16, const MAX: usize = 100_000>;

impl<const VERSION: u16, const MAX: usize> Protocol for Echo<VERSION, MAX> {
    const NAME: &'static str = "echo";
    const VERSION: u16 = VERSION;
    const MAX_MESSAGE: usize = MAX;
    type Up = String;
    type Down = String;
}

fn token() -> Secret {
    Secret::from([7; 32])
}

/// Serves one connection, and returns why it ended.
async fn echo_once() -> (SocketAddr, tokio::task::JoinHandle<Result<(), Error>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(async move {
        let visitor = Visitor::hear(listener.accept().await?.0).await?;
        if visitor.token() != Some(&token()) {
            return Err(visitor.refuse("wrong token").await);
        }
        let (mut sender, mut receiver) = visitor.welcome::<Echo<1>>().await?;
        loop {
            sender.send(&receiver.recv().await?).await?;
        }
    });
    (address, server)
}

async fn refusal<P: Protocol>(token: Secret) -> String {
    let stream = TcpStream::connect(echo_once().await.0).await.unwrap();
    connect::<P, _>(stream, Some(&token)).await.err().unwrap().to_string()
}

#[tokio::test]
async fn messages_of_any_size_arrive_whole_and_in_order() {
    let stream = TcpStream::connect(echo_once().await.0).await.unwrap();
    let (mut sender, mut receiver) = connect::<Echo<1>, _>(stream, Some(&token())).await.unwrap();
    let messages = [0, 1, 506, 507, 50_000, 3].map(|len| "x".repeat(len));
    sender.send_all(&messages).await.unwrap();
    for message in messages {
        assert_eq!(receiver.recv().await.unwrap(), message);
    }
}

#[tokio::test]
async fn a_refused_peer_is_told_why() {
    assert!(refusal::<Echo<2>>(token()).await.ends_with("this port speaks echo version 1"));
    assert!(refusal::<Echo<1>>(Secret::random()).await.ends_with("wrong token"));
}

#[tokio::test]
async fn a_message_over_the_limit_ends_the_connection() {
    let (address, server) = echo_once().await;
    let client = tokio::task::spawn_blocking(move || {
        let stream = blocking::dial(address, Duration::from_secs(30)).unwrap();
        let mut caller = blocking::Caller::<Echo<1, 200_000>, _>::connect(stream, Some(&token()));
        let caller = caller.as_mut().unwrap();
        assert_eq!(caller.call(&"small".to_owned()).unwrap(), "small");
        assert!(caller.call(&"x".repeat(150_000)).is_err());
    });
    assert!(matches!(server.await.unwrap(), Err(Error::TooLarge(100_000))));
    client.await.unwrap();
}
