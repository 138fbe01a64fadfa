use standby_attest::{Enclave, Quoter, SimulatedPlatform, TcbStatus, quote_for_key};
use standby_proto::Digest;
use standby_testkit::Pccs as StandIn;

use super::*;

const NOW: Duration = Duration::from_secs(1_800_000_000);

fn stand_in(collateral: &Collateral) -> (Cache, StandIn) {
    let pccs = StandIn::start(&collateral.to_json());
    let (url, roots) =
        (format!("{}/sgx/certification/v4/", pccs.url), Some(StandIn::file("stock.crt")));
    (Cache::new(CollateralSource::Pccs { url, roots }).unwrap(), pccs)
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
    let (cache, pccs) = stand_in(&platform.collateral);
    for later in [0, 60, 3599].map(Duration::from_secs) {
        let collateral = cache.get(&id, NOW + later).unwrap();
        platform.manufacturer().verify(&quote, &collateral, NOW.as_secs()).unwrap();
    }
    assert_eq!(pccs.served().asked.len(), 4);
}

#[test]
fn the_last_collateral_serves_through_an_outage_and_is_refreshed_after_it() {
    let ((old, _, id), (new, ..)) = (platform(), platform());
    let (cache, pccs) = stand_in(&old.collateral);
    let at = |time| cache.get(&id, time).unwrap().to_json();
    assert_eq!(at(NOW), old.collateral.to_json());
    pccs.served().collateral = None;
    assert_eq!(at(NOW + REFRESH_AFTER), old.collateral.to_json());
    pccs.served().collateral = serde_json::to_value(&new.collateral).ok();
    assert_eq!(at(NOW + REFRESH_AFTER + RETRY_AFTER), new.collateral.to_json());
}

#[test]
fn an_unknown_platform_is_named_and_not_asked_for_again_at_once() {
    let (cache, pccs) = stand_in(&platform().0.collateral);
    let unknown = PlatformId { fmspc: "00906ED50000".into(), ca: "platform" };
    for _ in 0..3 {
        assert!(cache.get(&unknown, NOW).unwrap_err().contains("platform 00906ED50000"));
    }
    assert_eq!(pccs.served().asked.len(), 1);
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

#[test]
fn expired_collateral_names_its_remedy_and_never_replaces_what_still_verifies() {
    let (platform, _, id) = platform();
    let current = platform.collateral.to_json();
    let expired = current.replace("2120-01-01T", "2021-02-18T");
    let (cache, pccs) = stand_in(&Collateral::from_json(&expired).unwrap());
    let refusal = cache.get(&id, NOW).unwrap_err();
    assert!(refusal.contains("expired at 2021-02-18") && refusal.contains("--pccs"), "{refusal}");
    assert_eq!(cache.expiries(NOW)[0].1.as_secs(), 1_613_606_400);

    for (served, at) in [(&current, NOW + RETRY_AFTER), (&expired, NOW + 2 * REFRESH_AFTER)] {
        pccs.served().collateral = serde_json::from_str(served).ok();
        assert_eq!(cache.get(&id, at).unwrap().to_json(), current);
    }
}

#[test]
fn a_failure_while_the_clock_was_ahead_does_not_put_off_the_next_fetch() {
    let (platform, _, id) = platform();
    let (cache, pccs) = stand_in(&platform.collateral);
    let collateral = pccs.served().collateral.take();
    assert!(cache.get(&id, NOW + 48 * REFRESH_AFTER).is_err());
    pccs.served().collateral = collateral;
    assert!(cache.get(&id, NOW).is_ok());
}
