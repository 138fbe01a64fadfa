//! What the owner's commands do to a program's data.

use standby_testkit::files_under;

use super::*;

fn holds(dir: &Path, text: &str) -> bool {
    files_under(dir).iter().any(|file| fs::read_to_string(file).is_ok_and(|it| it == text))
}

#[test]
fn erasing_deletes_the_data_and_a_copy_that_was_kept_but_nobody_elses() {
    let dev = dev(FILE, &[]);
    let mut eve = Notes::of(&dev.profile("eve", "customer"));
    eve.ask("set eve's");
    let mut notes = Notes::bob(&dev);
    notes.ask("set old");
    fs::write(dev.standby.path("break-deprovision"), "").unwrap();
    notes.log_out();
    wait_for_status(&dev, "for bob, deprovision exited");
    wait_until_gone(&dev, "bob");
    fs::remove_file(dev.standby.path("break-deprovision")).unwrap();
    fs::write(dev.path("data/notes/users/bob/note"), "old").unwrap();

    dev.standby.line("user erase bob --yes --data=.").fails_with("holds no data of notes");
    let erased = dev.standby.line("user erase bob --yes");
    assert!(erased.succeeded && erased.stderr.is_empty(), "{erased:?}");
    assert!(!holds(&dev.path("data"), "old"));
    dev.standby.line("user reopen bob").ok();
    assert_eq!(Notes::bob(&dev).ask("get"), "none");
    assert_eq!(eve.ask("get"), "eve's");
}

#[test]
fn erasing_ends_a_running_instance_and_the_reopened_account_keeps_its_new_data() {
    let dev = dev(FILE, &[]);
    let mut notes = Notes::bob(&dev);
    notes.ask("set old");
    dev.standby.line("user erase bob --yes").ok();
    assert_eq!(notes.try_ask("set lost"), None);
    assert!(!holds(&dev.path("data"), "old"));
    dev.standby.line("user reopen bob").ok();
    for expected in ["none", "new"] {
        let mut notes = Notes::bob(&dev);
        assert_eq!(notes.ask("get"), expected);
        notes.ask("set new");
        notes.log_out();
        wait_until_gone(&dev, "bob");
    }
}

#[test]
fn data_that_was_erased_from_afar_is_deleted_by_its_instance_or_by_the_next() {
    let cluster = cluster(FILE, 1);
    let (data, login) =
        (cluster.standby.path("data"), |user| Notes::of(&cluster.profile(user, "customer")));
    let mut bob = login("bob");
    bob.ask("set bob's");
    let mut eve = login("eve");
    eve.ask("set eve's");
    fs::write(cluster.standby.path("break-deprovision"), "").unwrap();
    eve.ask("print in eve");
    eve.ask("print out");
    drop(eve);
    wait_until("eve's end", || cluster.wrappers[0].log().contains("for eve, deprovision exited"));
    fs::remove_file(cluster.standby.path("break-deprovision")).unwrap();

    cluster.owner("user erase bob --yes").fails_with("--data");
    for user in ["bob", "eve"] {
        cluster.owner(&format!("user erase {user} --yes --store=data")).ok();
        cluster.owner(&format!("user reopen {user}")).ok();
    }
    assert_eq!(login("eve").ask("get"), "none");
    assert_eq!(bob.answer(), None);
    assert_eq!(login("bob").ask("get"), "none");
    assert!(!holds(&data, "bob's") && !holds(&data, "eve's"));
}

#[test]
fn a_directory_that_was_deleted_by_hand_locks_nobody_out() {
    let dev = dev(FILE, &[]);
    let mut notes = Notes::bob(&dev);
    notes.ask("set kept");
    fs::remove_dir_all(dev.path("data/notes/users")).unwrap();
    notes.log_out();
    wait_until_gone(&dev, "bob");
    assert_eq!(Notes::bob(&dev).ask("get"), "kept");
}

#[test]
fn a_backup_and_a_restore_say_that_they_lack_the_data_and_delete_none_of_it() {
    let dev = dev(FILE, &[]);
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("user reopen bob").ok();
    let mut notes = Notes::bob(&dev);
    notes.ask("set kept");
    notes.log_out();
    wait_until_gone(&dev, "bob");
    for command in ["store backup saved", "store restore saved --yes"] {
        let said = dev.standby.line(command).ok();
        assert!(said.contains("holds no data of notes") && !said.contains("complete"), "{said}");
    }
    assert_eq!(Notes::bob(&dev).ask("get"), "kept");
}

#[test]
fn data_of_a_later_format_is_neither_erased_nor_used() {
    let dev = dev(FILE, &[]);
    let mut notes = Notes::bob(&dev);
    notes.ask("set kept");
    notes.log_out();
    wait_until_gone(&dev, "bob");
    wait_until("a spare", || !dev.pids("state", "ready").is_empty());
    fs::write(dev.path("data/notes/format-2"), "").unwrap();
    dev.standby.line("user erase bob --yes").fails_with("needs a newer standby");
    assert!(holds(&dev.path("data"), "kept"));
    // The spare that is there already has seen only the old mark.
    assert_eq!(Notes::of(&dev.profile("eve", "customer")).try_ask("get"), None);
    wait_for_status(&dev, "needs a newer standby");
    assert!(!dev.path("data/notes/users/eve").exists());
    assert!(dev.path("data/notes/format-1").exists());
}
