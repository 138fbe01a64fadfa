//! A second reader, written from `docs/storage-format.md`, that shares no code with the vault.

use std::collections::BTreeMap;

use ring::{aead, hkdf};
use standby_proto::{
    Digest,
    storage::{BlobId, Contents, Head},
};
use standby_vault::{Error, Fingerprint, blobs_needed, find_root, rusqlite::Connection};

use crate::world::*;

#[test]
fn a_reader_written_from_the_documentation_reads_either_format() {
    [false, true].into_iter().for_each(read_by_the_documentation);
}

fn read_by_the_documentation(is_upgraded: bool) {
    let world = World::new();
    world.state().terms.is_upgraded = is_upgraded;
    run(&mut world.open(), &fill(1100)).unwrap();
    let mut vault = world.open();
    vault.add_slot("garage", &role("meter"), &key(2)).unwrap();
    let receipt = run(&mut vault, "UPDATE t SET v = 'changed' WHERE id % 2").unwrap();

    let read = read_database(&world);
    assert_eq!(read.slot_names, ["customer", "meter", "garage"]);
    assert_eq!((read.migrations, read.run), (1, (receipt.run, 3)));
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("read.db"), read.file).unwrap();
    let plain = Connection::open(directory.path().join("read.db")).unwrap();
    let query = "SELECT (SELECT count(*) FROM t WHERE v = 'changed'), run, parent_version
                 FROM _standby_history WHERE first_version = 3";
    let found = plain.query_row(query, [], |row| <(i64, i64, i64)>::try_from(row)).unwrap();
    assert_eq!(found, (550, receipt.run.cast_signed(), 2));
}

/// The fixture must never be regenerated: it stands for the databases that users already have.
#[test]
fn a_database_of_format_1_still_opens_and_takes_writes() {
    let world = World::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");
    for file in std::fs::read_dir(fixture).unwrap().map(Result::unwrap) {
        let blob = file.file_name().to_str().unwrap().parse().unwrap();
        world.state().blobs.insert(blob, std::fs::read(file.path()).unwrap().into());
    }
    recover_head(&world);
    let (mut vault, entry) = world.login(Some("1.2.ad62c051f754c600".parse().unwrap())).unwrap();
    assert!(!entry.restored);
    assert_eq!(number(&mut vault, "SELECT sum(length(v)) FROM t").unwrap(), 12_003);
    add_row(&mut vault);
    assert_intact(&mut world.open());
}

#[test]
fn a_root_vouches_for_every_byte_and_comes_to_vouch_for_the_blobs_of_format_1() {
    let world = World::new();
    world.state().terms.is_upgraded = false;
    run(&mut world.open(), &fill(1100)).unwrap();
    let needs = || {
        let root = world.head().root().unwrap();
        blobs_needed(root, &world.state().blobs[&root.blob]).unwrap()
    };
    assert!(needs().values().all(Option::is_none));
    world.state().terms.is_upgraded = true;
    (0..needs().len()).for_each(|_| _ = add_row(&mut world.open()));
    assert_documented(&world);
    for (blob, fingerprint) in needs() {
        let mut bytes = world.state().blobs[&blob].to_vec();
        assert_eq!(Some(Fingerprint::of(&bytes)), fingerprint);
        for at in [0, 8, bytes.len() / 2, bytes.len() - 20, bytes.len() - 9, bytes.len() - 1] {
            bytes[at] ^= 1;
            assert_ne!(Some(Fingerprint::of(&bytes)), fingerprint);
            bytes[at] ^= 1;
        }
    }
}

#[test]
fn a_root_of_a_later_format_is_called_newer_and_not_corrupt() {
    let world = World::new();
    world.open();
    let Contents::Database(mut root) = world.head().contents else { panic!("no database") };
    let mut bytes = world.state().blobs[&root.blob].to_vec();
    (bytes[0], bytes[root.offset as usize]) = (2, 3);
    root.hash = Digest::of(&bytes[root.offset as usize..][..root.len as usize]);
    world.state().blobs.insert(root.blob, bytes.into());
    world.state().head.contents = Contents::Database(root);
    assert_fails!(world.login(None), Error::Newer(_));
}

fn recover_head(world: &World) {
    let mut state = world.state();
    let root = state.blobs.iter().rev().find_map(|(id, bytes)| find_root(*id, bytes)).unwrap();
    state.head = Head { epoch: 2, version: root.blob.version, contents: Contents::Database(root) };
}

/// Checks every statement of the format against the store, the live counts included.
pub(crate) fn assert_documented(world: &World) {
    assert!(read_database(world).file.starts_with(b"SQLite format 3\0"));
}

struct Database {
    file: Vec<u8>,
    slot_names: Vec<String>,
    migrations: u64,
    run: (u64, u64),
}

const IDENTITY: &[u8] = b"\x05meter\x05alice";

