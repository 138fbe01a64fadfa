//! However an instance ends, its processes end too, and its user's data is there again.

use standby_testkit::{Signal, is_running, signal};

use super::*;

#[cfg(target_os = "linux")]
fn parent_of(pid: u32) -> u32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_outlives_whichever_is_killed_and_no_note_is_lost() {
    let mut dev = dev(FILE, &[]);
    let mut last = "none".to_owned();
    for victim in ["program", "warden", "shield", "wrapper", "wrapper and shield"] {
        for with in [Signal::KILL, Signal::TERM] {
            let mut notes = Notes::bob(&dev);
            assert_eq!(notes.ask("get"), last);
            last = format!("{victim} {with:?}");
            notes.ask(&format!("set {last}"));
            let (program, daemon) = (notes.pid("pid"), notes.pid("daemon"));
            let warden = parent_of(program);
            let shield = parent_of(warden);
            let everyone = [
                ("program", program),
                ("warden", warden),
                ("wrapper", dev.server.pid()),
                ("shield", shield),
            ];
            everyone.iter().filter(|it| victim.contains(it.0)).for_each(|it| signal(it.1, with));
            if (victim, with) == ("warden", Signal::TERM) {
                notes.log_out();
            }
            wait_until(&last, || {
                [program, daemon, warden, shield].iter().all(|it| !is_running(*it))
            });
            if victim.contains("wrapper") {
                dev.server.wait();
                dev.restart();
            }
        }
    }
    assert_eq!(Notes::bob(&dev).ask("get"), last);
}

#[test]
fn a_program_that_crashes_or_ignores_sigterm_shows_in_the_status_and_is_deprovisioned() {
    let command = r#"["sh", "-c", 'trap "" TERM; exec "$0" "$1"', "{here}/stand-in", "{port}"]
stop_timeout = "200ms""#;
    let dev = dev(&FILE.replace(r#"["{here}/stand-in", "{port}"]"#, command), &[]);
    let mut notes = Notes::bob(&dev);
    notes.ask("set one");
    assert_eq!(notes.try_ask("crash"), None);
    wait_for_status(&dev, "for bob, the program exited with status 3");

    let mut notes = Notes::bob(&dev);
    assert_eq!(notes.ask("get"), "one");
    notes.ask("set two");
    notes.log_out();
    wait_for_status(&dev, "for bob, the program was killed, 200ms after SIGTERM");
    assert_eq!(Notes::bob(&dev).ask("get"), "two");
}

#[test]
fn a_quiet_connection_is_closed_and_a_session_without_a_logout_ends() {
    let dev = dev(FILE, &["--idle-timeout=3s"]);
    let mut notes = Notes::bob(&dev);
    notes.ask("print in bob");
    assert_eq!(notes.answer(), None);
    wait_until_gone(&dev, "bob");
    assert_eq!(ran(&dev.standby), ["provision bob", "deprovision bob"]);
}

#[test]
fn a_busy_connection_still_ends_at_its_time_to_live() {
    let dev = dev(FILE, &["--session-ttl=2s"]);
    let mut notes = Notes::bob(&dev);
    notes.ask("get");
    wait_until("the connection to end", || notes.try_ask("get").is_none());
}
