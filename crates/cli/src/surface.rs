//! The command line against the list of what releases have promised.

use clap::{Arg, Command};

use crate::settings::is_server;

#[test]
fn every_promised_command_flag_choice_and_server_default_still_exists() {
    let mut found = Vec::new();
    // The program's own options are those of `dev`.
    for command in crate::program().get_subcommands() {
        walk(command, "", is_server(command), &mut found);
    }
    standby_testkit::check_surface("command", &found);
}

fn walk(command: &Command, parents: &str, with_defaults: bool, found: &mut Vec<String>) {
    if command.is_hide_set() {
        return;
    }
    let names = [command.get_name()].into_iter().chain(command.get_all_aliases());
    found.extend(names.map(|name| format!("{parents}{name}")));
    let path = format!("{parents}{} ", command.get_name());
    let mut positions = 1..;
    for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
        let name = match argument.get_long() {
            Some(long) => format!("{path}--{long}"),
            None => format!("{path}#{}", positions.next().unwrap()),
        };
        found.extend(facts(argument, with_defaults).iter().map(|fact| format!("{name}{fact}")));
    }
    for below in command.get_subcommands() {
        walk(below, &path, with_defaults, found);
    }
}

fn facts(argument: &Arg, with_defaults: bool) -> Vec<String> {
    let takes_value = argument.get_action().takes_values();
    let mut facts = vec![if takes_value { " VALUE".to_owned() } else { String::new() }];
    facts.extend(argument.get_short().map(|letter| format!(" short -{letter}")));
    facts.extend(argument.get_env().map(|name| format!(" variable {}", name.display())));
    for choice in argument.get_possible_values().iter().filter(|_| takes_value) {
        facts.extend(choice.get_name_and_aliases().map(|name| format!(" choice {name}")));
    }
    let defaults = argument.get_default_values().iter().filter(|_| with_defaults);
    facts.extend(defaults.map(|value| format!(" default {}", value.display())));
    facts
}
