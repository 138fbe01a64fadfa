//! What a hostile host does to stored files is refused by name, until it is undone.

use std::{fs, path::Path};

use standby_testkit::{Dev, Raw, Signal, copy_tree, files_under, signal, wait_until};

use super::visitor::Visitor;
use crate::{AVERAGE, dev};

const AVERAGE_OF_BOB: &str = "average --json --profile=.standby/users/bob/customer";

#[test]
fn every_tampering_is_refused_and_putting_the_files_back_restores_service() {
    let dev = dev(&["--wrappers=1"]);
    dev.add_users(&["carol"]);
    let (home, kept) = (dev.path("store/meter/bob"), |name| dev.standby.path(name));
    let mut bob = Visitor::new(dev.profile("bob", "customer"));
    Visitor::new(dev.profile("carol", "meter")).write(0..5, 7.0);
    bob.write(0..3000, 1.0);
    settle(&dev, &mut bob);
    copy_tree(&home, &kept("yesterday"));
    bob.write(3000..3001, 1.0);
    settle(&dev, &mut bob);
    copy_tree(&home, &kept("today"));

    let blobs = files_under(&home);
    let size = |path: &Path| fs::metadata(path).map_or(0, |file| file.len());
    let (root, bulk) = (blobs.last().unwrap(), blobs.iter().max_by_key(|blob| size(blob)).unwrap());
    assert_ne!(root, bulk);
    let edit = |path: &Path, change: fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    };
    let foreign = files_under(&dev.path("store/meter/carol")).pop().unwrap();
    let cases: [(&str, &dyn Fn()); 10] = [
        ("corrupt", &|| edit(root, |bytes| *bytes.iter_mut().nth_back(20).unwrap() ^= 1)),
        ("corrupt", &|| edit(bulk, |bytes| bytes.iter_mut().step_by(4116).for_each(|b| *b ^= 1))),
        ("corrupt", &|| edit(root, |bytes| bytes.truncate(bytes.len() - 100))),
        ("corrupt", &|| edit(bulk, Vec::clear)),
        ("corrupt", &|| fs::remove_file(bulk).unwrap()),
        ("rollback", &|| fs::remove_file(root).unwrap()),
        ("corrupt", &|| {
            for (from, to) in [(root, &kept("swap")), (bulk, root), (&kept("swap"), bulk)] {
                fs::rename(from, to).unwrap();
            }
        }),
        ("corrupt", &|| _ = fs::copy(&foreign, root).unwrap()),
        ("rollback", &|| copy_tree(&kept("yesterday"), &home)),
        ("rollback", &|| fs::remove_dir_all(&home).unwrap()),
    ];
    // Both ends fall inside an hour, so that roll-ups alone cannot answer.
    let range = "from=1700000060&to=1700090060";
    let command = format!("{AVERAGE_OF_BOB} --{}", range.replace('&', " --"));
    for (code, tamper) in cases {
        tamper();
        let mut session = Raw::connect(&dev.profile("bob", "customer"));
        let mut answer = session.login(None);
        if answer.status == 200 {
            answer = session.get(&format!("{AVERAGE}?{range}"));
            session.logout();
        }
        assert!(answer.expect_error(409, code).contains("blob "));
        settle(&dev, &mut bob);
        dev.standby.line(&command).fails_with("Tell the service's owner");
        copy_tree(&kept("today"), &home);
        settle(&dev, &mut bob);
        assert_eq!(dev.standby.line(&command).json()["count"], 1500);
        settle(&dev, &mut bob);
    }
}

#[test]
fn a_receipt_exposes_a_rollback_of_the_authority_too_even_after_other_writes() {
    let mut dev = dev(&["--wrappers=1"]);
    let mut meter = Visitor::new(dev.profile("bob", "meter"));
    meter.write(0..1, 1.0);
    let copy = |dev: &mut Dev, from: &str, to: &str| {
        dev.server.stop(Signal::TERM);
        for part in ["store", "authority"] {
            copy_tree(&dev.path(from).join(part), &dev.path(to).join(part));
        }
        dev.restart();
    };
    copy(&mut dev, "", "../yesterday");
    let receipt = meter.write(1..2, 1.0)["receipt"].clone();
    assert_eq!(dev.standby.line(AVERAGE_OF_BOB).json()["count"], 2);
    copy(&mut dev, "", "../today");
    copy(&mut dev, "../yesterday", "");
    for minute in 5..8 {
        meter.show(&receipt).expect_error(409, "rollback");
        dev.standby.line(AVERAGE_OF_BOB).fails_with("rolled back");
        meter.write(minute..minute + 1, 1.0);
    }
    copy(&mut dev, "../today", "");
    assert_eq!(dev.standby.line(AVERAGE_OF_BOB).json()["count"], 2);
}

/// Leaves bob no instance, and so no cache.
fn settle(dev: &Dev, bob: &mut Visitor) {
    bob.leave();
    dev.pids("user", "bob").into_iter().for_each(|pid| signal(pid, Signal::KILL));
    wait_until("the instance to end", || dev.pids("user", "bob").is_empty());
}
