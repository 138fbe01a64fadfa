//! The SQL application: a private SQLite database for each user, behind `POST /v1/sql`.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod batch;
mod dump;
mod functions;
mod heap;
mod limits;
mod math;
mod packed;
mod rules;
mod script;
mod tokens;
mod transaction;
mod value;

pub use dump::{Unloadable, load_order};
pub use script::{Piece, split};
use standby_enclave_runtime::{App, Route};

/// Pass it to [`standby_enclave_runtime::run`].
pub struct Sql;

impl Sql {
    /// The largest request.
    pub const MAX_BODY_BYTES: u64 = 8 << 20;
}

impl App for Sql {
    const NAME: &str = "sql";
    const ROLES: &[&str] = &["customer"];
    const MIGRATIONS: &[&str] = &[];
    const ENCLAVE_MIB: u32 = 128;

    fn routes(self) -> Vec<Route> {
        vec![Route::post("/v1/sql", Self::ROLES, transaction::run).max_body(Self::MAX_BODY_BYTES)]
    }
}
