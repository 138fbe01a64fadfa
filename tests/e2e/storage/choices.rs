//! The commands that a recovery's warnings give are safe to paste, however much later.

use std::{fs, path::PathBuf};

use standby_testkit::{Dev, wait_until};

use super::{SMALL, blobs_under, customer, lose_heads, rot, visitor::METRICS};
use crate::{dev, readings};

/// The command that a recovery gives in its one warning, which must have these words.
#[track_caller]
pub(super) fn remedy(dev: &Dev, words: &str) -> String {
    let report = dev.standby.line("store recover --yes");
    assert!(report.stderr.contains(words), "{report:?}");
    report.advice()
}

fn latest(dev: &Dev) -> PathBuf {
    blobs_under(&dev.path("store/meter/bob")).pop().unwrap()
}

#[test]
fn a_choice_takes_nothing_that_the_user_has_written_since_unless_it_is_told_to() {
    let mut dev = dev(&SMALL);
    let mut bob = customer(&dev, "bob");
    bob.write(0..5000, 1.0);
    dev.standby.line("store recover --yes").ok();
    let late = bob.attempt("POST", METRICS, &readings(5000..5009, 1.0).to_string()).unwrap();
    late.expect_error(409, "superseded");
    let choice = remedy(&dev, "logs in");
    let unswept = (latest(&dev), fs::read(latest(&dev)).unwrap());
    // So many readings came first that this deletes nothing which the choice needs.
    bob.write(6000..6001, 1.0);
    bob.leave();
    wait_until("the sweep", || !unswept.0.exists());
    fs::write(unswept.0, unswept.1).unwrap();

    dev.standby.line(&choice).fails_with("meter/bob has written since");
    assert_eq!(bob.average().0, 5001);
    lose_heads(&mut dev);
    dev.standby.line(&choice).fails_with("meter/bob has written since");
    dev.standby.line(&format!("{choice} --discard-later")).ok();
    assert_eq!(bob.average().0, 5009);
}

#[test]
fn a_commit_that_lacks_a_blob_is_named_when_it_is_the_latest_and_cannot_be_chosen() {
    let mut dev = dev(&SMALL);
    let needed = a_blob_that_the_latest_commit_needs(&dev);
    fs::remove_file(needed).unwrap();
    let choose = format!("store recover --yes --discard-later --choose {}", latest(&dev).display());
    dev.standby.line(&choose).fails_with("lacks blobs");

    lose_heads(&mut dev);
    let choice = remedy(&dev, "give it up");
    assert_eq!(remedy(&dev, "give it up"), choice);
    dev.standby.line(&choice).ok();
    assert_eq!(customer(&dev, "bob").average().0, 5000);
}

#[test]
fn giving_up_a_damaged_commit_gives_up_no_write_that_came_after_the_warning() {
    let dev = dev(&SMALL);
    let needed = a_blob_that_the_latest_commit_needs(&dev);
    let blob = fs::read(&needed).unwrap();
    fs::remove_file(&needed).unwrap();
    let choice = remedy(&dev, "give it up");
    fs::write(&needed, blob).unwrap();
    let mut bob = customer(&dev, "bob");
    bob.write(25_001..25_002, 1.0);
    fs::remove_file(&needed).unwrap();
    dev.standby.line(&choice).fails_with("meter/bob has written since");
}

#[test]
fn an_altered_root_is_not_offered_as_its_own_remedy() {
    let dev = dev(&SMALL);
    let mut bob = customer(&dev, "bob");
    bob.write(0..5000, 1.0);
    bob.write(5000..5001, 1.0);
    bob.leave();
    rot(&latest(&dev), 20);
    dev.standby.line(&remedy(&dev, "give it up")).ok();
    assert_eq!(bob.average().0, 5000);
}

fn a_blob_that_the_latest_commit_needs(dev: &Dev) -> PathBuf {
    let mut bob = customer(dev, "bob");
    bob.write(0..5000, 1.0);
    bob.write(5000..25_000, 1.0);
    let needed = latest(dev);
    bob.write(25_000..25_001, 1.0);
    bob.leave();
    needed
}
