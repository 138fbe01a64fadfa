//! A store and an authority in memory, which a test can watch, break and tamper with.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use standby_proto::{
    Role, Secret,
    authority::Terms,
    blobs::{BlobRange, MAX_RANGES, ScratchBlock},
    storage::{BlobId, Contents, Head, MAX_BLOB_BYTES, Receipt},
};
use standby_vault::{
    Blobs, Entry, Error, Heads, Setup, Snapshot, Swap, Unavailable, Vault, rusqlite::Connection,
};

pub(crate) const SCHEMA: &str = "CREATE TABLE t(id INTEGER PRIMARY KEY, v)";

#[derive(Clone)]
pub(crate) struct World(Arc<Mutex<State>>);

#[derive(Clone)]
pub(crate) struct State {
    pub(crate) blobs: BTreeMap<BlobId, Arc<Vec<u8>>>,
    pub(crate) head: Head,
    pub(crate) terms: Terms,
    pub(crate) is_slow: bool,
    /// Calls to the store, with those made together as one.
    pub(crate) round_trips: usize,
    pub(crate) paused: bool,
    pub(crate) declining: bool,
    pub(crate) capacity: usize,
    pub(crate) calls: Vec<Call>,
    pub(crate) bytes_put: usize,
    pub(crate) failure: Option<Failure>,
    /// A swap that was sent and has not arrived.
    pub(crate) in_flight: Option<(Head, Head)>,
    /// Every version of each block of a scratch file.
    pub(crate) scratch: BTreeMap<ScratchBlock, Vec<Vec<u8>>>,
    pub(crate) scratch_room: usize,
    /// What a read gets, of a block's versions.
    pub(crate) recall: Recall,
}

pub(crate) type Recall = fn(&[Vec<u8>]) -> Option<Vec<u8>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Get,
    Put,
    List,
    Delete,
    Read,
    Swap,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Failure {
    /// The index in `calls` of the call that fails.
    pub(crate) at: usize,
    /// That call takes effect, and only its reply is lost.
    pub(crate) lands: bool,
    /// No later call has any effect, as if the process had died.
    pub(crate) fatal: bool,
}

pub(crate) fn key(byte: u8) -> Secret {
    Secret::from([byte; 32])
}

pub(crate) fn role(name: &str) -> Role {
    name.parse().unwrap()
}

impl World {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            blobs: BTreeMap::new(),
            head: Head { epoch: 1, version: 0, contents: Contents::Empty },
            terms: Terms { quota: None, is_upgraded: true },
            is_slow: false,
            round_trips: 0,
            paused: false,
            declining: false,
            capacity: usize::MAX,
            calls: Vec::new(),
            bytes_put: 0,
            failure: None,
            in_flight: None,
            scratch: BTreeMap::new(),
            scratch_room: usize::MAX,
            recall: |versions| versions.last().cloned(),
        })))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.try_lock().expect("a test holds the state while it asks for it again")
    }

    /// An independent copy, with no calls counted yet.
    pub(crate) fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(State { calls: Vec::new(), ..self.state().clone() })))
    }

    pub(crate) fn setup(&self) -> Setup {
        let terms = self.state().terms;
        Setup {
            app: "meter".parse().unwrap(),
            user: "alice".parse().unwrap(),
            roles: vec![role("customer"), role("meter")],
            secrets: [(1, key(101))].into(),
            terms,
            migrations: &[SCHEMA],
            blobs: Box::new(self.clone()),
            heads: Box::new(self.clone()),
        }
    }

    /// Logs in as the customer, with key 1.
    pub(crate) fn open_with(
        &self,
        setup: Setup,
        receipt: Option<Receipt>,
    ) -> Result<(Vault, Entry), Error> {
        Vault::open(setup, self.head(), &role("customer"), &key(1), receipt)
    }

    pub(crate) fn login(&self, receipt: Option<Receipt>) -> Result<(Vault, Entry), Error> {
        self.open_with(self.setup(), receipt)
    }

    pub(crate) fn open(&self) -> Vault {
        self.login(None).unwrap().0
    }

    pub(crate) fn head(&self) -> Head {
        self.state().head
    }

    pub(crate) fn names(&self) -> Vec<BlobId> {
        self.state().blobs.keys().copied().collect()
    }

    pub(crate) fn count(&self, kind: Call) -> usize {
        self.state().calls.iter().filter(|call| **call == kind).count()
    }

    fn call<T>(&self, call: Call, effect: impl FnOnce(&mut State) -> T) -> Result<T, Unavailable> {
        let mut state = self.state();
        let index = state.calls.len();
        state.calls.push(call);
        state.round_trips += usize::from(matches!(call, Call::Get | Call::Put | Call::List));
        match state.failure {
            Some(Failure { at, lands, fatal }) if index == at || (fatal && index > at) => {
                if lands && index == at {
                    effect(&mut state);
                }
                Err(Unavailable(format!("{call:?} failed")))
            }
            _ => Ok(effect(&mut state)),
        }
    }
}

impl State {
    pub(crate) fn stored_bytes(&self) -> usize {
        self.blobs.values().map(|bytes| bytes.len()).sum()
    }

    pub(crate) fn deliver_swap(&mut self) -> Swap {
        let (expected, new) = self.in_flight.take().unwrap();
        if self.head != expected {
            return Swap::Lost;
        }
        self.head = new;
        Swap::Done { may_delete: !self.paused }
    }
}

