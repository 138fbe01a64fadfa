//! Hrana over HTTP in JSON, versions 1 to 3: the protocol of libSQL's clients.
//!
//! A *stream* is what a connection is to SQLite, and a *baton* ties its requests together.

mod baton;
mod control;
mod failure;
mod pipeline;
mod results;
mod schema;
mod stream;
mod wire;

use serde::de::DeserializeOwned;
use standby_enclave_runtime::{App, Error, Reply, Request, Route};

use self::{
    baton::Streams,
    pipeline::Body,
    stream::{Run, Stream},
};
use crate::{Sql, terse::Terse, writers::Writers};

pub(crate) fn routes(writers: Writers) -> Vec<Route> {
    // Apart, so that guests cannot push out the streams of their user.
    let streams = <[Streams; 2]>::default();
    let post = |path, parse: fn(&mut Request) -> Result<Body, Error>| {
        let (writers, streams) = (writers.clone(), streams.clone());
        Route::post(path, Sql::ROLES, move |request| {
            let body = parse(request)?;
            let own = streams[usize::from(request.is_guest())].clone();
            serve(request, body, writers.clone(), own)
        })
    };
    let supported = |path| Route::get(path, Sql::ROLES, |_| Ok(Reply::bytes("text/plain", "")));
    let routes = [
        post("/v1/execute", |request| parse(request).map(Body::Execute)),
        post("/v1/batch", |request| parse(request).map(Body::Batch)),
        post("/v2/pipeline", |request| parse(request).map(Body::Pipeline)),
        post("/v3/pipeline", |request| parse(request).map(Body::Pipeline)),
        post("/v3/cursor", |request| parse(request).map(Body::Cursor)),
        supported("/v2"),
        supported("/v3"),
    ];
    routes.map(Route::for_guests).into()
}

/// Whether sending this request twice does no more than sending it once.
pub fn only_reads(path: &str, body: &[u8]) -> bool {
    wire::renew_budget();
    let body = match path {
        "/v2/pipeline" | "/v3/pipeline" => serde_json::from_slice(body).map(Body::Pipeline),
        "/v3/cursor" => serde_json::from_slice(body).map(Body::Cursor),
        "/v1/batch" => serde_json::from_slice(body).map(Body::Batch),
        "/v1/execute" => serde_json::from_slice(body).map(Body::Execute),
        _ => return false,
    };
    body.is_ok_and(|body| {
        !baton::is_in_transaction(body.baton()) && !body.needs_turn(&Stream::default())
    })
}

fn parse<T: DeserializeOwned>(request: &mut Request) -> Result<T, Error> {
    wire::renew_budget();
    request.json().map(|Terse(body)| body)
}

fn serve(
    request: &mut Request,
    body: Body,
    writers: Writers,
    streams: Streams,
) -> Result<Reply, Error> {
    let (stream, turn) = streams.take(body.baton())?;
    let must_wait = turn.is_none() && body.needs_turn(&stream);
    let queue = writers.clone();
    let work = move |request: &mut Request, turn| {
        body.answer(Run::new(request, stream, (&writers, turn)), &streams)
    };
    if must_wait { queue.in_turn(request, work) } else { work(request, turn) }
}
