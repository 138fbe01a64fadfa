use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use standby_attest::{Enclave, Quoter, SimulatedPlatform, TcbStatus, quote_for_key};
use standby_proto::Digest;

use super::*;

const NOW: Duration = Duration::from_secs(1_800_000_000);

/// What the stand-in serves, if it is up, and the paths asked of it.
type Served = Arc<Mutex<(Option<Value>, Vec<String>)>>;

fn stand_in(collateral: &Collateral) -> (Cache, Served) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/sgx/certification/v4/", listener.local_addr().unwrap());
    let served = Arc::new(Mutex::new((serde_json::to_value(collateral).ok(), Vec::new())));
    let shared: Served = served.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let mut served = lock(&shared);
            served.1.push(path.to_owned());
            let reply = served.0.as_ref().map(|collateral| reply(collateral, path));
            stream.write_all(&reply.unwrap_or(b"HTTP/1.0 503 Away\r\n\r\n".into())).unwrap();
        }
    });
    (Cache::new(CollateralSource::Pccs { url, roots: None }).unwrap(), served)
}

fn reply(collateral: &Value, path: &str) -> Vec<u8> {
    let field = |name: &str| collateral[name].as_str().unwrap();
    let signed = |key, name: &str| {
        let signature = field(&format!("{name}_signature"));
        format!(r#"{{"{key}":{},"signature":"{signature}"}}"#, field(name)).into_bytes()
    };
    let (header, document, body) = match path.strip_prefix("/sgx/certification/v4/").unwrap() {
        "tcb?fmspc=53494D554C41" => ("TCB-Info", "tcb_info", signed("tcbInfo", "tcb_info")),
        "qe/identity" => {
            ("SGX-Enclave-Identity", "qe_identity", signed("enclaveIdentity", "qe_identity"))
        }
        "pckcrl?ca=processor&encoding=der" => {
            ("SGX-PCK-CRL", "pck_crl", hex::decode(field("pck_crl")).unwrap())
        }
        "rootcacrl" => return format!("HTTP/1.0 200 OK\r\n\r\n{}", field("root_ca_crl")).into(),
        _ => return b"HTTP/1.0 404 Not Found\r\n\r\n".into(),
    };
    let chain = field(&format!("{document}_issuer_chain"));
    let chain = utf8_percent_encode(chain, NON_ALPHANUMERIC);
    [format!("HTTP/1.0 200 OK\r\n{header}-Issuer-Chain: {chain}\r\n\r\n").into_bytes(), body]
        .concat()
}

fn platform() -> (SimulatedPlatform, Vec<u8>, PlatformId) {
    let platform = SimulatedPlatform::generate(TcbStatus::UpToDate, &[]);
    let quoter = Quoter::simulated(&platform.quoter, Enclave::measured(Digest([1; 32]))).unwrap();
    let quote = quote_for_key(&quoter.evidence(b"key").unwrap(), b"key").unwrap();
    let id = PlatformId::of(&quote).unwrap();
    (platform, quote, id)
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn real_collateral_stops_verifying_at_the_expiry_that_is_shown() {
    let read = |name| fs::read(standby_testkit::test_data(name)).unwrap();
    let json = String::from_utf8(read("quotes/sgx_quote_collateral.json")).unwrap();
    let (quote, collateral) = (read("quotes/sgx_quote"), Collateral::from_json(&json).unwrap());
    let verifies = |at| standby_attest::Manufacturer::Intel.verify(&quote, &collateral, at).is_ok();
    let at = super::expiry(&collateral).unwrap().as_secs();
    assert!(verifies(at - 1) && !verifies(at + 1));
}

#[test]
fn a_platform_shows_its_earliest_expiry_for_as_long_as_it_is_in_use() {
    let (platform, _, id) = platform();
    let json = platform.collateral.to_json();
    let (before, after) = json.rsplit_once("2120-01-01T").unwrap();
    let sooner = Collateral::from_json(&format!("{before}2030-01-01T{after}")).unwrap();
    let (cache, _) = stand_in(&sooner);
    cache.get(&id, NOW).unwrap();
    let expiry = ("53494D554C41/processor".to_owned(), Duration::from_secs(1_893_456_000));
    assert_eq!(cache.expiries(NOW), [expiry]);
    assert_eq!(cache.expiries(NOW + IN_USE_FOR), []);
    let lists_only = Collateral::from_json(&json.replace("2120-01-01T", "2200-01-01T")).unwrap();
    assert_eq!(super::expiry(&lists_only), Some(Duration::from_secs(4_733_510_400)));
}

#[test]
fn collateral_from_a_pccs_verifies_a_quote_and_is_fetched_once() {
    let (platform, quote, id) = platform();
    let (cache, served) = stand_in(&platform.collateral);
    for later in [0, 60, 3599].map(Duration::from_secs) {
        let collateral = cache.get(&id, NOW + later).unwrap();
        platform.manufacturer().verify(&quote, &collateral, NOW.as_secs()).unwrap();
    }
    assert_eq!(lock(&served).1.len(), 4);
}

#[test]
fn the_last_collateral_serves_through_an_outage_and_is_refreshed_after_it() {
    let ((old, _, id), (new, ..)) = (platform(), platform());
    let (cache, served) = stand_in(&old.collateral);
    let at = |time| cache.get(&id, time).unwrap().to_json();
    assert_eq!(at(NOW), old.collateral.to_json());
    lock(&served).0 = None;
    assert_eq!(at(NOW + REFRESH_AFTER), old.collateral.to_json());
    lock(&served).0 = serde_json::to_value(&new.collateral).ok();
    assert_eq!(at(NOW + REFRESH_AFTER + RETRY_AFTER), new.collateral.to_json());
}

#[test]
fn an_unknown_platform_is_named_and_not_asked_for_again_at_once() {
    let (cache, served) = stand_in(&platform().0.collateral);
    let unknown = PlatformId { fmspc: "00906ED50000".into(), ca: "platform" };
    for _ in 0..3 {
        assert!(cache.get(&unknown, NOW).unwrap_err().contains("platform 00906ED50000"));
    }
    assert_eq!(lock(&served).1.len(), 1);
}

#[test]
fn a_file_is_found_by_its_contents_and_noticed_without_a_restart() {
    let (platform, _, id) = platform();
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("damaged.json"), "{").unwrap();
    let cache = Cache::new(CollateralSource::Files(dir.path().into())).unwrap();
    assert!(cache.get(&id, NOW).unwrap_err().contains("covers it"));
    fs::write(dir.path().join("any name.json"), platform.collateral.to_json()).unwrap();
    assert!(cache.get(&id, NOW + RETRY_AFTER).is_ok());
    assert!(cache.get(&PlatformId { ca: "platform", ..id }, NOW).is_err());
}
