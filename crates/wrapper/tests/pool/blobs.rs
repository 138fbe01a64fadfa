//! The test borrows an instance's token and asks for blobs in its name.

use std::fs;

use standby_channel::{Error, Receiver, Sender};
use standby_proto::{
    Secret,
    blobs::{BlobProtocol, BlobReply, BlobRequest},
    instance::Boot,
    storage::{BlobId, MAX_BLOB_BYTES},
};
use standby_routing_core::Strategy;
use standby_wrapper::State;
use tokio::net::TcpStream;

use crate::support::*;

const BLOB: BlobId = BlobId { epoch: 1, version: 2, writer: [3; 16], part: 4 };

struct Blobs(Sender<TcpStream, BlobRequest>, Receiver<TcpStream, BlobReply>);

impl Blobs {
    async fn connect(boot: &Boot) -> Result<Self, Error> {
        let stream = TcpStream::connect(boot.wrapper).await?;
        let halves = standby_channel::connect::<BlobProtocol, _>(stream, Some(&boot.token)).await?;
        Ok(Self(halves.0, halves.1))
    }

    async fn of(rig: &Rig, user: &str) -> Self {
        Self::connect(&rig.log_in(user).await.boot().await).await.unwrap()
    }

    async fn call(&mut self, request: BlobRequest) -> BlobReply {
        self.0.send(&request).await.unwrap();
        self.1.recv().await.unwrap()
    }

    async fn put(&mut self, bytes: &[u8]) -> BlobReply {
        self.call(BlobRequest::Put { blob: BLOB, bytes: bytes.to_vec() }).await
    }

    async fn get(&mut self, offset: u32, len: u32) -> Option<Vec<u8>> {
        match self.call(BlobRequest::Get { blob: BLOB, offset, len }).await {
            BlobReply::Bytes(bytes) => Some(bytes),
            BlobReply::Missing => None,
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn a_blob_is_stored_under_its_user_and_no_other_can_reach_it() {
    let rig = Rig::new(Strategy::OnDemand, 0, 2).await;
    let (mut alice, mut other) = (Blobs::of(&rig, "alice").await, Blobs::of(&rig, "al").await);
    assert!(matches!(alice.put(b"0123456789").await, BlobReply::Done));
    let home = rig.store.path().join("meter/alice");
    let file = home.join(BLOB.to_string());
    assert_eq!(fs::read(&file).unwrap(), b"0123456789");
    assert_eq!(other.get(0, 10).await, None);
    assert!(matches!(other.call(BlobRequest::List).await, BlobReply::Listed(it) if it.is_empty()));

    fs::create_dir(home.join("backup")).unwrap();
    fs::copy(&file, home.join("backup").join(BLOB.to_string())).unwrap();
    fs::write(home.join("notes.txt"), "").unwrap();
    assert!(matches!(alice.call(BlobRequest::List).await, BlobReply::Listed(it) if it == [BLOB]));
    let never_written = BlobId { part: 9, ..BLOB };
    assert!(matches!(
        alice.call(BlobRequest::Delete(vec![never_written, BLOB])).await,
        BlobReply::Done
    ));
    rig.wrapper.drain(std::time::Duration::ZERO).await;
    assert!(!file.exists() && home.join("notes.txt").exists());
}

#[tokio::test]
async fn a_range_beyond_the_end_is_short_and_not_an_error() {
    let rig = Rig::new(Strategy::OnDemand, 0, 1).await;
    let mut blobs = Blobs::of(&rig, "alice").await;
    assert_eq!(blobs.get(0, 0).await, None);
    blobs.put(b"0123456789").await;
    let max = u32::MAX;
    for (offset, len, text) in
        [(2, 3, "234"), (8, max, "89"), (10, 1, ""), (max, max, ""), (3, 0, "")]
    {
        assert_eq!(blobs.get(offset, len).await.unwrap(), text.as_bytes());
    }
    blobs.put(b"").await;
    assert_eq!(blobs.get(0, 5).await.unwrap(), b"");
}

#[tokio::test]
async fn an_oversized_blob_or_a_broken_store_is_unavailable() {
    let rig = Rig::new(Strategy::OnDemand, 0, 1).await;
    let mut blobs = Blobs::of(&rig, "alice").await;
    fs::write(rig.store.path().join("meter"), "a file where the directory should be").unwrap();
    assert!(matches!(blobs.put(b"x").await, BlobReply::Unavailable(_)));
    fs::remove_file(rig.store.path().join("meter")).unwrap();
    assert!(matches!(blobs.put(&vec![1; MAX_BLOB_BYTES + 1]).await, BlobReply::Unavailable(_)));
    assert!(matches!(blobs.put(&vec![1; MAX_BLOB_BYTES]).await, BlobReply::Done));
    assert_eq!(blobs.get(0, u32::MAX).await.unwrap().len(), MAX_BLOB_BYTES);
}

#[tokio::test]
async fn a_released_instance_or_an_unknown_token_gets_no_blobs() {
    let rig = Rig::new(Strategy::Standby, 1, 1).await;
    let mut stranger = Client::dial(rig.front, 1, "alice").await;
    stranger.line().await.unwrap();
    let boot = stranger.boot().await;
    let mut blobs = Blobs::connect(&boot).await.unwrap();
    assert_eq!(blobs.get(0, 1).await, None);
    drop(stranger);
    eventually("it is ready again", || rig.pids(State::Ready).len() == 1).await;
    assert!(matches!(blobs.call(BlobRequest::List).await, BlobReply::Unavailable(_)));
    let forged = Blobs::connect(&Boot { token: Secret::random(), ..boot }).await;
    assert!(matches!(forged, Err(Error::Refused(_))));
}

#[tokio::test]
async fn an_instance_gets_only_so_many_blob_connections() {
    let rig = Rig::new(Strategy::OnDemand, 0, 1).await;
    let (boot, mut open) = (rig.log_in("alice").await.boot().await, Vec::new());
    for _ in 0..16 {
        open.push(Blobs::connect(&boot).await.unwrap());
    }
    assert!(matches!(Blobs::connect(&boot).await, Err(Error::Refused(_))));
}
