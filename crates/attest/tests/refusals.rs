//! One test for each reason to refuse evidence, on the simulated platform.

use serde_json::{Value, json};
use standby_attest::{
    Enclave, Genuine, Manufacturer, Quoter, Refusal, Rules, SimulatedPlatform, TcbStatus,
    quote_for_key,
};
use standby_proto::Digest;

const NOW: u64 = 1_800_000_000;
const KEY: &[u8] = b"the instance's public key";
const CODE: Digest = Digest([1; 32]);
const SIGNER: Digest = Digest([2; 32]);
const OTHER: Digest = Digest([3; 32]);
const ENCLAVE: Enclave = {
    let mut enclave = Enclave::measured(CODE);
    (enclave.mrsigner, enclave.product, enclave.svn) = (SIGNER, 4, 5);
    enclave
};

fn healthy() -> SimulatedPlatform {
    SimulatedPlatform::generate(TcbStatus::UpToDate, &[])
}

fn evidence(platform: &SimulatedPlatform, enclave: Enclave) -> Vec<u8> {
    Quoter::simulated(&platform.quoter, enclave).unwrap().evidence(KEY).unwrap()
}

fn quote(platform: &SimulatedPlatform) -> Vec<u8> {
    quote_for_key(&evidence(platform, ENCLAVE), KEY).unwrap()
}

fn judge(platform: &SimulatedPlatform, enclave: Enclave, rules: Value) -> Result<Genuine, Refusal> {
    let quote = quote_for_key(&evidence(platform, enclave), KEY)?;
    let genuine = platform.manufacturer().verify(&quote, &platform.collateral, NOW)?;
    serde_json::from_value::<Rules>(rules).unwrap().check(&genuine).map(|()| genuine)
}

fn refusal_of_entry(entry: Value) -> String {
    judge(&healthy(), ENCLAVE, json!({ "enclaves": [entry] })).unwrap_err().to_string()
}

#[test]
fn an_enclave_that_any_entry_names_is_accepted() {
    let entry = json!({ "mrenclave": CODE, "mrsigner": SIGNER, "product": 4, "min_svn": 5 });
    let genuine =
        judge(&healthy(), ENCLAVE, json!({ "enclaves": [{ "mrenclave": OTHER }, entry] }));
    assert_eq!(genuine.unwrap().enclave, ENCLAVE);
}

#[test]
fn another_measurement_is_refused_with_the_line_to_add() {
    let refusal = refusal_of_entry(json!({ "mrenclave": OTHER }));
    assert!(refusal.ends_with(&format!("add `mrenclave = \"{CODE}\"`")), "{refusal}");
}

#[test]
fn another_signer_is_refused() {
    let refusal = refusal_of_entry(json!({ "mrenclave": CODE, "mrsigner": OTHER }));
    assert!(refusal.ends_with(&format!("set `mrsigner = \"{SIGNER}\"`")), "{refusal}");
}

#[test]
fn another_product_of_the_same_signer_is_refused() {
    let refusal = refusal_of_entry(json!({ "mrsigner": SIGNER, "product": 3 }));
    assert!(refusal.ends_with("set `product = 4`"), "{refusal}");
}

#[test]
fn a_lower_security_version_is_refused() {
    let refusal = refusal_of_entry(json!({ "mrsigner": SIGNER, "min_svn": 6 }));
    assert!(refusal.ends_with("lower `min_svn` to 5"), "{refusal}");
}

#[test]
fn fields_of_different_entries_do_not_add_up() {
    let entries = json!([{ "mrenclave": CODE, "mrsigner": OTHER }, { "mrenclave": OTHER, "mrsigner": SIGNER }]);
    assert!(judge(&healthy(), ENCLAVE, json!({ "enclaves": entries })).is_err());
}

#[test]
fn an_entry_that_would_match_any_enclave_cannot_be_read() {
    let error = serde_json::from_value::<Rules>(json!({ "enclaves": [{ "min_svn": 1 }] }));
    assert!(error.unwrap_err().to_string().contains("needs `mrenclave`"));
}

#[test]
fn a_debug_enclave_is_refused_unless_allowed() {
    let mut debug = ENCLAVE;
    debug.debug = true;
    let rules = |allow| json!({ "enclaves": [{ "mrenclave": CODE }], "debug": allow });
    assert_eq!(judge(&healthy(), debug.clone(), rules(false)), Err(Refusal::Debug));
    assert!(judge(&healthy(), debug, rules(true)).is_ok());
}

