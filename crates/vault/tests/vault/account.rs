//! A customer's download and erasure, and what the store can see.

use standby_proto::storage::Contents;
use standby_vault::{Error, Vault, rusqlite::Connection};

use crate::world::*;

fn download(vault: &mut Vault) -> Vec<u8> {
    let mut file = Vec::new();
    download_to(vault, &mut file).unwrap();
    assert_eq!(crate::world::size(vault), file.len());
    file
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_download_opens_in_plain_sqlite_and_shows_no_deleted_or_undone_row() {
    let mut vault = World::new().open();
    // Scattered keys make SQLite move cells between pages, which leaves copies of them.
    let script = "
        CREATE INDEX by_v ON t(v);
        WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
        INSERT INTO t SELECT i * 7919 % 10007,
            iif(i % 3, 'kept', 'DELETED') || hex(zeroblob(i * 31 % 90)) FROM n;
        INSERT INTO t VALUES (-1, 'DELETED' || hex(zeroblob(40000)));";
    run(&mut vault, script).unwrap();
    run(&mut vault, "DELETE FROM t WHERE v LIKE 'DELETED%'").unwrap();
    let undone =
        "SAVEPOINT s; INSERT INTO t VALUES (-2, replace(hex(zeroblob(3000)), '0', 'UNDONE'));
                  ROLLBACK TO s";
    run(&mut vault, undone).unwrap();
    let file = download(&mut vault);
    assert!(contains(&file, b"kept"));
    assert!(!contains(&file, b"DELETED") && !contains(&file, b"UNDONE"));

    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("mine.db"), file).unwrap();
    let plain = Connection::open(directory.path().join("mine.db")).unwrap();
    let query = "SELECT count(*), (SELECT * FROM pragma_integrity_check) FROM t";
    let found = plain.query_row(query, [], |row| <(i64, String)>::try_from(row)).unwrap();
    assert_eq!(found, (2667, "ok".into()));
}

#[test]
fn a_download_is_of_one_commit_whatever_follows_and_then_its_blobs_go() {
    let world = World::new();
    let mut vault = world.open();
    run(&mut vault, &fill(3000)).unwrap();
    let (expected, old_blobs) = (download(&mut vault), world.names());
    let mut snapshot = vault.snapshot().unwrap();
    let mut file = vault.read_snapshot(&mut snapshot, 1).unwrap();

    run(&mut vault, "UPDATE t SET v = randomblob(length(v))").unwrap();
    // Far enough for a sweep.
    (0..64).for_each(|_| _ = add_row(&mut vault));
    finish(&mut vault, snapshot, &mut file).unwrap();
    assert!(file == expected);

    let remaining = || world.names().iter().filter(|blob| old_blobs.contains(blob)).count();
    assert_eq!(remaining(), old_blobs.len());
    vault.close();
    assert!(remaining() < old_blobs.len());
}

#[test]
fn a_download_ends_when_its_account_is_erased() {
    let mut vault = World::new().open();
    let mut snapshot = vault.snapshot().unwrap();
    vault.erase().unwrap();
    assert_fails!(vault.read_snapshot(&mut snapshot, 1), Error::Erased);
}

#[test]
fn no_blob_shows_a_row_a_name_or_a_key() {
    let world = World::new();
    world.state().paused = true;
    let mut vault = world.open();
    run(&mut vault, "INSERT INTO t(v) VALUES ('a private reading')").unwrap();
    vault.add_slot("holiday cottage", &role("meter"), &key(2)).unwrap();
    assert_eq!(world.names().len(), 3);
    for bytes in world.state().blobs.values() {
        for text in ["private reading", "holiday cottage", "SQLite format", "CREATE TABLE"] {
            assert!(!contains(bytes, text.as_bytes()), "{text}");
        }
        for byte in [0, 1, 2, 101] {
            assert!(!contains(bytes, &[byte; 24]), "a key or an empty page, of {byte}s");
        }
    }
}

#[test]
fn erasure_deletes_every_blob_and_no_login_brings_the_account_back() {
    let world = World::new();
    let mut vault = world.open();
    add_row(&mut vault);
    let mut meter = world.open();
    rows(&mut meter).unwrap();
    vault.erase().unwrap();
    assert_eq!((world.head().version, world.head().contents), (3, Contents::Erased));
    assert_eq!(world.names(), []);
    assert_fails!(rows(&mut vault), Error::Erased);
    assert_fails!(run(&mut vault, ""), Error::Erased);
    assert_fails!(run(&mut meter, "INSERT INTO t(v) VALUES (1)"), Error::Superseded);
    assert_fails!(world.login(None), Error::Erased);
    assert_eq!(world.head().contents, Contents::Erased);
}

#[test]
fn an_erasure_whose_deletion_failed_can_be_repeated() {
    let start = World::new();
    start.open();
    let world = start.copy();
    let mut vault = world.open();
    world.state().failure = Some(Failure { at: 3, lands: false, fatal: false });
    assert_fails!(vault.erase(), Error::Unavailable(it) if it.ends_with("not deleted: Delete failed"));
    vault.erase().unwrap();
    assert_eq!((world.head().version, world.names().len()), (2, 0));
}

#[test]
fn a_reopened_account_starts_empty_sweeps_leftovers_and_accepts_old_receipts() {
    let world = World::new();
    let mut vault = world.open();
    let old = add_row(&mut vault);
    let leftovers = world.names();
    world.state().paused = true;
    vault.erase().unwrap();
    assert_eq!(world.names(), leftovers, "a backup is running");
    world.state().paused = false;
    world.state().head.contents = Contents::Empty;
    for _ in 0..2 {
        let (mut vault, entry) = world.login(Some(old)).unwrap();
        assert_eq!((entry.restored, entry.receipt.version), (true, 4));
        assert_eq!(rows(&mut vault).unwrap(), 0);
        vault.close();
    }
    assert!(world.names().iter().all(|blob| blob.version == 4));
}
