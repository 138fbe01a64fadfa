//! What the guides' first commands leave behind, and what they say of it.

use std::fs;

use standby_pki::{issue::expiry, read_chain};
use standby_testkit::Server;

use crate::{dev, standby};

#[test]
fn every_new_directory_of_secrets_is_ignored_by_git() {
    let dev = dev(&["--wrappers=1", "--standby=0"]);
    dev.standby.line("init keys --domain=a.test").ok();
    dev.standby.line("user request eve --domain=a.test").ok();
    for dir in [".standby", "keys", "eve/customer", "eve/meter"] {
        let rules = fs::read_to_string(dev.standby.path(dir).join(".gitignore"));
        assert_eq!(rules.ok().as_deref(), Some("*\n"), "{dir}");
    }
    assert!(!dev.standby.path(".gitignore").exists());
}

#[test]
fn keys_made_among_other_files_bring_a_warning_and_hide_none_of_them() {
    let standby = standby();
    fs::write(standby.path(".gitignore"), "/target\n").unwrap();
    let outcome = standby.line("init . --domain=a.test");
    assert!(outcome.stderr.contains("out of version control"), "{}", outcome.stderr);
    outcome.ok();
    assert_eq!(fs::read_to_string(standby.path(".gitignore")).unwrap(), "/target\n");
}

#[test]
fn a_start_that_is_shown_no_store_says_that_it_checked_none() {
    for (option, is_warned) in [("", true), (" --store=store", false)] {
        let standby = standby();
        standby.line("init keys --domain=a.test --simulated").ok();
        let authority = Server::start(&standby, &["authority", "--dir=keys/authority"]);
        let access = format!("--dir=keys --authority={}", authority.address);
        standby.line(&format!("policy upload {access}")).ok();
        let outcome = standby.line(&format!("store start {access}{option}"));
        for words in ["no store was checked", "standby store recover"] {
            assert_eq!(outcome.stderr.contains(words), is_warned, "{}", outcome.stderr);
        }
        outcome.ok();
    }
}

#[test]
fn a_policy_that_names_no_enclave_brings_a_warning_when_it_is_signed_or_uploaded() {
    let standby = standby();
    standby.line("init keys --domain=a.test --simulated").ok();
    let authority = Server::start(&standby, &["authority", "--dir=keys/authority"]);
    let closed = fs::read_to_string(standby.path("keys/policy.toml")).unwrap();
    let entry = format!("enclaves = [{{ mrenclave = '{}' }}]", "ab".repeat(32));
    let open = closed.replace("enclaves = []", &entry).replace("serial = 1", "serial = 2");
    for (policy, is_warned) in [(closed, true), (open, false)] {
        fs::write(standby.path("keys/policy.toml"), policy).unwrap();
        for action in ["sign --out=signed", "upload"] {
            let line = format!("policy {action} --dir=keys --authority={}", authority.address);
            let outcome = standby.line(&line);
            let warning = "[apps.meter.accept] has no `enclaves`";
            assert_eq!(outcome.stderr.contains(warning), is_warned, "{outcome:?}");
            outcome.ok();
        }
    }
}

#[test]
fn online_keys_last_ten_years_on_sgx_and_as_long_as_the_roots_in_simulation() {
    for (option, online_years) in [("", 10), (" --simulated", 30)] {
        let standby = standby();
        let before = standby_authority::now().as_secs();
        standby.line(&format!("init keys --domain=a.test{option}")).ok();
        let years = |file: String| {
            let end = expiry(&read_chain(&standby.path(file)).unwrap()[0]).unwrap();
            (end.as_secs() - before) / (365 * 24 * 3600)
        };
        for purpose in ["authority", "clients", "instances"] {
            assert_eq!(years(format!("keys/trust/{purpose}.pem")), 30);
            assert_eq!(years(format!("keys/authority/online-{purpose}.pem")), online_years);
        }
    }
}

#[test]
fn a_request_for_keys_refuses_a_directory_that_it_would_not_write_them_to() {
    let standby = standby();
    let refusal = standby.line("user request eve --domain=a.test --dir=safe");
    assert!(!refusal.succeeded && refusal.stderr.contains("'--dir'"), "{refusal:?}");
    assert!(!standby.path("eve").exists());
}
