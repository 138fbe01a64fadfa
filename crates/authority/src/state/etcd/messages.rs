//! etcd's requests and replies in JSON. Bytes are base64, integers are strings, and a field that is
//! zero, false or empty is left out.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

pub(super) fn txn(compare: Vec<Value>, success: Vec<Value>) -> Value {
    json!({ "compare": compare, "success": success })
}

pub(super) fn unchanged(key: &str, revision: i64) -> Value {
    let (key, revision) = (BASE64.encode(key), revision.to_string());
    json!({ "key": key, "target": "MOD", "result": "EQUAL", "mod_revision": revision })
}

pub(super) fn read(key: &str) -> Value {
    json!({ "request_range": { "key": BASE64.encode(key) } })
}

pub(super) fn put(key: &str, value: &[u8]) -> Value {
    json!({ "request_put": { "key": BASE64.encode(key), "value": BASE64.encode(value) } })
}

pub(super) fn delete(key: &str) -> Value {
    json!({ "request_delete_range": { "key": BASE64.encode(key) } })
}

pub(super) fn range(from: &str, to: &str, limit: usize) -> Value {
    json!({ "key": BASE64.encode(from), "range_end": BASE64.encode(to), "limit": limit.to_string() })
}

pub(super) fn compaction(revision: i64) -> Value {
    json!({ "revision": revision.to_string() })
}

#[derive(Deserialize)]
pub(super) struct Bare {
    pub(super) header: Header,
}

#[derive(Deserialize)]
pub(super) struct Txn {
    /// Required, so that no stray JSON passes for a lost comparison.
    #[serde(rename = "header")]
    _header: Header,
    #[serde(default)]
    pub(super) succeeded: bool,
    #[serde(default)]
    pub(super) responses: Vec<Response>,
}

#[derive(Deserialize)]
pub(super) struct Header {
    #[serde(deserialize_with = "integer")]
    pub(super) revision: i64,
}

#[derive(Deserialize)]
pub(super) struct Response {
    #[serde(default)]
    pub(super) response_range: Range,
}

#[derive(Default, Deserialize)]
pub(super) struct Range {
    #[serde(default)]
    pub(super) kvs: Vec<Pair>,
}

#[derive(Deserialize)]
pub(super) struct Pair {
    #[serde(deserialize_with = "bytes")]
    pub(super) key: Vec<u8>,
    #[serde(default, deserialize_with = "bytes")]
    pub(super) value: Vec<u8>,
    #[serde(deserialize_with = "integer")]
    pub(super) mod_revision: i64,
}

#[derive(Deserialize)]
pub(super) struct Problem {
    pub(super) message: String,
}

fn bytes<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<u8>, D::Error> {
    BASE64.decode(String::deserialize(field)?).map_err(Error::custom)
}

fn integer<'de, D: Deserializer<'de>>(field: D) -> Result<i64, D::Error> {
    String::deserialize(field)?.parse().map_err(Error::custom)
}
