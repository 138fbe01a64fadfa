//! The vault through its public API, as one test binary.

mod account;
mod crashes;
mod format;
mod growth;
mod hostile_store;
mod keys;
mod quota;
mod random_sql;
mod receipts;
mod scratch;
mod slow_store;
mod transactions;
mod uploads;
mod world;
