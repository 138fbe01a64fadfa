//! Storage that a hostile host cannot lose, roll back or fork.

mod account;
mod backups;
mod behind;
mod bystanders;
mod choices;
mod crashes;
mod fixture;
mod forks;
mod going_back;
mod hostile_store;
mod keys;
mod latecomers;
mod mistakes;
mod newer;
mod overlaps;
pub(crate) mod owner_at_work;
mod quotas;
mod release;
mod replicas;
mod retired_secrets;
pub(crate) mod rig;
mod seaweed;
mod stores;
mod upkeep;
mod visitor;
mod wrong_store;

use std::{
    fs,
    path::{Path, PathBuf},
};

use standby_proto::storage::BlobId;
use standby_testkit::{Dev, Signal, files_under};

use self::visitor::Visitor;

const SMALL: [&str; 2] = ["--wrappers=1", "--standby=1"];

fn customer(dev: &Dev, user: &str) -> Visitor {
    Visitor::new(dev.profile(user, "customer"))
}

/// Restarts `dev` with an authority that has lost its state.
fn lose_heads(dev: &mut Dev) {
    dev.server.stop(Signal::TERM);
    remove_state(&dev.path("authority"));
    dev.restart();
}

fn remove_state(authority: &Path) {
    let files = files_under(authority).into_iter();
    files.filter(|file| file.to_string_lossy().contains("/state.")).for_each(|file| {
        fs::remove_file(file).unwrap();
    });
}

/// In any folder below `dir`. The latest comes last.
fn blobs_under(dir: &Path) -> Vec<PathBuf> {
    let id = |file: &PathBuf| file.file_name()?.to_str()?.parse::<BlobId>().ok();
    let mut blobs = Vec::from_iter(files_under(dir).into_iter().filter(|it| id(it).is_some()));
    blobs.sort_by_key(id);
    blobs
}

fn contents(dir: &Path) -> Vec<Vec<u8>> {
    files_under(dir).iter().map(|file| fs::read(file).unwrap()).collect()
}

/// Flips the bit that is `from_end` bytes before the end of a file.
fn rot(file: &Path, from_end: usize) {
    let mut bytes = fs::read(file).unwrap();
    *bytes.iter_mut().nth_back(from_end).unwrap() ^= 1;
    fs::write(file, bytes).unwrap();
}

/// Makes a store's `home` of one account hold just what a backup's has.
fn put_back_by_hand(saved: &Path, home: &Path) {
    _ = fs::remove_dir_all(home);
    fs::create_dir_all(home).unwrap();
    for blob in blobs_under(saved) {
        fs::copy(&blob, home.join(blob.file_name().unwrap())).unwrap();
    }
}
