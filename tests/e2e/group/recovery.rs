//! The group loses its majority, and the owner starts another.

use std::fs;

use standby_testkit::{
    Group, Signal, copy_tree, http_get, own_address, signal, wait_for, wait_until,
};

use super::{count, kill, serving, write};
use crate::dev;

#[test]
fn the_group_stops_and_says_what_to_run_and_that_brings_back_every_write() {
    let dev = dev(&["--authority-members=3"]);
    let (bob, status) =
        (dev.profile("bob", "customer"), || dev.server.page("/v1/status")["authority"].take());
    write(&bob, 0..5);
    dev.standby.line("group recover --yes").fails_with("may need no recovery");
    let pids = Vec::from_iter(
        status()["members"].as_array().unwrap().iter().map(|it| it["pid"].as_u64().unwrap() as u32),
    );
    // So that neither is replaced before the other dies.
    pids[..2].iter().for_each(|pid| signal(*pid, Signal::STOP));
    pids[..2].iter().for_each(|pid| kill(*pid));
    wait_until("the group to stop", || status()["stopped"] == true);
    wait_until("the log to say so", || {
        dev.server.log().contains("must run `standby group recover`")
    });
    assert!(http_get(dev.server.admin, "/readyz").is_none());
    assert!(dev.standby.line("group status").stderr.contains("standby group recover"));
    dev.standby.line("group recover").fails_with("--yes");

    let recovered = dev.standby.line("group recover --yes");
    assert!(recovered.stderr.contains("only hidden"), "{recovered:?}");
    assert!(recovered.ok().contains("survivor"));
    assert_eq!(count(&bob), Ok(5));
    write(&bob, 5..6);
}

#[test]
fn an_old_checkpoint_undoes_no_write_revocation_erasure_or_policy() {
    let mut group = serving(&["bob", "eve", "gone", "back", "anew"]);
    let standby = group.standby.clone();
    let profile = |user: &str| {
        standby_client::Profile::load(&standby.path(format!("users/{user}/customer"))).unwrap()
    };
    _ = ["bob", "gone", "back"].map(|user| write(&profile(user), 0..2));
    // A host saves one as its member leaves.
    group.hosts[0].stop(Signal::TERM);
    fs::copy(
        standby.path(format!("hosts/{}/checkpoint", group.hosts[0].address)),
        standby.path("old"),
    )
    .unwrap();
    group.hosts[0].restart();
    group.await_whole();

    write(&profile("bob"), 2..5);
    group.add_users(&["late"]);
    write(&profile("late"), 0..1);
    copy_tree(&standby.path("store/meter/gone"), &standby.path("hoard"));
    for line in [
        "erase gone --store=store --yes",
        "erase back --store=store --yes",
        "reopen back",
        "revoke anew",
    ] {
        group.owner(&format!("user {line}")).ok();
    }
    write(&profile("back"), 10..11);
    fs::rename(standby.path("users/anew"), standby.path("users/stolen")).unwrap();
    group.add_users(&["anew"]);
    _ = ["operator", "trust"]
        .map(|it| copy_tree(&standby.path("keys").join(it), &standby.path("desk").join(it)));
    standby.line(&format!("user revoke eve --dir=desk --authority={}", group.authority())).ok();
    group.rewrite_policy("max_leases = 10000", "max_leases = 77");
    group.owner("policy upload").ok();

    group.hosts.iter_mut().for_each(|host| host.kill());
    group.hosts.iter_mut().for_each(|host| host.restart());
    fs::remove_dir_all(standby.path("store/meter/gone")).unwrap();
    copy_tree(&standby.path("hoard"), &standby.path("store/meter/gone"));
    group.owner("group provision").fails_with("has a group already");
    let line = "group recover --checkpoint=old --logbook=desk/logbook.jsonl --yes";
    group.owner(&line.replace("=old", "=odl")).fails_with("checkpoint odl is missing");
    fs::create_dir(standby.path("theirs")).unwrap();
    fs::write(standby.path("theirs/standby-store"), "ab".repeat(32)).unwrap();
    group.owner("group recover --store=theirs").fails_with(&"ab".repeat(32));
    fs::write(standby.path("torn"), "\n{\"revoked\":{\"revoc").unwrap();
    group.owner(&format!("{line} --logbook=torn")).fails_with("line 2 is damaged: mend it");
    assert!(group.members().iter().all(|member| member["state"] == "blank"));
    group.owner(line).fails_with("waits for its heads");
    group.owner("user list").fails_with("serves nobody until");
    assert!(group.owner(&format!("{line} --store=store")).ok().contains("checkpoint old "));
    let listed = group.owner("user list --json").json();
    let late = listed["users"].as_array().unwrap().iter().find(|user| user["name"] == "late");
    assert_eq!(late.unwrap()["state"], "unknown");

    let found =
        ["bob", "late", "back", "anew", "stolen", "eve", "gone"].map(|user| count(&profile(user)));
    assert_eq!(found, [Ok(5), Ok(1), Ok(1), Ok(0), Err(403), Err(403), Err(403)]);
    assert_eq!(group.owner("policy show --json").json()["policy"]["apps"][0]["max_leases"], 77);
}

