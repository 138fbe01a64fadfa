//! A client that pins measurements trusts no other code, although the owner admits it.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use ciborium::Value;
use rustls::{ServerConnection, StreamOwned};
use standby_client::{Client, Digest, Error};
use standby_testkit::{Cluster, Raw, StandIn, wait_for, wait_until};

use crate::{dev, standby};

fn cluster() -> Cluster {
    let cluster = Cluster::start(standby(), &[&["--standby=1"]]);
    cluster.add_users(&["bob"]);
    cluster
}

#[tokio::test]
async fn a_client_that_pins_other_code_sends_no_key_and_one_that_pins_this_code_logs_in() {
    let dev = dev(&[]);
    let running: Digest = dev.standby.line("lease list --json").json()[0]["mrenclave"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let login = async |measurement| {
        let mut profile = dev.profile("bob", "customer");
        profile.settings_mut().measurements = Some(vec![Digest([1; 32]), measurement]);
        Client::new(profile).unwrap().login().await
    };
    let refusal = login(Digest([2; 32])).await.err().unwrap();
    assert!(
        matches!(&refusal, Error::Attestation(cause) if cause.contains(&running.to_string())),
        "{refusal}"
    );
    assert!(!dev.path("store/meter/bob").exists());

    login(running).await.unwrap().logout().await.unwrap();
    fs::remove_file(dev.path("users/bob/customer/simulated-root.der")).unwrap();
    let refusal = login(running).await.err().unwrap();
    assert!(refusal.to_string().contains("it is simulated"), "{refusal}");
}

#[test]
fn a_client_that_cannot_check_its_pin_yet_keeps_to_one_spare_and_still_sends_no_key() {
    let cluster = cluster();
    let lease = wait_for("a spare", || {
        Some(cluster.owner("lease list --json").json()[0]["lease"].as_str()?.to_owned())
    });
    cluster.owner(&format!("lease suspend {lease}")).ok();
    let mut profile = cluster.profile("bob", "customer");
    profile.settings_mut().measurements = Some(vec![Digest([1; 32])]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let login = runtime.spawn(async { Client::new(profile).unwrap().login().await.err() });

    // Only that spare is refused, so it must have been asked each time.
    let refused = r#"standby_authority_requests_total{request="collateral",outcome="not_now"}"#;
    wait_until("three attempts", || cluster.authority.metric(refused) >= 3.0);
    cluster.owner(&format!("lease resume {lease}")).ok();
    let refusal = runtime.block_on(login).unwrap().unwrap();
    assert!(matches!(refusal, Error::Attestation(_)), "{refusal}");
    assert!(!cluster.standby.path("store/meter/bob").exists());
}

/// The steps of docs/api.md, with none of Standby's code for quotes.
#[test]
fn the_quote_is_where_the_manual_says() {
    let dev = dev(&[]);
    let profile = dev.profile("bob", "customer");
    let mut tls = Raw::tls(&profile);
    tls.complete_io(&mut TcpStream::connect(&profile.settings().address).unwrap()).unwrap();
    let (_, cert) =
        x509_parser::parse_x509_certificate(&tls.peer_certificates().unwrap()[0]).unwrap();
    let extension = cert.extensions().iter().find(|it| it.oid.to_string() == "2.23.133.5.4.9");

    let decode = |bytes: &[u8]| ciborium::from_reader::<Value, _>(bytes).unwrap();
    let (tag, pair) = decode(extension.unwrap().value).into_tag().unwrap();
    let [quote, claims] = [0, 1].map(|at| pair.as_array().unwrap()[at].as_bytes().unwrap());
    let (name, hash) = decode(claims).into_map().unwrap().remove(0);
    assert_eq!((tag, name.as_text()), (60000, Some("pubkey-hash")));
    let of_key = Value::Array(vec![1.into(), Digest::of(cert.public_key().raw).0[..].into()]);
    assert_eq!(decode(hash.as_bytes().unwrap()), of_key);
    assert_eq!(quote[368..=431], [Digest::of(claims).0, [0; 32]].concat());

    let running = &dev.standby.line("lease list --json").json()[0]["mrenclave"];
    assert_eq!(hex::encode(&quote[112..=143]), running.as_str().unwrap());
    assert_eq!((quote[0], quote[96] & 2), (3, 0));
}

#[test]
fn a_misspelt_pin_is_refused_and_not_ignored() {
    let dev = dev(&[]);
    let path = dev.path("users/bob/customer/profile.toml");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "measurement = []\n").unwrap();
    dev.standby.line("average").fails_with("line 5: unknown field `measurement`");
}

#[tokio::test]
async fn an_instance_that_fails_the_check_cannot_plant_a_receipt() {
    let cluster = cluster();
    StandIn::allow(&cluster, 1);
    let tls = StandIn::new(&cluster.standby, &[cluster.authority.address]).serving("bob");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut profile = cluster.profile("bob", "customer");
    profile.settings_mut().address = listener.local_addr().unwrap().to_string();
    profile.settings_mut().measurements = Some(vec![Digest([1; 32])]);
    let impostor = thread::spawn(move || {
        let (tls, socket) = (ServerConnection::new(tls).unwrap(), listener.accept().unwrap().0);
        let mut stream = StreamOwned::new(tls, socket);
        BufReader::new(&mut stream).lines().map(Result::unwrap).find(String::is_empty).unwrap();
        let reply =
            "HTTP/1.1 200 OK\r\nStandby-Receipt: 9.9.0000000000000009\r\nContent-Length: 0\r\n\r\n";
        stream.write_all(reply.as_bytes()).and_then(|()| stream.flush()).unwrap();
        stream
    });

    let receipt = profile.file("receipt");
    let refusal = Client::new(profile).unwrap().login().await.err().unwrap();
    assert!(matches!(refusal, Error::Attestation(_)), "{refusal}");
    impostor.join().unwrap();
    assert!(!receipt.exists());
}
