//! Applications other than the smart meter.

use std::{fs, os::unix::fs::PermissionsExt};

use standby_testkit::Standby;

use crate::standby;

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
