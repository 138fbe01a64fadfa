//! The code and the commands of `docs/tutorial.md`, taken from the page.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;
use standby_client::Profile;
use standby_testkit::{Outcome, Raw, Server, Standby, cargo};

use crate::standby;

#[test]
#[ignore = "needs bash and curl"]
fn the_tutorial_runs_as_written_and_its_application_can_then_grow() {
    let page = fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2);
    let blocks: Vec<_> = blocks.map(|block| block.split_once('\n').unwrap().1).collect();
    let [create, source, build, serve, calls, answers, kind, named, send, share, index] =
        blocks[..]
    else {
        panic!("the page has other blocks than this test runs");
    };
    let standby = standby();
    shell(&standby, "", create);
    share_the_workspaces_build(&standby);
    fs::write(standby.path("notes/src/main.rs"), source).unwrap();
    shell(&standby, "notes", build);

    let serve = serve.replace("target/", "notes/target/") + "--dir notes/.standby";
    let mut dev = Server::start(&standby, &serve.split_whitespace().skip(1).collect::<Vec<_>>());
    dev.wait_until_ready();
    assert_eq!(shell(&standby, "notes", calls), answers);
    let profile =
        |role| Profile::load(&standby.path("notes/.standby/users/alice").join(role)).unwrap();
    Raw::logged_in(&profile("inbox")).get("/v1/notes").expect_error(403, "forbidden");

    dev.kill();
    let with_service = source
        .replace("impl App for Notes {", &format!("impl App for Notes {{\n{named}"))
        .replace("request.write(|db| {", &format!("request.write(|db| {{\n{send}"));
    fs::write(standby.path("notes/src/main.rs"), with_service + kind).unwrap();
    shell(&standby, "notes", build);
    dev.restart();
    dev.wait_until_ready();
    assert_eq!(shell(&standby, "notes", &format!("{{\n{calls}}} >/dev/null\n{share}")), index);

    dev.kill();
    let route = r#"vec![Route::get("/v1/more", &["guest"], |request| {
        let stars: i64 = request.read(|db| Ok(db.query_row("SELECT stars FROM notes", [], |row| row.get(0))?))?;
        Ok(Reply::json(&(stars, request.secret("word"), request.user())))
    }),"#;
    let grown = source
        .replace(r#""inbox"]"#, r#""inbox", "guest"]"#)
        .replace(r#"NULL)","#, r#"NULL)", "ALTER TABLE notes ADD stars DEFAULT 5","#)
        .replace("vec![", route);
    fs::write(standby.path("notes/src/main.rs"), grown).unwrap();
    shell(&standby, "notes", build);
    let policy = standby.path("notes/.standby/policy.toml");
    let text = fs::read_to_string(&policy).unwrap();
    let secrets = "[apps.notes]\nsecrets = { word = 'sesame' }";
    fs::write(policy, text.replace("[apps.notes]", secrets)).unwrap();
    dev.restart();
    dev.wait_until_ready();
    let add_key = "standby key add guest --role guest > .standby/users/alice/guest/data.key";
    shell(&standby, "notes", add_key);
    assert_eq!(
        Raw::logged_in(&profile("guest")).get("/v1/more").ok(),
        json!([5, "sesame", "alice"])
    );
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn shell(standby: &Standby, dir: &str, script: &str) -> String {
    let mut bash = Command::new("bash");
    for (name, _) in cargo().get_envs() {
        bash.env_remove(name);
    }
    let programs = [env!("CARGO_BIN_EXE_standby"), env!("CARGO")];
    let mut path: Vec<_> = programs.map(|path| Path::new(path).parent().unwrap().to_owned()).into();
    path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
    bash.args(["-euo", "pipefail", "-c", script]).current_dir(standby.path(dir));
    bash.env("PATH", env::join_paths(path).unwrap()).env("CHECKOUT", checkout());
    bash.env_remove("CARGO_TARGET_DIR").env_remove("STANDBY_PROFILE");
    Outcome::of(bash.env("CARGO_NET_OFFLINE", "true").env("no_proxy", "*")).ok()
}

/// With the same versions, profiles and directory as the slim binary, few crates are built again.
fn share_the_workspaces_build(standby: &Standby) {
    fs::copy(checkout().join("Cargo.lock"), standby.path("notes/Cargo.lock")).unwrap();
    let manifest = fs::read_to_string(checkout().join("Cargo.toml")).unwrap();
    fs::create_dir(standby.path(".cargo")).unwrap();
    let profiles = &manifest[manifest.find("[profile.").unwrap()..];
    fs::write(standby.path(".cargo/config.toml"), profiles).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("alone");
    fs::create_dir_all(&target).unwrap();
    symlink(target, standby.path("notes/target")).unwrap();
}
