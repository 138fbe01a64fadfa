//! The vault through its public API, as one test binary.

mod transactions;
mod world;
