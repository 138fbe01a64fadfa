//! A real wrapper behind real routers. Its instances are small processes that do no TLS.
#![cfg(unix)]

mod api;
mod blobs;
mod instances;
mod pressure;
mod support;
