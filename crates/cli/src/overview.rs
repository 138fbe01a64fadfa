//! The program's own help: its commands, by who runs them. clap has no groups of commands.

use clap::Command;

const OVERVIEW: &str = include_str!("overview.txt");

pub(crate) fn add(program: Command) -> Command {
    program.help_template(format!("{}{{after-help}}", OVERVIEW.trim_end()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_help_fits_one_screen_and_names_every_command_once() {
        let mut program = crate::program().term_width(80);
        let visible = program.get_subcommands().filter(|command| !command.is_hide_set());
        let mut all = Vec::from_iter(visible.map(|command| command.get_name().to_owned()));
        let help = program.render_long_help().to_string();
        assert!(help.lines().count() <= 32 && help.lines().all(|line| line.len() <= 80), "{help}");

        let rows = help.lines().take_while(|line| *line != "Examples:");
        let lists = rows.filter_map(|row| row.strip_prefix("  ")?.split("  ").next());
        let mut named = Vec::from_iter(lists.flat_map(|list| list.split_terminator(", ")));
        all.sort();
        named.sort_unstable();
        assert_eq!(named, all);
    }
}