impl Blobs for World {
    fn get(&mut self, blob: BlobId, offset: u32, len: u32) -> Result<Option<Vec<u8>>, Unavailable> {
        self.call(Call::Get, |state| {
            let rest = state.blobs.get(&blob)?.get(offset as usize..).unwrap_or_default();
            Some(rest[..rest.len().min(len as usize)].to_vec())
        })
    }

    fn get_all(&mut self, ranges: &[BlobRange]) -> Result<Vec<Option<Vec<u8>>>, Unavailable> {
        let bytes: u32 = ranges.iter().map(|range| range.len).sum();
        assert!(ranges.len() <= MAX_RANGES && bytes as usize <= MAX_BLOB_BYTES);
        let before = self.state().round_trips;
        let found = ranges.iter().map(|it| self.get(it.blob, it.offset, it.len)).collect();
        self.state().round_trips = before + 1;
        found
    }

    fn twin(&self) -> Box<dyn Blobs> {
        Box::new(self.clone())
    }

    fn is_slow(&self) -> bool {
        self.state().is_slow
    }

    fn put(&mut self, blob: BlobId, bytes: Vec<u8>) -> Result<(), Unavailable> {
        assert!(bytes.len() <= MAX_BLOB_BYTES);
        self.call(Call::Put, |state| {
            if state.stored_bytes() + bytes.len() > state.capacity {
                return Err(Unavailable("the disk is full".into()));
            }
            state.bytes_put += bytes.len();
            assert!(state.blobs.insert(blob, bytes.into()).is_none(), "{blob} was written twice");
            Ok(())
        })?
    }

    fn list(&mut self) -> Result<Vec<BlobId>, Unavailable> {
        self.call(Call::List, |state| state.blobs.keys().copied().collect())
    }

    fn delete(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        self.call(Call::Delete, |state| state.blobs.retain(|blob, _| !blobs.contains(blob)))
    }

    fn swap_scratch(
        &mut self,
        write: Option<(ScratchBlock, Vec<u8>)>,
        read: Option<ScratchBlock>,
    ) -> Result<Option<Vec<u8>>, Unavailable> {
        let mut state = self.state();
        if let Some((block, bytes)) = write {
            state.scratch.entry(block).or_default().push(bytes);
        }
        let found = read.and_then(|block| (state.recall)(&state.scratch[&block]));
        Ok((state.scratch.len() <= state.scratch_room).then(|| found.unwrap_or_default()))
    }

    fn close_scratch(&mut self, file: u64) {
        self.state().scratch.retain(|block, _| block.file != file);
    }
}

impl Heads for World {
    fn read(&mut self) -> Result<Head, Unavailable> {
        if self.state().declining {
            return Err(Unavailable("declined".into()));
        }
        self.call(Call::Read, |state| state.head)
    }

    fn swap(&mut self, expected: Head, new: Head, _: u64) -> Result<Swap, Unavailable> {
        if self.state().declining {
            return Ok(Swap::Declined);
        }
        self.state().in_flight = Some((expected, new));
        self.call(Call::Swap, State::deliver_swap)
    }
}

pub(crate) fn run(vault: &mut Vault, script: &str) -> Result<Receipt, Error> {
    vault.write(|sql| Ok(sql.execute_batch(script)?)).map(|((), receipt)| receipt)
}

pub(crate) fn number(vault: &mut Vault, query: &str) -> Result<i64, Error> {
    vault.read(|sql| Ok(sql.query_row(query, [], |row| row.get(0))?))
}

pub(crate) fn rows(vault: &mut Vault) -> Result<i64, Error> {
    number(vault, "SELECT count(*) FROM t")
}

pub(crate) fn add_row(vault: &mut Vault) -> Receipt {
    run(vault, "INSERT INTO t(v) VALUES ('one')").unwrap()
}

/// SQL that adds `count` rows, each of which fills a page.
pub(crate) fn fill(count: usize) -> String {
    format!(
        "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO t(v) SELECT zeroblob(3000) FROM n;"
    )
}

pub(crate) fn assert_intact(vault: &mut Vault) {
    let query = "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'";
    assert_eq!(number(vault, query).unwrap(), 0);
}

/// Asserts that a result is an error of the given shape.
macro_rules! assert_fails {
    ($result:expr, $($error:tt)+) => {
        match $result {
            Err(error) => assert!(matches!(&error, $($error)+), "failed with {error:?}"),
            Ok(_) => panic!("{} succeeded", stringify!($result)),
        }
    };
}
pub(crate) use assert_fails;

/// Adds the rest of `snapshot` to `file`, as far as it can be read.
pub(crate) fn finish(
    vault: &mut Vault,
    mut snapshot: Snapshot,
    file: &mut Vec<u8>,
) -> Result<(), Error> {
    loop {
        match vault.read_snapshot(&mut snapshot, 10_000)? {
            piece if piece.is_empty() => return Ok(()),
            piece => file.extend(piece),
        }
    }
}

pub(crate) fn download_to(vault: &mut Vault, file: &mut Vec<u8>) -> Result<(), Error> {
    vault.snapshot().and_then(|snapshot| finish(vault, snapshot, file))
}

/// The database's length in bytes.
pub(crate) fn size(vault: &mut Vault) -> usize {
    let pages = |db: &Connection| Ok(db.pragma_query_value(None, "page_count", |row| row.get(0))?);
    vault.read::<u32, Error>(pages).unwrap() as usize * 4096
}