#[test]
fn a_group_that_was_only_hidden_is_never_renewed_and_its_checkpoints_are_refused() {
    let hidden = serving(&["bob"]);
    write(&hidden.profile("bob", "customer"), 0..2);
    let new = Group::blank(hidden.standby.clone(), [(); 3].map(|()| own_address()), |_| Vec::new());
    fs::write(new.standby.path("junk"), "standby checkpoint 1\n".repeat(9)).unwrap();
    let recovered = new.owner("group recover --checkpoint=junk --store=store --days=30 --yes");
    assert!(
        recovered.succeeded && recovered.stderr.contains("junk cannot be used"),
        "{recovered:?}"
    );

    hidden.owner("group renew").fails_with("no working member of this deployment's group");
    let renew_by = |group: &Group| group.members()[0]["renew_by"].as_str().unwrap().to_owned();
    let (old, first) = (renew_by(&hidden), renew_by(&new));
    new.owner("group renew --days=95").ok();
    wait_until("the new keys", || renew_by(&new) > old);
    assert!(first < old && renew_by(&hidden) == old);

    let theirs = format!("hosts/{}/checkpoint", hidden.hosts[0].address);
    wait_for("a checkpoint", || fs::metadata(new.standby.path(&theirs)).ok());
    let offered = hidden.owner(&format!("group recover --checkpoint={theirs}"));
    assert!(offered.stderr.contains("it is of the group"), "{offered:?}");
}

#[test]
fn a_second_run_takes_up_a_later_checkpoint_and_a_logbook_that_the_first_lacked() {
    let mut group = serving(&["gone"]);
    let (standby, gone) = (group.standby.clone(), group.profile("gone", "customer"));
    write(&gone, 0..2);
    copy_tree(&standby.path("store/meter/gone"), &standby.path("hoard"));
    group.hosts[0].stop(Signal::TERM);
    let saved = standby.path(format!("hosts/{}/checkpoint", group.hosts[0].address));
    fs::copy(saved, standby.path("later")).unwrap();
    group.hosts[0].restart();
    group.await_whole();
    group.owner("user erase gone --store=store --yes").ok();
    fs::rename(standby.path("keys/logbook.jsonl"), standby.path("theirs.jsonl")).unwrap();
    fs::remove_dir_all(standby.path("store/meter/gone")).unwrap();
    copy_tree(&standby.path("hoard"), &standby.path("store/meter/gone"));
    group.hosts.iter_mut().for_each(|host| host.kill());
    group.hosts.iter_mut().for_each(|host| host.restart());

    let recover = |options: &str| group.owner(format!("group recover --yes {options}").trim_end());
    recover("").fails_with("waits for its heads");
    recover("--checkpoint=later").fails_with("waits for its heads");
    recover("").fails_with("give that --checkpoint again");
    group.owner("store recover --store=store --yes").ok();
    recover("--checkpoint=later --logbook=theirs.jsonl").fails_with("waits for its heads");
    recover("--checkpoint=later --store=store").ok();
    assert_eq!(count(&gone), Err(403));
    assert!(group.owner("audit").ok().contains("user enrol"));
}
