//! Applications other than the smart meter.

use std::{fs, os::unix::fs::PermissionsExt};

use standby_testkit::{Cluster, Dev, Server, Standby, files_under, wait_until};

use crate::{bob, dev, readings, standby};

fn script(standby: &Standby, name: &str, text: &str) {
    fs::write(standby.path(name), format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(standby.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_program_that_is_no_application_is_refused_before_anything_is_made() {
    let standby = standby();
    for (text, words) in [
        ("echo Hello, world!", "is not a Standby application"),
        ("exit 3", "is not a Standby application"),
        ("while echo y; do :; done", "is not a Standby application"),
        (r#"echo '{"name": "my_app", "roles": ["a"]}'"#, "`App::NAME`"),
        (r#"echo '{"name": "app", "roles": []}'"#, "one role at least"),
        (r#"echo '{"name": "app", "roles": ["Owner"]}'"#, "lower case"),
        (r#"echo '{"name": "app", "roles": ["a", "a"]}'"#, "has a twice"),
    ] {
        script(&standby, "app", text);
        standby.line("dev --app-command app").fails_with(words);
    }
    script(&standby, "app", r#"echo Starting; echo '{"name": "notes", "roles": ["a"]}'"#);
    standby.line("dev --app-command app --app meter").fails_with("the program is notes");
    standby.line("dev --app-command missing").fails_with("cannot run missing");
    standby.line("dev --launcher native --app notes").fails_with("--app-command");
    assert!(!standby.path(".standby").exists());
}

#[test]
fn one_directory_serves_two_applications_in_turn_and_neither_reaches_the_others_data() {
    let mut dev = dev(&["--launcher=native", "--wrappers=1", "--app=meter"]);
    let switch = |dev: &mut Dev, app: &str| {
        dev.server.arguments.retain(|argument| !argument.starts_with("--app="));
        dev.server.arguments.push(format!("--app={app}"));
        dev.restart();
    };
    let blobs = |dev: &Dev, app: &str| files_under(&dev.path("store").join(app).join("bob"));
    let count = |dev: &Dev| {
        dev.standby.line("average --json --profile=.standby/users/bob/customer").json()["count"]
            .take()
    };
    bob(&dev, "meter").post("/v1/metrics", &readings(0..5, 2.0)).ok();
    assert_eq!(count(&dev), 5);
    dev.standby.run(&["sql", "SELECT 1"]).fails_with("does not run the SQL application");

    switch(&mut dev, "sql");
    let meters_blobs = blobs(&dev, "meter");
    dev.standby.run(&["sql", "SELECT * FROM metrics"]).fails_with("no such table");
    dev.standby.run(&["sql", "CREATE TABLE metrics AS SELECT 7 AS a"]).ok();
    dev.standby.line("key rotate").ok();
    assert!(!blobs(&dev, "sql").is_empty() && !dev.path("users/bob/meter").exists());
    assert_eq!(blobs(&dev, "meter"), meters_blobs);

    switch(&mut dev, "meter");
    assert_eq!(count(&dev), 5);
    dev.standby.line("user erase bob --yes").fails_with("--app: meter or sql");
    dev.standby.line("user erase bob --yes --app=meter").ok();

    switch(&mut dev, "sql");
    assert_eq!(dev.standby.run(&["sql", "SELECT a FROM metrics"]).ok(), "a\n7\n");
}

#[test]
fn an_instance_starts_only_as_an_application_that_its_wrapper_and_the_policy_both_name() {
    let standby = standby();
    let sql_as_meter = format!(
        r#"[ -z "$STANDBY_DESCRIBE" ] || exec '{0}' instance meter; exec '{0}' instance sql"#,
        env!("CARGO_BIN_EXE_standby")
    );
    script(&standby, "app", &sql_as_meter);
    let dev =
        Server::start(&standby, &["dev", "--no-demo", "--launcher=native", "--app-command=app"]);
    wait_until("its refusal", || dev.log().contains("is sql, but its wrapper runs meter"));

    let cluster = Cluster::start(standby, &[&[]]);
    let wrapper = cluster.start_wrapper(&["--launcher=native", "--app=sql"]);
    wait_until("the authority's refusal", || wrapper.log().contains("apps.sql"));
}

#[test]
fn a_default_role_of_the_meters_comes_with_a_remedy_for_another_application() {
    let dev = dev(&["--launcher=native", "--wrappers=1", "--app=sql"]);
    let refusal = dev.standby.line("key add sensor --role=meter").stderr;
    assert!(refusal.contains("only customer") && refusal.contains("--role"), "{refusal}");
    dev.standby.line("key add laptop").ok();
    let request = |options| dev.standby.line(&format!("user request --domain=a.test {options}"));
    assert!(request("ann").stderr.contains("--role customer"));
    assert!(!request("joe --role=customer").stderr.contains("--role"));
}
