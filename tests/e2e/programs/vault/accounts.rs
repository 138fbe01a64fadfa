//! The vault's promises and the owner's orders, for a program's account.

use standby_testkit::copy_tree;

use super::*;

fn bob(cluster: &Cluster) -> Notes {
    Notes::of(&cluster.profile("bob", "customer"))
}

/// Ends every instance, with no last commit.
fn restart(cluster: &mut Cluster) {
    cluster.wrappers[0].restart();
    cluster.wrappers[0].wait_until_ready();
    cluster.router.restart();
    cluster.router.wait_until_ready();
}

#[test]
fn an_older_or_altered_store_is_refused_and_the_true_one_opens_again() {
    let mut cluster = cluster(CLERK, 1);
    let [store, older, newer] = ["store", "older", "newer"].map(|name| cluster.standby.path(name));
    let put = |cluster: &mut Cluster, copy: &Path| {
        cluster.wrappers[0].kill();
        fs::remove_dir_all(&store).unwrap();
        copy_tree(copy, &store);
    };
    for (line, copy) in [("append log one", &older), ("append log two", &newer)] {
        let mut held = bob(&cluster);
        held.must(&[line]);
        cluster.wrappers[0].kill();
        copy_tree(&store, copy);
        restart(&mut cluster);
    }
    put(&mut cluster, &older);
    restart(&mut cluster);
    assert_eq!(bob(&cluster).try_ask("cat log"), None);
    wait_until("the owner to hear", || {
        cluster.router.page("/v1/status").to_string().contains("does not open")
    });
    run_as(&cluster.standby, &cluster.profile("bob", "customer"), "console")
        .fails_with("rolled back");

    put(&mut cluster, &newer);
    for blob in files_under(&store.join("notes/bob")) {
        let mut bytes = fs::read(&blob).unwrap();
        bytes.iter_mut().step_by(1000).for_each(|byte| *byte ^= 1);
        fs::write(blob, bytes).unwrap();
    }
    restart(&mut cluster);
    assert_eq!(bob(&cluster).try_ask("cat log"), None);
    put(&mut cluster, &newer);
    restart(&mut cluster);
    assert_eq!(bob(&cluster).ask("cat log"), "onetwo");
}

#[test]
fn of_two_instances_one_commits_and_the_other_answers_nothing_more() {
    let cluster = cluster(CLERK, 2);
    let routers = [0, 1].map(|at| cluster.start_router(&[cluster.wrappers[at].address]));
    let through = |at: usize| {
        let mut profile = cluster.profile("bob", "customer");
        profile.settings_mut().address = routers[at].address.to_string();
        Notes::of(&profile)
    };
    let mut winner = through(0);
    winner.must(&["append log 0"]);
    for (line, log) in [("cat log", "01"), ("append log lost", "011")] {
        let mut loser = through(1);
        assert_eq!(loser.ask("cat log"), log[..log.len() - 1]);
        winner.must(&["append log 1"]);
        assert_eq!(loser.try_ask(line), None, "{line}");
        assert_eq!(winner.ask("cat log"), log);
    }
}

#[test]
fn a_backup_a_restore_of_one_user_a_quota_and_an_erasure_work_as_for_any_account() {
    let cluster = cluster(CLERK, 1);
    let (profile, eve) =
        (cluster.profile("bob", "customer"), || Notes::of(&cluster.profile("eve", "customer")));
    let mut held = bob(&cluster);
    [&mut held, &mut eve()].into_iter().for_each(|it| it.must(&["append log saved"]));
    cluster.owner("store backup backups --store=store").ok();
    [&mut held, &mut eve()].into_iter().for_each(|it| it.must(&["append log -later"]));
    cluster.owner("store restore backups --user=bob --store=store --yes").ok();
    assert_eq!(held.try_ask("cat log"), None);
    assert_eq!([bob(&cluster).ask("cat log"), eve().ask("cat log")], ["saved", "saved-later"]);
    cluster.owner("store check --store=store").ok();

    cluster.edit_policy("max_leases", "quota = \"256 KiB\"\nmax_leases");
    let mut held = bob(&cluster);
    let taken = (0..).take_while(|_| held.ask("grow large 10000") == "ok").count();
    let usage = run_as(&cluster.standby, &profile, "account usage --json").json();
    assert!(
        (15..26).contains(&taken) && usage["bytes"].as_u64() > Some(taken as u64 * 10_000),
        "{taken} {usage}"
    );
    run_as(&cluster.standby, &profile, "key rotate").fails_with("has no keys");
    run_as(&cluster.standby, &profile, "account download bob.db").ok();
    held.must(&["remove large", "append log -room"]);

    run_as(&cluster.standby, &profile, "account upload bob.db --confirm=bob").ok();
    assert_eq!(held.try_ask("append log stale"), None);
    let mut held = bob(&cluster);
    assert_eq!(
        (held.ask("cat log"), held.ask("cat large").len()),
        ("saved".into(), taken * 10_000)
    );

    cluster.owner("user erase bob --store=store --yes").ok();
    assert_eq!([held.answer(), bob(&cluster).try_ask("cat log")], [None, None]);
    cluster.owner("user reopen bob").ok();
    assert_eq!([bob(&cluster).ask("cat log"), eve().ask("cat log")], ["none", "saved-later"]);
}

#[test]
fn an_account_moves_to_the_newest_keyless_secret_at_a_login() {
    let mut cluster = cluster(CLERK, 1);
    for user in ["bob", "eve"] {
        Notes::of(&cluster.profile(user, "customer")).must(&["append log kept"]);
    }
    let policy = fs::read_to_string(cluster.standby.path("keys/policy.toml")).unwrap();
    let first = policy.lines().find(|line| line.starts_with("keyless_secrets")).unwrap();
    let second = format!("keyless_secrets = {{ 2 = \"{}\" }}", "2".repeat(64));
    let both = first.replace("keyless_secrets = {", &second.replace(" }", ","));
    cluster.edit_policy(first, &both);
    restart(&mut cluster);
    assert_eq!(bob(&cluster).ask("cat log"), "kept");
    cluster.edit_policy(&both, &format!("{second}\nretired_keyless_secrets = [1]"));
    restart(&mut cluster);
    assert_eq!(bob(&cluster).ask("cat log"), "kept");
    run_as(&cluster.standby, &cluster.profile("eve", "customer"), "console")
        .fails_with("was retired");
}

#[test]
fn a_request_waits_for_an_authority_that_is_away() {
    let cluster = cluster(CLERK, 1);
    let mut held = bob(&cluster);
    held.must(&["append log one"]);
    signal(cluster.authority.pid(), Signal::STOP);
    held.send(b"append log two\n").unwrap();
    held.0.get_ref().sock.set_read_timeout(Some(Duration::from_millis(300))).unwrap();
    assert!(held.0.fill_buf().is_err(), "answered with no authority");
    held.0.get_ref().sock.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    signal(cluster.authority.pid(), Signal::CONT);
    assert_eq!([held.answer().unwrap(), held.ask("cat log")], ["ok", "onetwo"]);
}
