//! The vault against plain SQLite, in this process, with the same tables and statements.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    ops::Range,
    os::unix::fs::FileExt,
    path::PathBuf,
};

use standby_enclave_runtime::App;
use standby_enclave_server::Meter;
use standby_proto::{
    Secret,
    storage::{BlobId, Contents, Head},
};
use standby_testkit::files_under;
use standby_vault::{Blobs, Error, Heads, Setup, Swap, Unavailable, Vault, rusqlite::Connection};
use tempfile::TempDir;

use super::storage::compare;
use crate::{
    bench::Bench,
    process::{MB, thread_cpu},
    report::{Report, Target},
};

const NO_DATABASE: Head = Head { epoch: 1, version: 0, contents: Contents::Empty };

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let (mut len, commits) = bench.pick((10_000, 50), (2_000_000, 10_000), (2_000_000, 10_000));
    report.section(
        "The vault against plain SQLite",
        &format!(
            "Both hold {len} readings, in files that are not synchronised, with a cache of 2 MB. \
             They run in the benchmark's own thread, so the CPU is without the wrapper and the \
             authority. A small commit adds one reading."
        ),
    );
    let dir = TempDir::with_prefix("standby-").unwrap();
    let mut plain = Connection::open(dir.path().join("plain.db")).unwrap();
    plain.execute_batch("PRAGMA synchronous = OFF; PRAGMA cache_size = -2048").unwrap();
    Meter::MIGRATIONS.iter().for_each(|script| plain.execute_batch(script).unwrap());
    let mut vault = open(dir.path().join("blobs"));
    for start in (0..len).step_by(100_000) {
        append(&mut plain, &mut vault, start..len.min(start + 100_000));
    }

    let (mut rows, rounds) = (Vec::new(), bench.pick(1, 5, 25));
    let scans = (0..rounds).map(|_| {
        let in_vault = || vault.read(|db| scan(db, len)).unwrap();
        [thread_cpu(|| scan(&plain, len).unwrap()) * 1e3, thread_cpu(in_vault) * 1e3]
    });
    let scan_ratio = compare(&mut rows, "Full scan, CPU ms", scans.collect());
    let mut grow = |count| {
        len += count;
        append(&mut plain, &mut vault, len - count..len)
    };
    let inserts = (0..rounds * 8).map(|_| grow(3_600)).collect();
    let insert = compare(&mut rows, "Insert of 3,600 rows, CPU ms", inserts);
    compare(&mut rows, "Small commit, CPU ms", (0..commits).map(|_| grow(1)).collect());
    vault.read(|db| scan(db, len)).unwrap();
    let size = |file: &PathBuf| fs::metadata(file).unwrap().len() as f64 / MB;
    let blobs = files_under(&dir.path().join("blobs")).iter().map(size).sum();
    let what = format!("Stored MB after {commits} small commits");
    let stored = compare(&mut rows, &what, vec![[size(&dir.path().join("plain.db")), blobs]]);

    report.table("vault", "Figure|Plain SQLite|Vault|Ratio", &rows);
    report.target("Vault: CPU of a full scan, times SQLite's", scan_ratio, Target::AtMost(1.6));
    report.target("Vault: CPU of a 3,600-row insert, times SQLite's", insert, Target::AtMost(1.5));
    report.target(
        "Vault: bytes after 10,000 small commits, times SQLite's",
        stored,
        Target::AtMost(2.0),
    );
}

fn open(dir: PathBuf) -> Vault {
    fs::create_dir(&dir).unwrap();
    let role = "customer".parse::<standby_proto::Role>().unwrap();
    let setup = Setup {
        app: Meter::NAME.parse().unwrap(),
        user: "bench".parse().unwrap(),
        roles: vec![role.clone()],
        secrets: BTreeMap::from([(1, Secret::random())]),
        terms: standby_proto::authority::Terms { quota: None, is_upgraded: true },
        migrations: Meter::MIGRATIONS,
        blobs: Box::new(Directory(dir)),
        heads: Box::new(OwnHead(NO_DATABASE)),
    };
    Vault::open(setup, NO_DATABASE, &role, &Secret::random(), None).unwrap().0
}

/// Commits the same rows to both, and returns the milliseconds of CPU that each took.
fn append(plain: &mut Connection, vault: &mut Vault, rows: Range<i64>) -> [f64; 2] {
    let insert = |db: &Connection| {
        let columns = "id, timestamp, power, impedance, tension, device";
        let sql = format!("REPLACE INTO metrics ({columns}) VALUES (?1, ?1, ?2, 35.2, 230.1, 0)");
        let mut statement = db.prepare_cached(&sql).unwrap();
        for row in rows.clone() {
            statement.execute((1_500_000_000 + row * 60, row as f64 + 0.5)).unwrap();
        }
        Ok::<_, Error>(())
    };
    let in_plain = thread_cpu(|| {
        let transaction = plain.transaction().unwrap();
        insert(&transaction).unwrap();
        transaction.commit().unwrap();
    });
    [in_plain * 1e3, thread_cpu(|| vault.write(insert).unwrap().0) * 1e3]
}

fn scan(db: &Connection, len: i64) -> Result<(), Error> {
    let sql = "SELECT count(*), avg(power) FROM metrics";
    let found: (i64, f64) = db.query_row(sql, [], |row| row.try_into()).unwrap();
    assert_eq!(found, (len, len as f64 / 2.0));
    Ok(())
}

struct Directory(PathBuf);

impl Blobs for Directory {
    fn twin(&self) -> Box<dyn Blobs> {
        Box::new(Self(self.0.clone()))
    }

    fn get(&mut self, blob: BlobId, offset: u32, len: u32) -> Result<Option<Vec<u8>>, Unavailable> {
        Ok(File::open(self.0.join(blob.to_string())).ok().map(|file| {
            let mut bytes = vec![0; len as usize];
            let read = file.read_at(&mut bytes, offset.into()).unwrap();
            bytes.truncate(read);
            bytes
        }))
    }

    fn put(&mut self, blob: BlobId, bytes: Vec<u8>) -> Result<(), Unavailable> {
        fs::write(self.0.join(blob.to_string()), bytes)
            .map_err(|error| Unavailable(error.to_string()))
    }

    fn list(&mut self) -> Result<Vec<BlobId>, Unavailable> {
        let id = |file: &PathBuf| file.file_name()?.to_str()?.parse().ok();
        Ok(files_under(&self.0).iter().filter_map(id).collect())
    }

    fn delete(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        for blob in blobs {
            let _ = fs::remove_file(self.0.join(blob.to_string()));
        }
        Ok(())
    }
}

/// The head of a vault that has no rival.
struct OwnHead(Head);

impl Heads for OwnHead {
    fn read(&mut self) -> Result<Head, Unavailable> {
        Ok(self.0)
    }

    fn swap(&mut self, expected: Head, new: Head, _: u64) -> Result<Swap, Unavailable> {
        assert_eq!(std::mem::replace(&mut self.0, new), expected);
        Ok(Swap::Done { may_delete: true })
    }
}
