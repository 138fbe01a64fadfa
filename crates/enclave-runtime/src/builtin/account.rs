//! A user's certificate, and their data as a whole.

use serde::Deserialize;
use standby_instance::unexpected;
use standby_proto::authority::{Call, Reply as AuthorityReply};

use crate::{download, error::Error, reply::Reply, request::Request};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renewal {
    request: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

pub(super) fn renew_certificate(request: &mut Request) -> Result<Reply, Error> {
    let renewal: Renewal = request.json()?;
    let call =
        Call::RenewCertificate { chain: request.peer.chain.clone(), request: renewal.request };
    match request.access.instance.lease.call(call)? {
        AuthorityReply::Certificate(renewed) => Ok(Reply::json(&renewed)),
        _ => Err(unexpected().into()),
    }
}

pub(super) fn download(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    download::begin(&request.access)
}

pub(super) fn erase(request: &mut Request) -> Result<Reply, Error> {
    // A parameter could only be meant to erase less than everything.
    let NoParameters {} = request.query()?;
    request.access.with_vault(|vault, _| Ok(vault.erase()?))?;
    request.access.instance.end();
    Ok(Reply::no_content())
}
