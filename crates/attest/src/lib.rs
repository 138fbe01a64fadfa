//! Evidence that a TLS key lives in a given enclave: making it and, with the `verify` feature,
//! checking it against the owner's rules.
//!
//! A simulated platform emits quotes in the real format under a root of its own, so one verifier
//! serves both.
//!
//! ```text
//! in the enclave:  key ──Quoter──▶ evidence
//! anywhere else:   evidence ──quote_for_key──▶ quote ──Manufacturer, Collateral──▶ Genuine ──Rules──▶ accepted
//! ```
//!
//! Each step answers one question. Is this quote about this key? Did a real processor sign it? Does
//! the owner accept that code, on that platform? `Rules::check` takes only a `Genuine`, so the last
//! cannot be asked before the second. A `Refusal` says which failed, and what would mend it.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod evidence;
mod gramine;
mod quoter;
mod simulated_quote;

#[cfg(feature = "verify")]
mod refusal;
#[cfg(feature = "verify")]
mod rules;
#[cfg(feature = "verify")]
mod simulated_platform;
#[cfg(feature = "verify")]
mod tcb_status;
#[cfg(feature = "verify")]
mod verify;

pub use quoter::{QuoteError, Quoter};
pub use simulated_quote::Enclave;
#[cfg(feature = "verify")]
pub use {
    refusal::Refusal,
    rules::{AcceptedEnclave, Rules},
    simulated_platform::SimulatedPlatform,
    tcb_status::TcbStatus,
    verify::{Collateral, Genuine, Manufacturer, PlatformId, quote_for_key},
};
