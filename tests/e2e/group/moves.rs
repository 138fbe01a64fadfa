//! A deployment moves into a group, and out again.

use std::net::SocketAddr;

use standby_testkit::{Cluster, Etcd, Group, Raw, own_address, wait_until};

use super::{count, write};
use crate::{AVERAGE, readings, standby};

/// Its wrapper knows the members' addresses too.
fn with_blank_members() -> (Cluster, Group) {
    let addresses: [SocketAddr; 3] = [(); 3].map(|()| own_address());
    let known = format!("--authority={}", addresses.map(|it| it.to_string()).join(","));
    let cluster = Cluster::start(standby(), &[&[&known]]);
    cluster.add_users(&["bob", "eve"]);
    cluster.owner("user revoke eve").ok();
    write(&cluster.profile("bob", "customer"), 0..2);
    let group = Group::blank(cluster.standby.clone(), addresses, |_| Vec::new());
    (cluster, group)
}

/// A session lasts through both moves, since its lease moves too.
fn there_and_back(cluster: &mut Cluster, group: &Group, from: &str) {
    let mut bob = Raw::logged_in(&cluster.profile("bob", "customer"));
    group.owner(&format!("group provision {from}")).ok();
    cluster.owner("policy show").fails_with("moved to a group");
    cluster.authority.kill();
    bob.post("/v1/metrics", &readings(2..3, 1.0)).ok();
    assert_eq!(count(&cluster.profile("eve", "customer")), Err(403));
    group.owner("group provision").fails_with("has a group already");

    group.owner("group retire --state=back.db").fails_with("--yes");
    group.owner("group retire --state=keys/policy.toml --yes").fails_with("is in the way");
    group.owner("group retire --state=absent/back.db --yes").fails_with("absent/back.db");
    bob.post("/v1/metrics", &readings(3..4, 1.0)).ok();
    group.owner("group retire --state=back.db --yes").ok();
    wait_until("blank members", || group.members().iter().all(|it| it["state"] == "blank"));
    group.owner(&format!("group provision {from}")).fails_with("out of date");
    cluster.authority.arguments.retain(|it| !it.starts_with("--etcd"));
    cluster.authority.arguments.push("--state=back.db".into());
    cluster.authority.restart();
    assert_eq!(bob.get(AVERAGE).ok()["count"], 4);
    assert_eq!(count(&cluster.profile("eve", "customer")), Err(403));
    let audit = cluster.owner("audit").ok();
    assert!(["user revoke", "group provision", "group retire"].iter().all(|it| audit.contains(it)));
}

#[test]
fn from_its_file_and_back() {
    let (mut cluster, group) = with_blank_members();
    group.owner("group provision").fails_with("give --state");
    there_and_back(&mut cluster, &group, "--state=keys/authority/state.db");
    // The file that was moved is stale now, and a group without it would lack every head.
    group.owner("group provision").fails_with("give --state");
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn from_etcd_and_back() {
    let ((mut cluster, group), etcd) = (with_blank_members(), Etcd::start(1, &[]));
    cluster.move_to(&etcd);
    there_and_back(&mut cluster, &group, &etcd.options().join(" "));
    cluster.authority.arguments.push("--etcd-prefix=/again".into());
    let mut arguments = cluster.authority.arguments.clone();
    arguments.extend(etcd.options().into_iter().chain(["--move-to-etcd".into()]));
    cluster.standby.run(&Vec::from_iter(arguments.iter().map(String::as_str))).ok();
    cluster.authority.arguments = arguments;
    cluster.authority.arguments.retain(|it| it != "--move-to-etcd" && it != "--state=back.db");
    cluster.authority.restart();
    assert_eq!(count(&cluster.profile("bob", "customer")), Ok(4));
}

#[test]
fn the_old_authority_serves_on_until_every_member_is_there_and_the_command_then_resumes() {
    let (cluster, mut group) = with_blank_members();
    let line = "group provision --state=keys/authority/state.db";
    group.hosts[2].kill();
    group.owner(&format!("{line} --wait=2s")).fails_with("of 3 members have joined");
    cluster.owner("policy show").ok();
    group.owner("policy show").fails_with("not open yet");
    group.hosts[2].restart();
    group.owner(line).ok();
    assert_eq!(count(&cluster.profile("bob", "customer")), Ok(2));
}
