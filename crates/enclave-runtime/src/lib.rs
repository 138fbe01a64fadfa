//! Runs an [`App`] as a Standby instance: one process, for one user, with a database of their own.
//!
//! The application writes its tables and its routes. Attestation, TLS, login, expiry, keys, the
//! vault and the wrapper's protocol come from here. Users can also share some of their data with a
//! service, over the [`Bus`], or let a [guest](Route::for_guests) read it.
//!
//! ```no_run
//! use standby_enclave_runtime::{App, Error, Reply, Request, Route};
//!
//! struct Counter;
//!
//! impl App for Counter {
//!     const NAME: &str = "counter";
//!     const ROLES: &[&str] = &["customer"];
//!     const MIGRATIONS: &[&str] = &["CREATE TABLE visits (id INTEGER PRIMARY KEY)"];
//!
//!     fn routes(self) -> Vec<Route> {
//!         vec![Route::post("/v1/visits", Self::ROLES, visit)]
//!     }
//! }
//!
//! fn visit(request: &mut Request) -> Result<Reply, Error> {
//!     let (visits, _) = request.write(|db| {
//!         db.execute("INSERT INTO visits DEFAULT VALUES", [])?;
//!         Ok(db.last_insert_rowid())
//!     })?;
//!     Ok(Reply::json(&visits))
//! }
//!
//! fn main() {
//!     standby_enclave_runtime::run(Counter)
//! }
//! ```

// In the order of an instance's life.
mod start;

mod connection;
mod dispatch;
mod routes;
mod stream;

mod body;
mod builtin;
mod bus;
mod download;
mod events;
mod guests;
mod json;
mod login;
mod reply;
mod request;
mod sessions;
mod transaction;

mod access;
mod account;
mod allowance;
mod app;
mod blobs;
mod error;
mod heads;
mod instance;
mod keyless;
mod pieces;

pub use app::{App, Route};
pub use bus::{Bus, Message, Service, ServiceKind, Share, Terms, UTILITY};
pub use error::Error;
pub use events::Event;
#[doc(hidden)]
pub use json::clipped;
#[doc(hidden)]
pub use keyless::Keyless;
pub use reply::Reply;
pub use request::Request;
pub use standby_proto::{
    InvalidName, Role, UserName,
    api::{ApiError, ErrorCode},
    storage::{Malformed, Receipt},
};
/// Use this one, and not a dependency of your own. It changes incompatibly only with a new major
/// version of this crate, and an application built on an older one keeps working with newer servers.
pub use standby_vault::rusqlite;
#[doc(hidden)]
pub use standby_vault::{MAX_SCHEMA_BYTES, Transaction, schema_is_over};
#[doc(hidden)]
pub use start::describe;
pub use start::run;
