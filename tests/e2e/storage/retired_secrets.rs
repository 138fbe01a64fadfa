//! Keys that need a retired vault secret: a restore locks nobody out, and a recovery leaves nobody out.

use std::fs;

use standby_testkit::{Cluster, Signal, files_under};

use super::visitor::Visitor;
use crate::standby;

const STORE: &str = "--store=store";

fn first_secret(cluster: &Cluster) -> String {
    let policy = fs::read_to_string(cluster.standby.path("keys/policy.toml")).unwrap();
    policy.split_once("vault_secrets = { 1 = \"").unwrap().1[..64].to_owned()
}

/// Uploads a policy with these versions of the secret, and the other one retired.
fn keep_secrets(cluster: &Cluster, first: &str, versions: &[u32]) {
    let secret = |version| if version == 1 { first.to_owned() } else { "2".repeat(64) };
    let kept = Vec::from_iter(versions.iter().map(|&v| format!("{v} = \"{}\"", secret(v))));
    let retired = if versions.contains(&1) { "" } else { "1" };
    let line = |line: &str| match line.split_once(" = ") {
        Some(("serial", rest)) => {
            let serial: u64 = rest.split(' ').next().unwrap().parse().unwrap();
            format!("serial = {}\n", serial + 1)
        }
        Some(("retired_vault_secrets", _)) => String::new(),
        Some(("vault_secrets", _)) => format!(
            "vault_secrets = {{ {} }}\nretired_vault_secrets = [{retired}]\n",
            kept.join(", ")
        ),
        _ => format!("{line}\n"),
    };
    let file = cluster.standby.path("keys/policy.toml");
    let policy: String = fs::read_to_string(&file).unwrap().lines().map(line).collect();
    fs::write(file, policy).unwrap();
    cluster.owner("policy upload").ok();
}

#[test]
fn a_restore_that_would_lock_out_a_working_key_names_the_secret_to_put_back() {
    let cluster = Cluster::start(standby(), &[&[STORE]]);
    cluster.add_users(&["bob"]);
    let first = &first_secret(&cluster);
    let bob = || Visitor::new(cluster.profile("bob", "customer"));
    let back_up = |to| cluster.owner(&format!("store backup {to} {STORE}")).ok();
    let restore = |from| cluster.owner(&format!("store restore {from} --yes {STORE}"));

    bob().write(0..1, 1.0);
    back_up("only-first");
    keep_secrets(&cluster, first, &[1, 2]);
    back_up("unmoved");
    bob().write(1..2, 1.0);
    back_up("moved");
    bob().write(2..3, 1.0);
    keep_secrets(&cluster, first, &[2]);
    for backup in ["unmoved", "only-first"] {
        restore(backup).fails_with("version 1 of `apps.meter.vault_secrets`");
    }
    keep_secrets(&cluster, &"3".repeat(64), &[1, 2]);
    restore("unmoved").fails_with("retired or changed");
    keep_secrets(&cluster, first, &[2]);
    assert_eq!(bob().average().0, 3);

    // The meter's key was never used, and so is locked out with or without this.
    restore("moved").ok();
    assert_eq!(bob().average().0, 2);

    keep_secrets(&cluster, first, &[1, 2]);
    restore("unmoved").ok();
    assert_eq!(bob().average().0, 1);
}

#[test]
fn a_user_who_was_absent_for_a_retirement_is_recovered_with_the_others_and_can_be_erased() {
    let mut cluster = Cluster::start(standby(), &[&[STORE]]);
    cluster.add_users(&["bob", "absent"]);
    let first = first_secret(&cluster);
    Visitor::new(cluster.profile("absent", "customer")).write(0..1, 1.0);
    keep_secrets(&cluster, &first, &[2]);
    Visitor::new(cluster.profile("bob", "customer")).write(0..1, 1.0);

    cluster.authority.stop(Signal::TERM);
    let files = files_under(&cluster.standby.path("keys/authority"));
    let state = files.iter().filter(|file| file.to_string_lossy().contains("state.db"));
    state.for_each(|file| fs::remove_file(file).unwrap());
    cluster.authority.restart();
    cluster.owner("policy upload").ok();
    let report = cluster.owner(&format!("store recover --yes {STORE}")).ok();
    assert!(report.contains("Databases: 2."), "{report}");
    cluster.owner(&format!("user erase absent --yes {STORE}")).ok();
    assert!(files_under(&cluster.standby.path("store/meter/absent")).is_empty());
}
