//! From plain files to the vault.

use super::*;

/// The clerk again, behind the other shield.
const PLAIN: &str = r#"app = "notes"
[program]
command = ["sh", "-c", 'cd "$1" && exec "$2" "$3"', "-", "{data}", "{here}/clerk", "{port}"]
start = "after-provision"
[session]
idle = "200ms"
"#;

pub(super) fn run_with(dev: Dev, program: &str) -> Dev {
    let Dev { mut server, standby } = dev;
    assert!(server.stop(Signal::TERM).success());
    Dev::start(standby, &[program, "--no-demo", "--wrappers=1", "--standby=1"])
}

#[test]
fn one_command_moves_plain_files_and_never_loses_them() {
    let standby = site(CLERK);
    fs::write(standby.path("plain.toml"), PLAIN).unwrap();
    let dev =
        Dev::start(standby, &["--program=plain.toml", "--no-demo", "--wrappers=1", "--standby=1"]);
    dev.add_users(&["bob", "eve", "ida"]);
    let of = |dev: &Dev, user| Notes::of(&dev.profile(user, "customer"));
    for user in ["bob", "eve", "ida"] {
        of(&dev, user).must(&["mkdir in", "append in/log plain", "grow large 10000"]);
    }
    let dev = run_with(dev, PROGRAM);
    assert!(dev.server.log().contains("standby user move-files bob"));
    let plain = |user: &str| dev.path("data/notes/users").join(user);
    let (eves, link) = (plain("eve"), plain("bob").join("link"));

    std::os::unix::fs::symlink("large", &link).unwrap();
    dev.standby.line("user move-files bob").fails_with("neither a file nor a directory");
    fs::remove_file(&link).and(fs::write(&link, vec![0; 2 << 20])).unwrap();
    dev.standby.line("user move-files bob").fails_with("`max_data`");
    fs::remove_file(&link).unwrap();
    dev.standby.line("user move-files bob").ok();
    let mut bob = of(&dev, "bob");
    assert_eq!((bob.ask("cat in/log"), bob.ask("cat large").len()), ("plain".into(), 10_000));
    assert_eq!(fs::read_dir(plain("")).unwrap().count(), 2);
    drop(bob);

    // An erasure that did not reach the files.
    fs::rename(dev.path("data"), dev.path("away")).unwrap();
    dev.standby.line("user erase ida --yes").ok();
    dev.standby.line("user reopen ida").ok();
    fs::rename(dev.path("away"), dev.path("data")).unwrap();
    of(&dev, "ida").must(&["append log new"]);
    dev.standby.line("user move-files ida --replace").fails_with("was erased");

    of(&dev, "eve").must(&["append log early"]);
    dev.standby.line("user move-files eve").fails_with("--replace");
    let dev = run_with(dev, "--program=plain.toml");
    assert!(of(&dev, "eve").try_ask("cat in/log").is_none() && eves.join("in/log").exists());
    let dev = run_with(dev, PROGRAM);
    dev.standby.line("user move-files eve --replace").ok();
    let mut eve = of(&dev, "eve");
    assert_eq!([eve.ask("cat in/log"), eve.ask("cat log")], ["plain", "none"]);
}
