//! A certificate's dates, for code that has no parser of X.509.

use std::time::Duration;

use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, Error, KeyUsage};

/// Whether `now`, a time since the Unix epoch, is within the certificate's dates.
pub fn is_valid_at(cert: &[u8], now: Duration) -> bool {
    let (cert, now) = (CertificateDer::from(cert), UnixTime::since_unix_epoch(now));
    // With no roots this always fails, but it looks at the dates first.
    EndEntityCert::try_from(&cert).is_ok_and(|cert| {
        let path = cert.verify_for_usage(&[], &[], &[], now, KeyUsage::server_auth(), None, None);
        !matches!(path, Err(Error::CertExpired { .. } | Error::CertNotValidYet { .. }))
    })
}
