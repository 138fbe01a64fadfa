//! The reader against captured hellos, and against rustls on mutations of them.

use fastrand::Rng;
use rustls::server::Acceptor;

use super::*;

macro_rules! captures {
    ($($name:literal),*) => { [$(include_bytes!(concat!("../../tests/hellos/", $name, ".bin"))),*] };
}

const NAMED: [&[u8]; 8] = captures!(
    "chromium",
    "curl",
    "node",
    "python",
    "openssl-tls12",
    "openssl-tls13",
    "openssl36-mlkem",
    "openssl36-multirecord"
);

type Verdict = Result<Option<UserName>, Rejection>;

fn domain() -> Domain {
    "standby.localhost".parse().unwrap()
}

fn read(bytes: &[u8]) -> Verdict {
    HelloReader::default().read(bytes, &domain())
}

fn read_in_segments(bytes: &[u8], mut next_len: impl FnMut() -> usize) -> Verdict {
    let (mut reader, domain, mut end) = (HelloReader::default(), domain(), 0);
    while end < bytes.len() {
        end = bytes.len().min(end + next_len());
        if let Some(user) = reader.read(&bytes[..end], &domain)? {
            return Ok(Some(user));
        }
    }
    Ok(None)
}

fn message_of(capture: &[u8]) -> Vec<u8> {
    let mut reader = HelloReader::default();
    reader.read(capture, &domain()).unwrap();
    reader.joined
}

fn in_records(mut message: &[u8], mut next_len: impl FnMut() -> usize) -> Vec<u8> {
    let mut records = Vec::new();
    while !message.is_empty() {
        let (payload, rest) = message.split_at(next_len().min(message.len()));
        records.extend([&[22, 3, 1], &(payload.len() as u16).to_be_bytes()[..], payload].concat());
        message = rest;
    }
    records
}

#[test]
fn every_prefix_of_a_capture_is_incomplete_and_the_whole_names_its_user() {
    for capture in NAMED {
        for len in 0..capture.len() {
            assert_eq!(read(&capture[..len]), Ok(None), "{len} bytes");
        }
        assert_eq!(read(capture).unwrap().unwrap().as_str(), "alice");
    }
}

#[test]
fn a_capture_at_one_byte_a_record_and_a_segment_names_its_user() {
    for capture in NAMED {
        let records = in_records(&message_of(capture), || 1);
        assert_eq!(read_in_segments(&records, || 1).unwrap().unwrap().as_str(), "alice");
    }
}

#[test]
fn records_that_could_go_on_for_ever_are_refused_at_their_header() {
    assert_eq!(read(&[22, 3, 1, 0, 1, 1, 22, 3, 1, 0, 0]), Err(Rejection::Malformed));
    assert_eq!(read(&[22, 3, 1, 0x40, 1]), Err(Rejection::Malformed));
    assert_eq!(read(&[22, 3, 1, 0, 4, 1, 1, 0, 1]), Err(Rejection::TooLarge));
    assert_eq!(read(&[22, 3, 1, 0, 1, 1, 23]), Err(Rejection::Malformed));
}

#[test]
fn http_is_told_from_other_text_however_it_is_cut() {
    assert_eq!(read_in_segments(b"POST / HTTP/1.1\r\n", || 1), Err(Rejection::PlainHttp));
    assert_eq!(read_in_segments(b"PROXY TCP4", || 1), Err(Rejection::NotTls));
    assert_eq!(read(b"SSH-2.0"), Err(Rejection::NotTls));
}

/// The instance reads the same bytes with rustls, so whatever rustls accepts must name the same
/// user here. The reader may accept more, since the instance refuses the rest.
#[test]
fn on_mutated_hellos_the_reader_agrees_with_rustls() {
    let cases = std::env::var("STANDBY_FUZZ_CASES").map_or(10_000, |cases| cases.parse().unwrap());
    let (messages, mut compared, mut renamed) = (NAMED.map(message_of), 0, 0);
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let mut message = rng.choice(&messages).unwrap().clone();
        (0..rng.usize(..3)).for_each(|_| mutate(rng, &mut message));
        let longest = *rng.choice(&[8, 200, MAX_RECORD]).unwrap();
        let mut bytes = in_records(&message, || rng.usize(1..=longest));
        if rng.u8(..8) == 0 {
            mutate(rng, &mut bytes);
        }
        let ours = read(&bytes);
        assert_eq!(read_in_segments(&bytes, || rng.usize(1..100)), ours, "seed {seed}");
        if let Some(user) = user_for_rustls(&bytes) {
            assert_eq!(ours.ok().flatten(), user, "seed {seed}");
            compared += 1;
            renamed += u64::from(user.is_none_or(|user| user.as_str() != "alice"));
        }
    }
    assert!(compared > cases / 3 && renamed > cases / 100, "{compared} {renamed}");
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = match bytes.windows(5).position(|window| window == b"alice") {
        Some(name) if rng.bool() => (name + rng.usize(..34)).saturating_sub(9).min(bytes.len() - 1),
        _ => rng.usize(..bytes.len()),
    };
    match rng.u8(..8) {
        0 => bytes.insert(at, rng.u8(..)),
        1 if bytes.len() > 1 => _ = bytes.remove(at),
        2 => bytes[at] = *rng.choice(b"\0\x01.-_A\xff").unwrap(),
        3 => bytes[at] = rng.u8(..),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
}

/// `None` if rustls finds no hello.
fn user_for_rustls(mut bytes: &[u8]) -> Option<Option<UserName>> {
    let mut acceptor = Acceptor::default();
    while acceptor.read_tls(&mut bytes).ok()? > 0 {
        if let Some(accepted) = acceptor.accept().ok()? {
            return Some(accepted.client_hello().server_name().and_then(|it| domain().user_of(it)));
        }
    }
    None
}