fn read_database(world: &World) -> Database {
    let state = world.state();
    let stored: BTreeMap<_, _> = state.blobs.iter().map(|(id, b)| (id.to_string(), b)).collect();
    let fetch = |mut id: &[u8]| {
        let (epoch, version) = (integer(&mut id, 8), integer(&mut id, 8));
        let (writer, part) = (hex::encode(take(&mut id, 16)), integer(&mut id, 4));
        let blob = stored[&format!("{epoch}-{version:010}-{writer}-{part}")];
        assert!(blob.starts_with(b"\x01standby"));
        blob
    };

    let Contents::Database(at) = state.head.contents else { panic!("no database") };
    let root_id = id_bytes(at.blob);
    let (root, trailer) = fetch(&root_id)[at.offset as usize..].split_at(at.len as usize);
    assert_eq!(Digest::of(root), at.hash);
    assert_eq!(trailer, [&at.offset.to_be_bytes()[..], b"stbyroot"].concat());

    let mut rest = root;
    let format = integer(&mut rest, 1);
    assert_eq!(format, if state.terms.is_upgraded { 2 } else { 1 });
    let slots = integer(&mut rest, 1);
    let mut database_key = None;
    for _ in 0..slots {
        let (id, role, version) = (take(&mut rest, 16), text(&mut rest), take(&mut rest, 4));
        let (mark, salt, wrapped) = (take(&mut rest, 8), take(&mut rest, 32), take(&mut rest, 48));
        assert_eq!(mark, &ring::digest::digest(&ring::digest::SHA256, &[101; 32]).as_ref()[..8]);
        let info = [b"standby slot 1", IDENTITY, id, &[role.len() as u8], role, version, mark];
        let slot_key = derive(salt, &[[101; 32], [1; 32]].concat(), &info);
        if role == b"customer" {
            database_key = open(&slot_key, 0, &[], wrapped);
        }
    }
    let ids: Vec<_> = (0..integer(&mut rest, 2)).map(|_| take(&mut rest, 36)).collect();
    let half = |bytes: &[u8]| Digest::of(bytes).0[..16].to_vec();
    for id in ids.iter().filter(|_| format == 2) {
        let (fingerprint, blob) = (take(&mut rest, 16), fetch(id));
        let (records, root) =
            match blob.strip_suffix(b"stbyroot").and_then(|it| it.split_last_chunk()) {
                Some((rest, offset)) => rest.split_at(u32::from_be_bytes(*offset) as usize),
                None => (&blob[..], &[][..]),
            };
        let expected = half(&[&half(records)[..], &Digest::of(root).0].concat());
        assert_eq!(fingerprint, if *id == root_id { vec![0; 16] } else { expected });
    }
    if format == 2 {
        assert_eq!(take(&mut rest, 16), half(&fetch(&root_id)[..at.offset as usize]));
    }
    let database_key = database_key.unwrap();
    let blob_key = |id: &[u8]| derive(&[], &database_key, &[b"standby blob 1", IDENTITY, id]);

    let body = open(&blob_key(&root_id), u32::MAX, &root[..root.len() - rest.len()], rest).unwrap();
    let body = &mut &body[..];
    let (migrations, run) = (integer(body, 4), (integer(body, 8), integer(body, 8)));
    let pages = integer(body, 4) as usize;
    let leaves = take(body, pages.div_ceil(1024) * 4);
    let mut table = BTreeMap::new();
    for id in ids {
        let number = integer(body, 2);
        let (total, live) = (integer(body, 2), integer(body, 2));
        assert!((1..=total).contains(&live) && total <= 512);
        table.insert(number, (id, total, live));
    }
    let slot_names = (0..slots).map(|_| String::from_utf8(text(body).into()).unwrap()).collect();
    let mut patches = BTreeMap::new();
    if format == 2 {
        assert!(body.len().is_multiple_of(1024));
        let hot = integer(body, 1) as usize;
        take(body, 4 * hot);
        for _ in 0..integer(body, 1) {
            let (label, len) = (integer(body, 4) as usize, integer(body, 2) as usize);
            patches.insert(label, take(body, len));
        }
    }
    assert!(body.iter().all(|byte| *byte == 0 && format == 2));

    let mut record = |mut place: &[u8], label: usize| {
        let (number, slot) = (integer(&mut place, 2), integer(&mut place, 2));
        if number == 0 {
            return vec![0; 4096];
        }
        let (id, total, live) = table.get_mut(&number).unwrap();
        assert!(slot < *total);
        *live -= 1;
        let sealed = &fetch(id)[8 + 4116 * slot as usize..][..4116];
        let plain = open(&blob_key(id), slot as u32, &[], sealed).unwrap();
        assert_eq!(plain[..4], (label as u32).to_be_bytes());
        let (mut data, mut patch) =
            (plain[4..].to_vec(), patches.remove(&label).unwrap_or_default());
        while !patch.is_empty() {
            let (offset, len) = (integer(&mut patch, 2) as usize, integer(&mut patch, 2) as usize);
            data[offset..][..len].copy_from_slice(take(&mut patch, len));
        }
        data
    };
    let mut file = Vec::new();
    for (index, place) in leaves.chunks(4).enumerate() {
        let leaf = record(place, (1 << 31) + index);
        for (page, place) in (index * 1024..pages).zip(leaf.chunks(4)) {
            file.extend(record(place, page));
        }
    }
    assert!(table.values().all(|(_, _, unreached)| *unreached == 0) && patches.is_empty());
    Database { file, slot_names, migrations, run }
}

fn id_bytes(id: BlobId) -> Vec<u8> {
    [&id.epoch.to_be_bytes()[..], &id.version.to_be_bytes(), &id.writer, &id.part.to_be_bytes()]
        .concat()
}

fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> aead::LessSafeKey {
    let prk = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret);
    aead::LessSafeKey::new(prk.expand(info, &aead::AES_256_GCM).unwrap().into())
}

fn open(key: &aead::LessSafeKey, n: u32, aad: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let nonce = [&[0; 8][..], &n.to_be_bytes()].concat();
    let nonce = aead::Nonce::try_assume_unique_for_key(&nonce).unwrap();
    Some(key.open_in_place(nonce, aead::Aad::from(aad), &mut sealed.to_vec()).ok()?.to_vec())
}

fn take<'a>(bytes: &mut &'a [u8], len: usize) -> &'a [u8] {
    bytes.split_off(..len).unwrap()
}

fn integer(bytes: &mut &[u8], len: usize) -> u64 {
    take(bytes, len).iter().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

fn text<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let len = integer(bytes, 1);
    take(bytes, len as usize)
}
