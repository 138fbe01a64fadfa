//! Keeps secrets off a command line, and a user's name from being read as code or as an option.
//!
//! A name never starts with a hyphen and a path always starts with a slash, so only the file itself
//! could make an option of either.

use super::{Placeholder, Template, file::Text};

const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "zsh", "fish"];
const IN_SCRIPT: &str = "would be read by the shell: pass it as an argument or in `env`";

/// What is wrong with `word`, which follows `before` in a command.
pub(super) fn flaw(before: &[Text], word: &str, template: &Template) -> Option<String> {
    let is_script = before.last().is_some_and(is_dash_c) && before.iter().any(is_shell);
    let is_option = word.starts_with('-') && word.trim_start_matches('-').starts_with("{user}");
    for placeholder in template.placeholders() {
        let objection = match placeholder {
            Placeholder::Secret(_) | Placeholder::Token => {
                "would show in the list of processes: put it in `env` or `stdin`"
            }
            Placeholder::Here if before.is_empty() => continue,
            _ if before.is_empty() => "cannot choose the program: only {here} may be in its path",
            _ if is_script => IN_SCRIPT,
            Placeholder::User if is_option => "would be read as an option: write --OPTION={user}",
            _ => continue,
        };
        return Some(format!("{placeholder} {objection}"));
    }
    let is_relative = word.contains('/') && !word.starts_with('/') && !word.starts_with("{here}/");
    (before.is_empty() && is_relative)
        .then(|| "a command starts in an empty directory: begin its path with {here}/ or /".into())
}

/// A shell that is given no script reads one from its standard input.
pub(super) fn flaw_in_input(command: &[Text], input: &Template) -> Option<String> {
    let (name, rest) = command.split_first()?;
    let is_script = is_shell(name)
        && (rest.iter().all(|word| word.get_ref().starts_with('-'))
            || rest.first().is_some_and(|word| has_flag(word, 's')));
    input.placeholders().next().filter(|_| is_script).map(|it| format!("{it} {IN_SCRIPT}"))
}

fn is_shell(word: &Text) -> bool {
    word.get_ref().rsplit('/').next().is_some_and(|name| SHELLS.contains(&name))
}

fn is_dash_c(word: &Text) -> bool {
    has_flag(word, 'c')
}

fn has_flag(word: &Text, flag: char) -> bool {
    let flags = word.get_ref().strip_prefix('-');
    flags.is_some_and(|flags| !flags.starts_with('-') && flags.contains(flag))
}
