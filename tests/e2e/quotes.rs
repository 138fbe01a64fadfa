//! `standby quote verify`, on real quotes under Intel's root.

use std::fs;

use serde_json::json;
use standby_testkit::{Outcome, Standby, test_data};

use crate::standby;

const FIRST: u64 = 1_750_330_571;
const LAST: u64 = 1_752_919_278;
const MRENCLAVE: &str = "33d8736db756ed4997e04ba358d27833188f1932ff7b1d156904d3f560452fbb";
const MRSIGNER: &str = "815f42f11cf64430c30bab7816ba596a1da0130c3b028b673133a66cf9a3e0e6";

fn verify(standby: &Standby, quote: &str, kind: &str, at: u64, options: &[&str]) -> Outcome {
    let (collateral, at) =
        (test_data(&format!("quotes/{kind}_quote_collateral.json")), at.to_string());
    standby.run(
        &[&["quote", "verify", quote, "--collateral", &collateral, "--at", &at], options].concat(),
    )
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn a_real_quote_is_genuine_inside_its_window_and_refused_outside_it() {
    let (standby, quote) = (standby(), test_data("quotes/sgx_quote"));
    for at in [FIRST, LAST - 1] {
        let said = verify(&standby, &quote, "sgx", at, &["--json"]).json();
        assert_eq!((&said["mrenclave"], &said["mrsigner"]), (&json!(MRENCLAVE), &json!(MRSIGNER)));
        assert_eq!(said["tcb_status"], "ConfigurationAndSWHardeningNeeded");
        assert_eq!(said["advisories"], json!(["INTEL-SA-00289", "INTEL-SA-00615"]));
    }
    for at in [0, FIRST - 1, LAST + 1, 1_900_000_000] {
        verify(&standby, &quote, "sgx", at, &[]).fails_with("not valid at this time");
    }
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn an_altered_quote_and_a_tdx_one_are_refused() {
    let standby = standby();
    let mut quote = fs::read(test_data("quotes/sgx_quote")).unwrap();
    // The first byte of MRENCLAVE.
    quote[112] ^= 1;
    fs::write(standby.path("altered"), quote).unwrap();
    verify(&standby, "altered", "sgx", FIRST, &[]).fails_with("not genuine");
    verify(&standby, &test_data("quotes/tdx_quote"), "tdx", 1_750_400_000, &[]).fails_with("TDX");
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn making_the_change_that_each_refusal_names_leads_to_a_policy_that_accepts_the_quote() {
    let (standby, quote) = (standby(), test_data("quotes/sgx_quote"));
    standby.line("init keys --domain=standby.test").ok();
    let path = standby.path("keys/policy.toml");
    let judge = || verify(&standby, &quote, "sgx", FIRST, &["--policy=keys/policy.toml"]);
    let (code, status) =
        (format!("mrenclave = \"{MRENCLAVE}\""), "\"ConfigurationAndSWHardeningNeeded\"");
    let advisories = r#""INTEL-SA-00289", "INTEL-SA-00615""#;
    for (key, named, value) in [
        ("enclaves", code.as_str(), format!("{{ {code} }}")),
        ("statuses", status, status.to_owned()),
        ("advisories", advisories, advisories.to_owned()),
    ] {
        judge().fails_with(named);
        let policy = fs::read_to_string(&path).unwrap();
        fs::write(&path, policy.replace(&format!("{key} = []"), &format!("{key} = [{value}]")))
            .unwrap();
    }
    assert!(judge().ok().contains("which the policy accepts"));
}