#[test]
fn an_outdated_platform_is_refused_unless_listed() {
    let platform = SimulatedPlatform::generate(TcbStatus::OutOfDate, &[]);
    let rules = |status| json!({ "enclaves": [{ "mrenclave": CODE }], "statuses": [status] });
    let refusal = judge(&platform, ENCLAVE, rules("SWHardeningNeeded")).unwrap_err().to_string();
    assert!(refusal.ends_with("add \"OutOfDate\" to `statuses`"), "{refusal}");
    assert!(judge(&platform, ENCLAVE, rules("OutOfDate")).is_ok());
}

#[test]
fn a_revoked_platform_is_refused_even_if_listed() {
    let platform = SimulatedPlatform::generate(TcbStatus::Revoked, &[]);
    let rules = json!({ "enclaves": [{ "mrenclave": CODE }], "statuses": ["Revoked"] });
    assert!(matches!(judge(&platform, ENCLAVE, rules), Err(Refusal::NotGenuine(_))));
}

#[test]
fn an_advisory_is_refused_unless_listed() {
    let platform = SimulatedPlatform::generate(TcbStatus::UpToDate, &["SA-1", "SA-2"]);
    let rules = |listed| json!({ "enclaves": [{ "mrenclave": CODE }], "advisories": listed });
    let refusal = judge(&platform, ENCLAVE, rules(vec!["SA-1"]));
    assert_eq!(refusal, Err(Refusal::Advisories(vec!["SA-2".into()])));
    assert!(judge(&platform, ENCLAVE, rules(vec!["SA-1", "SA-2"])).is_ok());
}

#[test]
fn evidence_for_one_key_is_refused_for_another() {
    let evidence = evidence(&healthy(), ENCLAVE);
    assert_eq!(quote_for_key(&evidence, b"a thief's key"), Err(Refusal::WrongKey));

    // The claims end with the key's hash, and are not signed themselves.
    let mut rewritten = evidence[..evidence.len() - 32].to_vec();
    rewritten.extend(Digest::of(b"a thief's key").0);
    assert_eq!(quote_for_key(&rewritten, b"a thief's key"), Err(Refusal::WrongKey));
}

#[test]
fn a_simulated_root_is_refused_for_hardware_and_for_another_simulation() {
    let platform = healthy();
    let (quote, collateral) = (quote(&platform), &platform.collateral);
    assert_eq!(Manufacturer::Intel.verify(&quote, collateral, NOW), Err(Refusal::Simulated));
    let refusal = healthy().manufacturer().verify(&quote, collateral, NOW);
    assert!(matches!(refusal, Err(Refusal::NotGenuine(_))), "{refusal:?}");
}

#[test]
fn a_quote_that_is_altered_or_cut_short_is_refused() {
    let platform = healthy();
    let verify = |quote: &[u8]| platform.manufacturer().verify(quote, &platform.collateral, NOW);
    let quote = quote(&platform);
    assert!(verify(&quote).is_ok());
    // The header, the report, both signatures, the quoting key and its report.
    for at in (0..1012).step_by(37) {
        let mut altered = quote.clone();
        altered[at] ^= 1;
        assert!(verify(&altered).is_err(), "byte {at}");
        assert!(verify(&quote[..at]).is_err(), "{at} bytes");
    }
}

#[test]
fn a_quote_from_an_aesm_with_no_quote_provider_names_that_remedy() {
    let (platform, mut quote) = (healthy(), quote(&healthy()));
    // The type and the length of the certification data come just before it.
    let data = quote.windows(10).position(|bytes| bytes == b"-----BEGIN").unwrap();
    quote[data - 6] = 3;
    let refusal = platform.manufacturer().verify(&quote, &platform.collateral, NOW).unwrap_err();
    assert_eq!(refusal, Refusal::Uncertified(3));
    assert!(refusal.to_string().contains("libsgx-dcap-default-qpl"));
}

#[test]
fn a_family_alone_names_the_ca_of_its_kind_of_processor() {
    let ca = |fmspc| standby_attest::PlatformId::of_family(fmspc).map(|id| id.ca);
    assert_eq!(["00906ed50000", "00A067110000"].map(ca), [Some("processor"); 2]);
    assert_eq!(["00606A000000", "90C06F000000"].map(ca), [Some("platform"); 2]);
    assert_eq!(["00906E", "00906ED5000G"].map(ca), [None; 2]);
}
