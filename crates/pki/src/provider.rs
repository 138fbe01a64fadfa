use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, ring};

/// Named explicitly, since rustls cannot choose when a dependency enables a second provider.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but keeps the enclave small")]
pub fn provider() -> Arc<CryptoProvider> {
    static PROVIDER: LazyLock<Arc<CryptoProvider>> =
        LazyLock::new(|| Arc::new(ring::default_provider()));
    PROVIDER.clone()
}
