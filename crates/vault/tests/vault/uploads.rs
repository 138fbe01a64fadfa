//! Replacing a database with a plain file.

use standby_proto::storage::Receipt;
use standby_vault::{Error, Vault, rusqlite::Connection};

use crate::world::*;

fn plain(script: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    Connection::open(file.path()).unwrap().execute_batch(script).unwrap();
    std::fs::read(file.path()).unwrap()
}

fn upload(vault: &mut Vault, migrations: &[&str], file: &[u8]) -> Result<Receipt, Error> {
    let mut pages = file.as_chunks().0.iter();
    vault.replace(migrations, |page| Ok(pages.next().map(|next| *page = *next).is_some()))
}

#[test]
fn a_download_comes_back_in_one_commit_with_the_keys_and_older_receipts_are_told() {
    let world = World::new();
    let (mut vault, mut file) = (world.open(), Vec::new());
    run(&mut vault, &fill(1500)).unwrap();
    download_to(&mut vault, &mut file).unwrap();
    vault.add_slot("garage", &role("meter"), &key(2)).unwrap();
    let before = run(&mut vault, "DELETE FROM t").unwrap();

    let after = upload(&mut vault, &[SCHEMA], &file).unwrap();
    assert_eq!(after.version, before.version + 1);
    let later = add_row(&mut vault);
    assert_eq!(
        [before, after, later].map(|it| world.login(Some(it)).unwrap().1.restored),
        [true, false, false]
    );
    let mut vault = world.open();
    assert_eq!((rows(&mut vault).unwrap(), vault.slots().unwrap().len()), (1501, 3));
    assert_intact(&mut vault);
    crate::format::assert_documented(&world);
    assert!(world.state().stored_bytes() < file.len() * 11 / 10);
}

#[test]
fn a_file_of_an_earlier_version_gets_the_later_migrations_and_one_may_roll_back() {
    const UNDONE: &str =
        "SAVEPOINT s; UPDATE t SET v = 1; ROLLBACK TO s; RELEASE s; CREATE TABLE u(a)";
    let mut vault = World::new().open();
    let file = plain(&format!("{SCHEMA}; PRAGMA user_version = 1; {}", fill(900)));
    upload(&mut vault, &[SCHEMA, UNDONE], &file).unwrap();
    assert_eq!(
        number(&mut vault, "SELECT sum(length(v)) + (SELECT count(*) FROM u) FROM t").unwrap(),
        2_700_000
    );
    assert_intact(&mut vault);
}

#[test]
fn a_file_that_will_not_do_is_refused_by_its_cause_and_changes_nothing() {
    let world = World::new();
    world.state().terms.quota = Some(4 << 20);
    let mut vault = world.open();
    add_row(&mut vault);
    let (head, names) = (world.head(), world.names());
    let with = |script: &str| plain(&format!("{script}; PRAGMA user_version = 1"));
    let good = with(&format!("{SCHEMA}; {}", fill(700)));
    let mut damaged = good.clone();
    damaged[40 * 4096..41 * 4096].fill(9);
    for (file, words) in [
        (Vec::new(), "is empty"),
        (vec![b'x'; 8192], "not a SQLite database"),
        (good[..good.len() - 4096].to_vec(), "as long as its header says"),
        (damaged, "is damaged"),
        (plain(SCHEMA), "not a download of this application"),
        (plain(&format!("{SCHEMA}; PRAGMA user_version = 2")), "a later version"),
        (with("CREATE TABLE t(other)"), "table t"),
        (with(&format!("PRAGMA page_size = 8192; {SCHEMA}")), "4096 bytes"),
        (with(&format!("{SCHEMA}; {}", fill(1100))), "quota"),
    ] {
        let refusal = upload(&mut vault, &[SCHEMA], &file).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
        assert_eq!(
            (world.head(), world.names(), rows(&mut vault).unwrap()),
            (head, names.clone(), 1)
        );
    }
    add_row(&mut vault);
    assert_intact(&mut world.open());
}
