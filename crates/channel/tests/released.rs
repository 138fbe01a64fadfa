//! The bytes that released programs send and expect. A sample's bytes never change: see the rule
//! in `standby-proto`.
//!
//! Each line of `released/NAME-VERSION.txt` is a direction, a message in hex, and its meaning as JSON.
//! A version has the messages of the earlier ones too.

use std::{fs, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use standby_channel::{Error, Visitor, connect};
use standby_proto::{
    Protocol, Secret,
    authority::{self, AuthorityProtocol},
    blobs::{BlobProtocol, BlobReply, BlobRequest, ScratchRequest},
    instance::{Boot, Description, InstanceProtocol, Order, Report},
    operator::{self, OperatorProtocol},
    orders::Change,
    pool::{PoolEvent, PoolProtocol, PoolRequest},
    storage::Contents,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

#[test]
fn instance_keeps_its_bytes() {
    check::<InstanceProtocol>(&[variants::<Report>(), variants::<Order>()]);
}

#[test]
fn blobs_keeps_its_bytes() {
    check::<BlobProtocol>(&[
        variants::<BlobRequest>(),
        variants::<ScratchRequest>(),
        variants::<BlobReply>(),
    ]);
}

#[test]
fn authority_keeps_its_bytes() {
    let enums = [
        variants::<authority::Request>(),
        variants::<authority::Call>(),
        variants::<authority::Reply>(),
        variants::<authority::Reason>(),
        variants::<Contents>(),
    ];
    check::<AuthorityProtocol>(&enums);
}

#[test]
fn operator_keeps_its_bytes() {
    let enums = [
        variants::<operator::Command>(),
        variants::<operator::OperatorCommand>(),
        variants::<operator::OwnerCommand>(),
        variants::<operator::Outcome>(),
        variants::<operator::LeaseChange>(),
        variants::<operator::Scope>(),
        variants::<Change>(),
    ];
    check::<OperatorProtocol>(&enums);
}

#[test]
fn pool_keeps_its_bytes() {
    check::<PoolProtocol>(&[variants::<PoolRequest>(), variants::<PoolEvent>()]);
}

#[test]
fn the_boot_and_description_lines_keep_their_text() {
    for line in samples("boot").lines() {
        assert_eq!(json(&serde_json::from_str::<Boot>(line).unwrap()), line);
    }
    let line = r#"{"name":"meter","roles":["customer","meter"]}"#;
    assert_eq!(json(&serde_json::from_str::<Description>(line).unwrap()), line);
}

#[tokio::test]
async fn the_greeting_and_both_answers_keep_their_bytes() {
    let token = Secret::from([7; 32]);
    let with_token = [&b"\0\0\0\x2b\x08instance\x01\x01"[..], &[7; 32]].concat();
    for (token, greeting, answer) in [
        (Some(&token), &with_token[..], &b"\0\0\0\x01\x00"[..]),
        (None, b"\0\0\0\x0b\x08instance\x01\x00", b"\0\0\0\x04\x01\x02no"),
    ] {
        let (ours, mut listener) = duplex(512);
        listener.write_all(answer).await.unwrap();
        match connect::<InstanceProtocol, _>(ours, token).await.map(drop) {
            Err(Error::Refused(reason)) => assert!(token.is_none() && reason == "no"),
            welcomed => assert!(token.is_some() && welcomed.is_ok()),
        }
        let mut sent = Vec::new();
        listener.read_to_end(&mut sent).await.unwrap();
        assert_eq!(sent, greeting);

        let (ours, mut caller) = duplex(512);
        caller.write_all(greeting).await.unwrap();
        let visitor = Visitor::hear(ours).await.unwrap();
        assert_eq!(visitor.token(), token);
        match token {
            Some(_) => drop(visitor.welcome::<InstanceProtocol>().await.unwrap()),
            None => drop(visitor.refuse("no").await),
        }
        sent.clear();
        caller.read_to_end(&mut sent).await.unwrap();
        assert_eq!(sent, answer);
    }
}

fn check<P: Protocol>(enums: &[Vec<String>]) {
    let name = P::NAME;
    let samples = String::from_iter((1..=P::VERSION).map(|it| samples(&format!("{name}-{it}"))));
    for line in samples.lines() {
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["up", bytes, meaning] => check_one::<P::Up>(bytes, meaning),
            ["down", bytes, meaning] => check_one::<P::Down>(bytes, meaning),
            _ => panic!("not a sample: {line}"),
        }
    }
    for variant in enums.concat() {
        assert!(samples.contains(&format!("\"{variant}\"")), "{name} has no sample of {variant}");
    }
}

fn check_one<T: Serialize + DeserializeOwned>(bytes: &str, meaning: &str) {
    let message: T = serde_json::from_str(meaning).expect(meaning);
    assert_eq!(hex::encode(postcard::to_extend(&message, Vec::new()).unwrap()), bytes, "{meaning}");
    assert_eq!(json(&postcard::from_bytes::<T>(&hex::decode(bytes).unwrap()).unwrap()), meaning);
}

/// The names of an enum's variants, which serde lists when it meets another.
fn variants<T: DeserializeOwned>() -> Vec<String> {
    let complaint = serde_json::from_str::<T>("\"?\"").err().unwrap().to_string();
    let names: Vec<_> = complaint.split('`').skip(3).step_by(2).map(str::to_owned).collect();
    assert!(!names.is_empty(), "{complaint}");
    names
}

fn samples(name: &str) -> String {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    fs::read_to_string(dir.join(format!("{name}.txt"))).unwrap()
}

fn json(message: &impl Serialize) -> String {
    serde_json::to_string(message).unwrap()
}
