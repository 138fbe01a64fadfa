//! The watcher and the scaler, against an API server on loopback that says what the test tells it.

mod api;
mod scaler;
mod watcher;
