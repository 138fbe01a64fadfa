//! When collateral stops verifying anything.

use std::time::{Duration, UNIX_EPOCH};

use dcap_qvl::QuoteCollateralV3;
use serde_json::Value;
use standby_attest::Collateral;

/// The first time at which one of its two signed documents or two revocation lists is due to be
/// replaced, since the Unix epoch.
pub fn expiry(collateral: &Collateral) -> Option<Duration> {
    let parts: QuoteCollateralV3 = serde_json::from_str(&collateral.to_json()).ok()?;
    let documents = [&parts.tcb_info, &parts.qe_identity].map(|text| {
        let document: Value = serde_json::from_str(text).ok()?;
        let due = humantime::parse_rfc3339(document["nextUpdate"].as_str()?).ok()?;
        due.duration_since(UNIX_EPOCH).ok()
    });
    let lists = [&parts.pck_crl, &parts.root_ca_crl].map(|der| {
        let due = x509_parser::parse_x509_crl(der).ok()?.1.next_update()?;
        due.timestamp().try_into().ok().map(Duration::from_secs)
    });
    documents.into_iter().chain(lists).flatten().min()
}

/// What to tell someone whose collateral expired `at` that time.
pub fn explain_expired(at: Duration) -> String {
    format!(
        "the collateral expired at {}, so it verifies no quote now. A cache can lag, as Azure's \
         does: refresh it, or give --pccs https://api.trustedservices.intel.com to the authority or \
         to `standby collateral fetch`",
        humantime::format_rfc3339_seconds(UNIX_EPOCH + at)
    )
}
