//! Who gets through the shield, and what the program is given.

use std::net::Shutdown;

use standby_testkit::files_under;

use super::*;

#[test]
fn users_who_come_at_once_each_get_a_program_and_a_port_of_their_own() {
    let dev = dev(FILE, &[]);
    let users: Vec<_> = (0..8).map(|number| format!("user{number}")).collect();
    dev.add_users(&users.iter().map(String::as_str).collect::<Vec<_>>());
    let all_in = std::sync::Barrier::new(users.len());
    std::thread::scope(|scope| {
        for user in &users {
            let (profile, all_in) = (dev.profile(user, "customer"), &all_in);
            scope.spawn(move || {
                let mut notes = Notes::of(&profile);
                let set = notes.try_ask(&format!("set {user}"));
                all_in.wait();
                assert!(set.is_some());
                assert_eq!(Notes::of(&profile).ask("get"), *user);
            });
        }
    });
    assert_eq!(ran(&dev.standby).len(), users.len());
}

#[test]
fn naming_a_user_provisions_nothing_and_leaves_the_instance_for_others() {
    let dev = dev(FILE, &["--max=1"]);
    let (bob, eve) = (dev.profile("bob", "customer"), dev.profile("eve", "customer"));
    let spare = dev.pids("state", "ready");
    let mut stranger = dial(&bob);
    stranger.write_all(&hello(&bob)).unwrap();
    stranger.read_exact(&mut [0]).unwrap();
    drop(stranger);
    for file in [Profile::KEY, Profile::CERTIFICATE] {
        fs::copy(eve.file(file), bob.file(file)).unwrap();
    }
    assert_eq!(Notes::of(&bob).try_ask("get"), None);

    assert_eq!(Notes::of(&eve).ask("get"), "none");
    assert_eq!(dev.pids("user", "eve"), spare);
    assert_eq!(ran(&dev.standby), ["provision eve"]);
}

#[test]
fn a_revoked_certificate_an_erased_account_and_a_foreign_role_get_no_data() {
    let cluster = cluster(FILE, 1);
    let bob = cluster.profile("bob", "customer");
    assert_eq!(Notes::of(&cluster.profile("bob", "meter")).try_ask("get"), None);
    cluster.owner("user erase eve --store=data --yes").ok();
    assert_eq!(Notes::of(&cluster.profile("eve", "customer")).try_ask("get"), None);
    assert!(ran(&cluster.standby).is_empty());

    let mut before = Notes::of(&bob);
    assert_eq!(before.ask("get"), "none");
    cluster.owner("user revoke bob").ok();
    assert_eq!(Notes::of(&bob).try_ask("get"), None);
    let log = cluster.wrappers[0].log();
    for reason in ["notes has no role meter", "the account is erased", "has been revoked"] {
        assert!(log.contains(reason), "{reason}");
    }
}

#[test]
fn a_half_close_passes_through_with_tls_notice_or_without() {
    let dev = dev(&FILE.replace("{port}", "{socket}"), &[]);
    for notice in [true, false] {
        let mut notes = Notes::bob(&dev);
        notes.send(&[&b"count\n"[..], &[0; 3_000_000]].concat()).unwrap();
        let stream = notes.0.get_mut();
        if notice {
            stream.conn.send_close_notify();
            stream.flush().unwrap();
        } else {
            stream.sock.shutdown(Shutdown::Write).unwrap();
        }
        assert_eq!(notes.answer().unwrap(), "3000000");
        assert_eq!(notes.0.read(&mut [0]).unwrap(), 0, "the program's close is a clean one");
    }
}

#[test]
fn the_program_gets_the_policys_secret_and_no_log_file_or_command_line_does() {
    let file = FILE.replace("[session]", "env = { KEY = '<{secret.key}>' }\n[session]");
    let standby = site(&file).with_env("STANDBY_LOG", "trace").with_env("WRAPPERS_OWN", "x");
    let options = [&["dev", "--no-demo", "--wrappers=1"][..], &OPTIONS].concat();
    let mut dev = Dev { server: standby_testkit::Server::start(&standby, &options), standby };
    wait_for_status(&dev, "the policy has no `apps.notes.secrets.key`");
    let mut policy = fs::File::options().append(true).open(dev.path("policy.toml")).unwrap();
    policy.write_all(b"\n[apps.notes.secrets]\nkey = 'swordfish'\n").unwrap();
    dev.restart();
    dev.add_users(&["bob"]);

    let mut notes = Notes::bob(&dev);
    assert_eq!(notes.ask("env KEY"), "<swordfish>");
    assert_eq!(notes.ask("env WRAPPERS_OWN"), "none");
    notes.ask("print swordfish");
    let processes = [notes.pid("pid"), dev.pids("user", "bob")[0]];
    let lines = processes.map(|pid| PathBuf::from(format!("/proc/{pid}/cmdline")));
    for file in files_under(&dev.path("data")).iter().chain(&lines) {
        assert!(!fs::read_to_string(file).unwrap_or_default().contains("swordfish"), "{file:?}");
    }
    notes.log_out();
    wait_until_gone(&dev, "bob");
    assert!(!dev.server.log().contains("swordfish"));
}

#[test]
fn a_changed_file_is_not_admitted_and_does_not_reach_a_running_wrapper() {
    let cluster = cluster(FILE, 1);
    let changed = FILE.replace("[session]", "env = { CHANGED = 'yes' }\n[session]");
    fs::write(cluster.standby.path("notes.toml"), changed).unwrap();
    let other = cluster.start_wrapper(&[&OPTIONS[..], &["--data=data"]].concat());
    let failure =
        wait_for("a refusal", || other.page("/v1/pool")["failure"].as_str().map(String::from));
    assert!(failure.contains("apps.notes.accept"), "{failure}");
    // The second has an instance that started after the change.
    for user in ["bob", "eve"] {
        assert_eq!(Notes::of(&cluster.profile(user, "customer")).ask("env CHANGED"), "none");
    }
}
