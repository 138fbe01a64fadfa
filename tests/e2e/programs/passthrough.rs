//! A program that ends TLS itself. The stand-in only pretends to, which the wrapper cannot tell.

use super::*;

fn dev() -> Dev {
    super::dev(&format!("tls = 'program'\n{FILE}"), &["--max=1"])
}

fn naming(dev: &Dev, user: &str) -> Notes<TcpStream> {
    let profile = dev.profile(user, "customer");
    let mut notes = Notes(BufReader::new(dial(&profile)));
    notes.send(&hello(&profile)).unwrap();
    assert_eq!(notes.answer().unwrap(), "hello");
    notes
}

#[test]
fn data_comes_with_the_programs_word_that_the_named_user_has_logged_in() {
    let dev = dev();
    fs::create_dir_all(dev.path("data/notes/users/bob")).unwrap();
    fs::write(dev.path("data/notes/users/bob/note"), "old").unwrap();
    let mut notes = naming(&dev, "bob");
    assert_eq!(notes.ask("get"), "none");
    notes.ask("print in bob");
    wait_until("the provision", || notes.ask("get") == "old");
    notes.ask("set new");
    notes.ask("print out");
    drop(notes);
    wait_until_gone(&dev, "bob");
    assert_eq!(fs::read_to_string(dev.path("data/notes/users/bob/note")).unwrap(), "new");
    assert!(!dev.standby.line("lease list").ok().contains("notes"), "it is never admitted");
}

#[test]
fn a_program_that_a_stranger_has_reached_gets_no_data_and_no_other_user() {
    let dev = dev();
    let mut stranger = naming(&dev, "bob");
    let touched = stranger.pid("pid");
    drop(stranger);
    wait_until_gone(&dev, "bob");

    let mut eve = naming(&dev, "bob");
    assert_ne!(eve.pid("pid"), touched);
    eve.try_ask("print in eve");
    wait_for_status(&dev, "logged in somebody other than the user who was named");
    wait_until_gone(&dev, "bob");
    assert!(ran(&dev.standby).is_empty());
}
