//! Programs that cannot start, and what a program starts with.

use super::*;

fn refusal(standby: &Standby) -> Outcome {
    standby.line(&format!("dev {PROGRAM} --log=warn --listen=127.0.0.1:0 --admin=127.0.0.1:0"))
}

#[test]
fn a_program_that_would_bypass_the_shield_never_runs() {
    let standby = site(&CLERK.replace("/clerk", "/other"));
    let other = standby.path("other");
    fs::write(&other, "#!/bin/sh\n").unwrap();
    refusal(&standby).fails_with("put its interpreter first");
    fs::write(&other, standby_stub::PROGRAM).unwrap();
    refusal(&standby).fails_with("statically linked");
    compile(other.clone(), &["-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1"]);
    refusal(&standby).fails_with("another C library");
    fs::write(standby.path("go.c"), "__attribute__((section(\".go.buildinfo\"))) int go = 1;")
        .unwrap();
    compile(other, &[standby.path("go.c").to_str().unwrap()]);
    refusal(&standby).fails_with("written in Go");
}

#[test]
fn the_owner_reads_why_a_program_fails_before_it_has_a_user() {
    for (file, said) in [
        (
            CLERK.replace("\"{port}\"", "\"{port}\", \"extra\""),
            ["notes: usage: clerk PORT", "ended with status 2"],
        ),
        (
            format!("{CLERK}[ready]\npattern = 'never'\ntimeout = '200ms'"),
            ["does not start", "ready"],
        ),
        (
            CLERK.replace("\"{port}\"]", "\"7777\"]\nstdin = '{port}'")
                + "[ready]\ntimeout = '200ms'",
            ["does not start", "did not listen at {port}"],
        ),
    ] {
        let outcome = refusal(&site(&file));
        assert!(
            !outcome.succeeded && said.iter().all(|it| outcome.stderr.contains(it)),
            "{outcome:?}"
        );
    }
}

#[test]
fn the_measurement_covers_the_program_its_file_and_what_it_includes_wherever_they_are() {
    let file = CLERK.replace("max_data", "include = [\"{here}/*.txt\"]\nmax_data");
    let [here, there] = [site(&file), site(&file)];
    here.line("init keys --simulated --domain=standby.test").ok();
    let line = format!("enclave measure {PROGRAM} --trust={}", here.path("keys/trust").display());
    here.line(&line).fails_with("does not exist");
    [&here, &there].iter().for_each(|it| fs::write(it.path("a.txt"), "one").unwrap());
    let mut entries = vec![here.line(&line).ok()];
    assert_eq!(there.line(&line).ok(), entries[0]);
    let clerk = fs::read(here.path("clerk")).unwrap();
    for (name, bytes) in [
        ("a.txt", "two".into()),
        ("vault.toml", (file + "#").into()),
        ("clerk", [&clerk[..], b"0"].concat()),
    ] {
        fs::remove_file(here.path(name)).and(fs::write(here.path(name), bytes)).unwrap();
        let entry = here.line(&line).ok();
        assert!(!entries.contains(&entry), "{name}");
        entries.push(entry);
    }
}

#[test]
fn a_program_gets_its_users_name_and_the_policys_secret_and_its_wrapper_needs_a_store() {
    let file = CLERK.replace("max_data", "env = { WHO = \"{user}/{secret.word}\" }\nmax_data");
    let standby = site(&file);
    standby.line("init .standby --simulated --domain=standby.localhost --app=notes").ok();
    let policy = standby.path(".standby/policy.toml");
    fs::write(
        &policy,
        fs::read_to_string(&policy).unwrap() + "[apps.notes.secrets]\nword = 'sesame'\n",
    )
    .unwrap();
    assert_eq!(Notes::bob(&dev_in(standby, &[])).ask("env WHO"), "bob/sesame");

    let standby = site(CLERK);
    standby.line("init keys --simulated --domain=standby.test").ok();
    let wrapper =
        "wrapper --authority=127.0.0.1:1 --trust=keys/trust --simulate=keys/simulator/quoter";
    standby.line(&format!("{wrapper} {PROGRAM}")).fails_with("needs --store");
    standby.line(&format!("{wrapper} {PROGRAM} --data=data")).fails_with("move-files");
}

#[test]
fn a_policy_that_has_no_keyless_secret_fails_the_start_and_names_the_remedy() {
    let cluster = Cluster::start(site(&CLERK.replace("notes", "meter")), &[&[]]);
    cluster.edit_policy("enclaves = [", &format!("enclaves = [{}, ", cluster.measure(&[PROGRAM])));
    let wrapper = cluster.start_wrapper(&[PROGRAM]);
    wait_until("the remedy", || wrapper.log().contains("add `keyless_secrets"));
}
