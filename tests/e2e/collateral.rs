//! `standby collateral fetch`, from a stand-in for each kind of service.

use std::fs;

use serde_json::Value;
use standby_attest::{SimulatedPlatform, TcbStatus};
use standby_testkit::{Outcome, Pccs, Standby, test_data};

use crate::standby;

const SIMULATED: &str = "--fmspc=53494d554c41";

fn simulated() -> String {
    SimulatedPlatform::generate(TcbStatus::UpToDate, &[]).collateral.to_json()
}

fn fetch(standby: &Standby, pccs: &Pccs, trusted: &str, platform: &str) -> Outcome {
    let trusted = Pccs::file(trusted).display().to_string();
    let options = ["--pccs", &pccs.url, "--pccs-ca", &trusted, platform, "--out=out.json"];
    standby.run(&[&["collateral", "fetch"], &options[..]].concat())
}

fn written(standby: &Standby) -> Value {
    serde_json::from_slice(&fs::read(standby.path("out.json")).unwrap()).unwrap()
}

#[test]
fn a_stock_pccs_is_trusted_by_exactly_its_own_certificate() {
    let (standby, collateral) = (standby(), simulated());
    let pccs = Pccs::start(&collateral);
    let without = format!("collateral fetch --pccs={} {SIMULATED} --out=out.json", pccs.url);
    standby.line(&without).fails_with("with --pccs-ca");
    fetch(&standby, &pccs, "other.crt", SIMULATED).fails_with("with --pccs-ca");
    let impostor = Pccs::start_as(&Pccs::file("other.crt"), &Pccs::file("stock.key"), &collateral);
    fetch(&standby, &impostor, "other.crt", SIMULATED).fails_with("BadSignature");
    assert!(pccs.served().asked.is_empty() && !standby.path("out.json").exists());

    let outcome = fetch(&standby, &pccs, "stock.crt", SIMULATED);
    assert_eq!(outcome.stderr, "");
    outcome.ok();
    assert_eq!(written(&standby), serde_json::from_str::<Value>(&collateral).unwrap());
    let trusted = format!("--pccs-ca={}", Pccs::file("stock.crt").display());
    standby.line(&format!("{} {trusted}", without.replace("out.json", "new/out.json"))).ok();
}

#[test]
fn a_certificate_under_a_private_root_is_still_accepted_for_its_own_name_alone() {
    let standby = standby();
    let mut root = rcgen::CertificateParams::default();
    root.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let root =
        rcgen::CertifiedIssuer::self_signed(root, rcgen::KeyPair::generate().unwrap()).unwrap();
    let [root_file, cert_file, key_file] = ["root", "cert", "key"].map(|name| standby.path(name));
    for (name, is_accepted) in [("127.0.0.1", true), ("elsewhere.test", false)] {
        let (key, leaf) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([name.into()]));
        let cert = leaf.unwrap().signed_by(&key, &root).unwrap();
        for (file, pem) in
            [(&root_file, root.pem()), (&cert_file, cert.pem()), (&key_file, key.serialize_pem())]
        {
            fs::write(file, pem).unwrap();
        }
        let pccs = Pccs::start_as(&cert_file, &key_file, &simulated());
        let outcome = fetch(&standby, &pccs, root_file.to_str().unwrap(), SIMULATED);
        assert_eq!(outcome.succeeded, is_accepted, "{outcome:?}");
    }
}

#[test]
fn intels_own_service_leaves_the_roots_list_to_the_address_in_the_root() {
    let (standby, collateral) = (standby(), simulated());
    let pccs = Pccs::start(&collateral);
    pccs.served().root_list_at = Some(pccs.root_list_url());
    fetch(&standby, &pccs, "stock.crt", SIMULATED).ok();
    let served: Value = serde_json::from_str(&collateral).unwrap();
    assert_eq!(written(&standby)["root_ca_crl"], served["root_ca_crl"]);

    pccs.served().root_list_at = Some("http://127.0.0.2:1/private".into());
    fetch(&standby, &pccs, "stock.crt", SIMULATED).fails_with("not HTTPS");
}

#[test]
fn a_failure_names_its_cause_and_leaves_the_old_file() {
    let (standby, pccs) = (standby(), Pccs::start(&simulated()));
    fs::write(standby.path("out.json"), "7").unwrap();
    fetch(&standby, &pccs, "stock.crt", "--fmspc=00606A000000").fails_with("knows this platform");
    fetch(&standby, &pccs, "stock.crt", "--quote=out.json").fails_with("quote cannot be read");
    assert!(fetch(&standby, &pccs, "stock.crt", "--fmspc=906E").stderr.contains("12 hex digits"));
    pccs.served().collateral = None;
    fetch(&standby, &pccs, "stock.crt", SIMULATED).fails_with("503");
    assert_eq!(written(&standby), 7);
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn real_collateral_that_has_expired_is_written_with_a_warning_and_verifies_its_quote() {
    let (standby, quote) = (standby(), test_data("quotes/sgx_quote"));
    let real = fs::read_to_string(test_data("quotes/sgx_quote_collateral.json")).unwrap();
    let pccs = Pccs::start(&real);
    for platform in [&format!("--quote={quote}"), "--fmspc=00A067110000"] {
        let outcome = fetch(&standby, &pccs, "stock.crt", platform);
        assert!(outcome.stderr.starts_with("warning: the collateral expired at 2025-07-19"));
        outcome.ok();
        standby.run(&["quote", "verify", &quote, "--collateral=out.json", "--at=1750400000"]).ok();
        fs::remove_file(standby.path("out.json")).unwrap();
    }
}
