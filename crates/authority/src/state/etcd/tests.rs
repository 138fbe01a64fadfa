//! What is particular to etcd.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, atomic::AtomicBool},
    thread,
};

use standby_testkit::Etcd as Server;

use super::*;
use crate::state::tests::{change, config, put, value};

fn start(options: &[&str]) -> (Server, Etcd) {
    let server = Server::start(1, options);
    let state = Etcd::new(&config(&server), &Secret::random()).unwrap();
    (server, state)
}

#[test]
fn a_sealed_value_opens_only_whole_under_its_own_name_and_key() {
    let seal = Seal::new(&Secret::random(), "/standby/");
    let name = seal.name("revoked/alice");
    assert!(name.starts_with("/standby/revoked/") && !name.contains("alice"));
    let sealed = seal.close(&name, "revoked/alice", b"value");
    let open = |seal: &Seal, name: &str, sealed: &[u8]| seal.open(name.as_bytes(), sealed.into());
    assert_eq!(open(&seal, &name, &sealed).unwrap(), ("revoked/alice".into(), b"value".into()));
    assert_ne!(sealed, seal.close(&name, "revoked/alice", b"value"));
    assert!(open(&seal, &seal.name("revoked/bob"), &sealed).is_err());
    assert!(open(&Seal::new(&Secret::random(), "/standby"), &name, &sealed).is_err());
    for at in 0..sealed.len() {
        let mut altered = sealed.clone();
        altered[at] ^= 1;
        assert!(
            open(&seal, &name, &altered).is_err() && open(&seal, &name, &sealed[..at]).is_err()
        );
    }
}

#[test]
fn a_value_of_a_later_format_asks_for_a_newer_program_and_is_not_counted_as_damage() {
    let seal = Seal::new(&Secret::random(), "/standby");
    let failure = seal.open(b"/standby/epoch", vec![2; 200]).unwrap_err();
    assert!(matches!(&failure, Failure::Unavailable(it) if it.contains("needs a newer standby")));
}

#[test]
fn a_value_that_was_overwritten_with_text_or_noise_is_damage() {
    let seal = Seal::new(&Secret::random(), "/standby");
    for junk in [&b"junk"[..], b"{}", b"\n", &[0xfe; 200], &[0; 200], b""] {
        let failure = seal.open(b"/standby/epoch", junk.into()).unwrap_err();
        assert!(matches!(failure, Failure::Damaged(_)), "{failure}");
    }
}

/// etcd's names and values outlive any version of this code.
#[test]
fn the_first_format_still_opens() {
    let seal = Seal::new(&Secret::from([1; 32]), "/standby");
    let name = seal.name("revoked/alice");
    assert_eq!(name, "/standby/revoked/41fde36a70d60bb34543bbde7746da27");
    let sealed = hex::decode(concat!(
        "01000102030405060708090a0b0c0d0e0f10111213141516171922a28a8be4152f6cf9e040360589165f6a",
        "70684c5d46339058e5319ff39d1af317ddedaf71a178bc3a09597ac73ba280675a7a473877c443a36df4d4",
        "832f31549b8daabc73033932e24c5c2547da4b556c869c65bedb9572812f54db6381928acbdbca12954ce1",
        "8732e6b77b9a1f891c4ed92267efbcb2cb1727b8f3bcac4d3c207f2cfaa167d3f8e7106b6543af6e",
    ));
    assert_eq!(seal.open(name.as_bytes(), sealed.unwrap()).unwrap().1, b"{}");
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn a_write_whose_answer_is_lost_is_in_doubt_and_never_reported_as_not_made() {
    let server = Server::start(1, &[]);
    let (relay, lose_answers) = relay(server.addresses()[0]);
    let mut config = config(&server);
    config.endpoints.insert(0, format!("https://{relay}"));
    let state = Etcd::new(&config, &Secret::random()).unwrap();
    state.gateway.prefer_first_member();
    assert_eq!(value(&state, "a"), None);
    lose_answers.store(true, Relaxed);
    let create = change(&[("a", None)], &[("a", Some(b"1"))]);
    assert!(matches!(state.commit(&create), Err(Failure::Unavailable(_))));
    assert_eq!(value(&state, "a").unwrap(), b"1");
    assert!(!state.commit(&create).unwrap());
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn old_history_is_compacted_unless_that_is_turned_off() {
    let (server, mut state) = start(&[]);
    (0..25).for_each(|n| put(&state, "a", &[n]));
    let has = |revision| server.ctl(&["get", "any", &format!("--rev={revision}")], b"").is_ok();
    state.history_step = None;
    state.tidy().unwrap();
    assert!(has(9));
    state.history_step = Some(10);
    state.tidy().unwrap();
    assert!(!has(9) && has(10));
    // As at a second replica.
    state.compacted.store(0, Relaxed);
    state.tidy().unwrap();
    assert_eq!(value(&state, "a").unwrap(), [24]);
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn a_spent_quota_is_named_and_once_it_is_cleared_nothing_is_lost() {
    let (server, mut state) = start(&["--quota-backend-bytes=2000000"]);
    state.history_step = Some(1);
    put(&state, "a", b"kept");
    let large = change(&[], &[("b", Some(&[0; 200_000]))]);
    let failure = standby_testkit::wait_for("the quota", || state.commit(&large).err());
    assert!(failure.to_string().contains("database space exceeded"), "{failure}");
    state.tidy().unwrap();
    standby_testkit::wait_until("the space to come back", || {
        server.ctl(&["defrag"], b"").unwrap();
        server.ctl(&["alarm", "disarm"], b"").unwrap();
        state.commit(&change(&[], &[("b", None)])).is_ok()
    });
    assert_eq!(value(&state, "a").unwrap(), b"kept");
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn neither_side_accepts_a_certificate_from_another_root() {
    let ((server, _), (stranger, _)) = (start(&[]), start(&[]));
    let (own, other) = (config(&server), config(&stranger));
    let open = |config| Etcd::new(&config, &Secret::random());
    for config in [
        EtcdConfig { ca: other.ca, ..own.clone() },
        EtcdConfig { cert: other.cert.clone(), key: other.key, ..own.clone() },
    ] {
        assert!(matches!(open(config).unwrap().get(&["a"]), Err(Failure::Unavailable(_))));
    }
    let refusal = |config| open(config).err().unwrap().to_string();
    assert!(refusal(EtcdConfig { cert: other.cert, ..own.clone() }).contains("client.key"));
    for url in ["http://127.0.0.1:1", "127.0.0.1:1", "https://127.0.0.1", "https://a:b@[::1]:1", ""]
    {
        let config = EtcdConfig { endpoints: vec![url.into()], ..own.clone() };
        assert!(refusal(config).contains("https://HOST:PORT"), "{url}");
    }
}

/// Passes one connection on to `member`. Once the flag is set, it hangs up in place of an answer.
fn relay(member: SocketAddr) -> (SocketAddr, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, lose) = (listener.local_addr().unwrap(), Arc::<AtomicBool>::default());
    let losing = lose.clone();
    thread::spawn(move || {
        let (client, server) = (listener.accept().unwrap().0, TcpStream::connect(member).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            let mut buffer = [0; 4096];
            while let Ok(len @ 1..) = (&server).read(&mut buffer)
                && !losing.load(Relaxed)
            {
                (&client).write_all(&buffer[..len]).unwrap();
            }
            client.shutdown(Shutdown::Both).unwrap();
        });
    });
    (address, lose)
}
