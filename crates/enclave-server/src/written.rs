//! The reply to a write.

use serde::Serialize;
use standby_enclave_runtime::Receipt;

#[derive(Serialize)]
pub(crate) struct Written {
    pub(crate) written: usize,
    pub(crate) receipt: Receipt,
}
