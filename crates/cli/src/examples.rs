//! The examples at the end of every command's help.

use clap::Command;

const EXAMPLES: &str = include_str!("examples.txt");

pub(crate) fn add(program: Command) -> Command {
    let starred = EXAMPLES.lines().filter_map(|line| line.strip_prefix("* "));
    append(program, starred).mut_subcommands(|command| add_below("standby", command))
}

fn add_below(parent: &str, command: Command) -> Command {
    let path = format!("{parent} {}", command.get_name());
    let runs_it = |line: &&str| {
        line.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let own = EXAMPLES.lines().map(|line| line.trim_start_matches("* ")).filter(runs_it);
    append(command, own).mut_subcommands(|command| add_below(&path, command))
}

fn append<'a>(command: Command, examples: impl Iterator<Item = &'a str>) -> Command {
    let before = command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
    let lines: String = examples.map(|line| format!("\n  {line}")).collect();
    if lines.is_empty() { command } else { command.after_help(format!("{before}Examples:{lines}")) }
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;

    use super::*;

    fn check(command: &Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = help.split_once("Examples:\n").map(|(_, examples)| examples);
        let name = command.get_name();
        for line in examples.unwrap_or_else(|| panic!("add {name} to examples.txt")).lines() {
            let mut words = shlex::split(line).expect(line);
            words.truncate(words.iter().take_while(|word| *word != "<" && *word != ">").count());
            if let Err(error) = crate::program().try_get_matches_from(words) {
                let is_in_file = error.kind() == ErrorKind::MissingRequiredArgument;
                assert!(is_in_file && line.contains("--config"), "{line}\n{error}");
            }
        }
        command.get_subcommands().filter(|command| !command.is_hide_set()).for_each(check);
    }

    #[test]
    fn every_command_has_examples_and_each_of_them_parses() {
        check(&crate::program());
    }
}
