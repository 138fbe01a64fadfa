//! Files and options that cannot work.

use standby_testkit::Server;

use super::*;

#[test]
fn a_mistake_names_its_file_and_line_before_anything_is_written() {
    let standby = site(&FILE.replace("logout", "log_out"));
    let wrapper = "wrapper --authority=127.0.0.1:1 --trust=trust --simulate=quoter --data=data";
    for command in ["dev", wrapper] {
        let outcome = standby.line(&format!("{command} {}", OPTIONS.join(" ")));
        outcome.fails_with("notes.toml: line 6: unknown field `log_out`");
    }
    assert!(!standby.path(".standby").exists() && !standby.path("data").exists());
}

#[test]
fn options_that_do_not_go_with_a_program_are_refused() {
    let standby = site(FILE);
    standby
        .line("dev --program=notes.toml --launcher=gramine-direct")
        .fails_with("only with --launcher native");
    standby.line("dev --program=notes.toml --app=meter").fails_with("is notes");
    standby.line("dev --data=data").fails_with("only for --program");
}

#[test]
fn the_status_says_why_a_program_does_not_start() {
    let never = "[ready]\npattern = 'never'\ntimeout = '300ms'\n[session]";
    for (file, words) in [
        (FILE.replace("{here}/stand-in", "no-such"), "could not be run: no-such: No such file"),
        (FILE.replace("{here}/stand-in", "false"), "the program exited with status 1"),
        (FILE.replace("[session]", never), "the program was not ready after 300ms"),
    ] {
        let standby = site(&file);
        let server = Server::start(&standby, &[&["dev", "--wrappers=1"][..], &OPTIONS].concat());
        wait_for_status(&Dev { server, standby }, words);
    }
}
