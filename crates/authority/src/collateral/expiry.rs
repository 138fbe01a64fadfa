//! When collateral was issued, and when it stops verifying anything.

use std::time::{Duration, UNIX_EPOCH};

use dcap_qvl::QuoteCollateralV3;
use serde_json::Value;
use standby_attest::Collateral;
use x509_parser::{parse_x509_crl, revocation_list::CertificateRevocationList, time::ASN1Time};

/// The first time at which one of its two signed documents or two revocation lists is due to be
/// replaced, since the Unix epoch.
pub fn expiry(collateral: &Collateral) -> Option<Duration> {
    earliest(collateral, "nextUpdate", |lists| lists.map(|list| list?.next_update()).into())
}

/// When the oldest of its documents and its platforms' revocation list was issued. The root's list
/// is left out, since Intel issues that about once a year.
pub(crate) fn issued(collateral: &Collateral) -> Option<Duration> {
    earliest(collateral, "issueDate", |[platforms, _]| vec![platforms.map(|it| it.last_update())])
}

fn earliest(
    collateral: &Collateral,
    field: &str,
    of_lists: fn([Option<CertificateRevocationList>; 2]) -> Vec<Option<ASN1Time>>,
) -> Option<Duration> {
    let parts: QuoteCollateralV3 = serde_json::from_str(&collateral.to_json()).ok()?;
    let documents = [&parts.tcb_info, &parts.qe_identity].map(|text| {
        let document: Value = serde_json::from_str(text).ok()?;
        let time = humantime::parse_rfc3339(document[field].as_str()?).ok()?;
        time.duration_since(UNIX_EPOCH).ok()
    });
    let lists = [&parts.pck_crl, &parts.root_ca_crl].map(|der| Some(parse_x509_crl(der).ok()?.1));
    let since_epoch = |time: ASN1Time| time.timestamp().try_into().ok().map(Duration::from_secs);
    let lists = of_lists(lists).into_iter().map(|time| since_epoch(time?));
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
