//! Who gets no secret, and gives no order.

use std::fs;

use standby_testkit::{Group, StandIn, copy_tree, own_address, wait_until};

use crate::standby;

fn three() -> [std::net::SocketAddr; 3] {
    [(); 3].map(|()| own_address())
}

#[test]
fn the_owner_gives_nothing_to_code_that_the_policy_does_not_name() {
    let standby = standby();
    Group::init(&standby);
    let other = Group::variant(&standby, "other", "");
    let group = Group::blank(standby, three(), |_| vec![other.clone()]);
    let entry = group.accept(&[other]);
    group.rewrite_policy(&format!("{entry},"), "");
    group.owner("group provision").fails_with("is not to be trusted");
    group.rewrite_policy("[authority]\naccept.enclaves = []", "");
    group.owner("group provision").fails_with("has no `authority.accept`");
    assert!(group.members().iter().all(|it| it["state"] == "blank"));
}

#[test]
fn other_code_cannot_join_until_the_policy_names_it() {
    let mut group = Group::start(standby(), &[]);
    let options =
        [Group::variant(&group.standby, "other", ""), format!("--peer={}", group.authority())];
    group.hosts.push(group.start_host(own_address(), &options));
    wait_until("the refusal", || group.hosts[3].log().contains("in `authority.accept`"));
    assert_eq!(group.members()[3]["state"], "blank");
    group.accept(&options);
    group.owner("policy upload").ok();
    wait_until("it to join", || group.members()[3]["stage"] == "open");
}

#[test]
fn a_second_group_of_the_hosts_has_no_secret_and_neither_side_takes_the_others_members() {
    let (ours, theirs) = (Group::start(standby(), &[]), Group::start(standby(), &[]));
    theirs.rewrite_policy("[apps.meter]", &StandIn::entry(1));
    theirs.owner("policy upload").ok();
    let fooled =
        ours.standby.line(&format!("policy show --dir=keys --authority={}", theirs.authority()));
    fooled.fails_with("invalid peer certificate");

    // Our code, which the host's own owner would gladly accept.
    let mut blank = Group::blank(ours.standby.clone(), three(), |_| {
        vec![format!("--peer={}", theirs.authority())]
    });
    let entry = ours.accept(&[]);
    theirs.rewrite_policy(
        "accept.enclaves = [{ mrenclave",
        &format!("accept.enclaves = [{entry}, {{ mrenclave"),
    );
    fs::remove_file(theirs.standby.path("keys/owner/group.json")).unwrap();
    copy_tree(&ours.standby.path("keys/simulator"), &theirs.standby.path("keys/simulator"));
    let line = format!("group provision --dir=keys --authority={}", blank.authority());
    theirs.standby.line(&line).fails_with("under no root that this member was built with");
    assert!(blank.members().iter().all(|it| it["state"] == "blank"));
    blank.hosts.clear();
}

#[test]
fn only_the_owner_renews_or_retires_and_only_an_operator_vouches_for_the_time() {
    let group = Group::start(standby(), &[]);
    let path = |name: &str| group.standby.path("keys").join(name);
    group.owner("group time").ok();
    assert!(group.owner("audit").ok().contains("group time"));
    fs::copy(path("operator/key.pem"), path("owner/key.pem")).unwrap();
    for line in ["group renew", "group retire --yes"] {
        group.owner(line).fails_with("only the owner's key");
    }
    fs::copy(path("authority/online-clients.pem"), path("operator/key.pem")).unwrap();
    group.owner("group time").fails_with("not an operator's");
    group.owner("group status").ok();
}

#[test]
fn a_host_with_bad_options_says_which() {
    let standby = standby();
    Group::init(&standby);
    let simulated = "--simulate=keys/simulator/quoter";
    for (options, words) in [
        ("--peer=a:1".to_owned(), "give --simulate"),
        (format!("--peer=a {simulated}"), "HOST:PORT"),
        (format!("--peer=a:1 --listen=0.0.0.0:0 {simulated}"), "give --advertise"),
        (format!("--peer=a:1 --checkpoint=keys {simulated}"), "is a directory"),
        (format!("--peer=a:1 --launcher=gramine-direct {simulated}"), "standby-member"),
    ] {
        standby.line(&format!("member --trust=keys/trust {options}")).fails_with(words);
    }
}
