use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, ring};

use crate::hybrid::X25519MlKem768;

/// Named explicitly, since rustls cannot choose when a dependency enables a second provider.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, which is added here")]
pub fn provider() -> Arc<CryptoProvider> {
    static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
        let mut provider = ring::default_provider();
        provider.kx_groups.insert(0, &X25519MlKem768);
        Arc::new(provider)
    });
    PROVIDER.clone()
}
