//! The state in etcd, which replicas share. etcd orders the writes, and can read none of them.

mod gateway;
mod messages;
mod resolver;
mod seal;
#[cfg(test)]
mod tests;

use std::{
    path::PathBuf,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use gateway::Gateway;
use messages::{Bare, Pair, Range, Txn};
use seal::Seal;
use standby_proto::Secret;

use super::{Change, Entry, Failure, State, Stored};
use crate::Error;

/// History is compacted in steps of this many revisions, and the last whole step is kept.
const HISTORY_STEP: i64 = 10_000;

/// How to reach an etcd cluster, with mutual TLS.
#[derive(Debug, Clone)]
pub struct EtcdConfig {
    /// The `https://HOST:PORT` of each member.
    pub endpoints: Vec<String>,
    /// The roots of the members' certificates.
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
    /// What every key of this deployment begins with.
    pub prefix: String,
    /// Whether to compact the cluster's history, which by default grows until the quota is spent.
    pub compact: bool,
}

pub(crate) struct Etcd {
    gateway: Gateway,
    seal: Seal,
    history_step: Option<i64>,
    compacted: AtomicI64,
}

impl Etcd {
    /// Connects to nothing yet.
    pub(crate) fn new(config: &EtcdConfig, key: &Secret) -> Result<Self, Error> {
        Ok(Self {
            gateway: Gateway::new(config)?,
            seal: Seal::new(key, &config.prefix),
            history_step: config.compact.then_some(HISTORY_STEP),
            compacted: AtomicI64::new(0),
        })
    }

    /// The value is bound to the name that was asked for, whatever etcd says that it found.
    fn open(&self, name: &str, pair: Pair) -> Result<Stored, Failure> {
        let (_, value) = self.seal.open(name.as_bytes(), pair.value)?;
        Ok(Stored { value, revision: pair.mod_revision })
    }
}

impl State for Etcd {
    fn get(&self, keys: &[&str]) -> Result<Vec<Option<Stored>>, Failure> {
        let names: Vec<_> = keys.iter().map(|key| self.seal.name(key)).collect();
        let reads = names.iter().map(|name| messages::read(name)).collect();
        let txn: Txn = self.gateway.call("kv/txn", &messages::txn(Vec::new(), reads))?.reply;
        if txn.responses.len() != keys.len() {
            return Err(Failure::Unavailable("etcd's answer does not fit the question".into()));
        }
        let pairs = txn.responses.into_iter().map(|mut read| read.response_range.kvs.pop());
        let open = |(name, pair): (&String, Option<Pair>)| pair.map(|pair| self.open(name, pair));
        names.iter().zip(pairs).map(|found| open(found).transpose()).collect()
    }

    fn scan(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, Failure> {
        let folder = self.seal.name(prefix);
        let (from, to) = (self.seal.name(after) + "\0", folder + "\x7f");
        let range: Range =
            self.gateway.call("kv/range", &messages::range(&from, &to, limit))?.reply;
        let open = |pair: Pair| match (from.as_bytes()..to.as_bytes()).contains(&&*pair.key) {
            true => self.seal.open(&pair.key, pair.value),
            false => Err(Failure::Damaged("etcd listed a key that was not asked for".into())),
        };
        range.kvs.into_iter().map(open).collect()
    }

    fn commit(&self, change: &Change) -> Result<bool, Failure> {
        let expect = change.expect.iter().map(|(key, revision)| {
            // An absent key compares as revision 0.
            messages::unchanged(&self.seal.name(key), revision.unwrap_or(0))
        });
        let writes = change.writes.iter().map(|(key, value)| {
            let name = self.seal.name(key);
            match value {
                Some(value) => messages::put(&name, &self.seal.close(&name, key, value)),
                None => messages::delete(&name),
            }
        });
        let request = messages::txn(expect.collect(), writes.collect());
        let answer = self.gateway.call::<Txn>("kv/txn", &request)?;
        if !answer.reply.succeeded && answer.resent {
            // What broke the expectations may be the first copy itself.
            let cause = "etcd's answer to a write was lost, and the write may have been made";
            return Err(Failure::Unavailable(cause.into()));
        }
        Ok(answer.reply.succeeded)
    }

    /// Nothing here reads an old revision, so compaction can disturb no request.
    fn tidy(&self) -> Result<(), Failure> {
        let Some(step) = self.history_step else { return Ok(()) };
        // Not a transaction, which etcd refuses once its quota is spent.
        let nothing = messages::range("none", "none", 1);
        let revision = self.gateway.call::<Bare>("kv/range", &nothing)?.reply.header.revision;
        let floor = (revision / step - 1) * step;
        if floor > 0 && floor != self.compacted.load(Relaxed) {
            match self.gateway.call::<Bare>("kv/compaction", &messages::compaction(floor)) {
                // Another replica was first.
                Err(Failure::Unavailable(cause)) if cause.contains("has been compacted") => {}
                other => _ = other?,
            }
            self.compacted.store(floor, Relaxed);
        }
        Ok(())
    }
}
