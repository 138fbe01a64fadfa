//! Options from a file and from the environment, and completions.

use std::fs;

use standby_testkit::{Dev, Outcome};

use crate::standby;

#[test]
fn a_server_runs_on_its_file_its_environment_and_its_flags_together() {
    let standby = standby()
        .with_env("STANDBY_STANDBY", "3")
        .with_env("STANDBY_LISTEN", "the flag wins")
        .with_env("STANDBY_ROUTER_PORT", "tcp://127.0.0.1:443");
    fs::create_dir(standby.path("etc")).unwrap();
    let file = "dir = 'state'\nwrappers = 1\nstandby = 1\nno-demo = true\nlog = 'warn'\n";
    fs::write(standby.path("etc/dev.toml"), file).unwrap();
    let dev = Dev::start(standby, &["--config=etc/dev.toml"]);
    assert_eq!(dev.instances().len(), 3);
    assert!(dev.standby.path("etc/state/policy.toml").exists());
    assert!(!dev.standby.path("etc/state/users/alice").exists());
}

#[test]
fn a_bad_file_or_variable_stops_a_server_in_one_line() {
    let standby = standby();
    fs::write(standby.path("router.toml"), "domain = 'a.test'\nwrappers = []\n").unwrap();
    let unknown = "router.toml, line 2: unknown key `wrappers`; the nearest is `wrapper`";
    standby.line("router --config router.toml").fails_with(unknown);
    standby.line("router --config none.toml").fails_with("none.toml");
    Outcome::of(standby.command(&["router"]).env("STANDBY_QUEUE", "-1"))
        .fails_with("STANDBY_QUEUE");
}

#[test]
fn each_shells_completions_know_the_servers_options() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = standby().run(&["completions", shell]).ok();
        assert!(script.contains("queue-deadline") && script.contains("config"), "{shell}");
    }
}

#[test]
fn an_option_that_is_refused_later_is_traced_to_its_file_or_variable() {
    let standby = standby();
    fs::write(standby.path("dev.toml"), "launcher = 'native'\napp = 'sqll'\n").unwrap();
    standby.line("dev --config dev.toml").fails_with("--app is set by dev.toml, line 2");
    Outcome::of(standby.command(&["dev"]).env("STANDBY_DATA", "data"))
        .fails_with("--data is set by STANDBY_DATA");
}

#[test]
fn a_value_that_cannot_work_stops_the_server_and_is_named_with_its_place() {
    let standby = standby();
    let router =
        "router --domain=a.test --wrapper=127.0.0.1:9 --listen=127.0.0.1:0 --admin=127.0.0.1:0";
    let wrapper = "wrapper --trust=trust --store=store";
    for (line, variable, value) in [
        (router, "STANDBY_TOKEN_FILE", "nope"),
        (router, "STANDBY_THREADS", "0"),
        (wrapper, "STANDBY_AUTHORITY", "nonsense"),
    ] {
        standby.clone().with_env(variable, value).line(line).fails_with(variable);
    }
}
