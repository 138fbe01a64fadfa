//! A server's options come from flags, then the environment, then a TOML file, then their defaults.
//!
//! It all works from clap's definitions. What the environment and the file say is checked where its
//! place is known and then added as flags, so clap's own rules hold across the three.

mod file;
mod setting;
#[cfg(test)]
mod tests;

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use clap::{Arg, ArgMatches, Command, Subcommand, parser::ValueSource, value_parser};
use setting::{Setting, is_flag_only, is_list, is_switch, key, options, variable};
use tracing::level_filters::LevelFilter;

use crate::serve;

const CONFIG: &str = "config";
const LOG: &str = "log";

/// The flags that the environment or a file stood in for, each with its place there.
#[derive(Default)]
pub(crate) struct Origins(Vec<(String, String)>);

impl Origins {
    /// Adds the place of each flag that `error` speaks of, since the user never typed it.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let text = format!("{error:#}");
        let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        let named = self.0.iter().filter(|(flag, _)| words.contains(&flag.as_str()));
        named.fold(error, |error, (flag, place)| anyhow!("{error:#} ({flag} is set by {place})"))
    }
}

/// Gives each server `--config` and `--log`, and names each option's variable in its help.
pub(crate) fn offer(program: Command) -> Command {
    let to_server = |server: Command| {
        let config = Arg::new(CONFIG).long(CONFIG).value_name("FILE");
        let config = config.value_parser(value_parser!(PathBuf));
        let log = Arg::new(LOG).long(LOG).value_name("LEVEL");
        let log = log.value_parser(value_parser!(LevelFilter));
        server
            .arg(config.help("A TOML file of these options. Flags and variables override it"))
            .arg(log.help("off, error, warn, info, debug or trace [default: info]"))
            .mut_args(name_variable)
    };
    to_server(program)
        .mut_subcommands(|command| if is_server(&command) { to_server(command) } else { command })
}

/// `arguments`, and as further flags whatever a server's environment and file add to them.
pub(crate) fn complete(
    program: &Command,
    mut arguments: Vec<OsString>,
    environment: impl Fn(&str) -> Option<OsString>,
) -> Result<(Vec<OsString>, Origins)> {
    let server = match arguments.get(1) {
        Some(word) if !word.as_encoded_bytes().starts_with(b"-") => {
            program.find_subcommand(word).filter(|command| is_server(command))
        }
        _ => Some(program),
    };
    let Some(server) = server else { return Ok((arguments, Origins::default())) };
    // Only a request for help fails here, and it needs no setting.
    let Ok(matches) = program.clone().ignore_errors(true).try_get_matches_from(&arguments) else {
        return Ok((arguments, Origins::default()));
    };
    let matches = matches.subcommand().map_or(&matches, |(_, matches)| matches);
    let is_given = |option: &&Arg| {
        let source = matches.value_source(option.get_id().as_str());
        source.is_some_and(|source| source != ValueSource::DefaultValue)
    };
    let given: Vec<_> = options(server).filter(is_given).collect();

    let variables = options(server).filter(|option| !is_given(option));
    let variables = variables.filter_map(|option| from_variable(option, &environment).transpose());
    let variables = variables.collect::<Result<Vec<_>>>()?;
    let named = variables.iter().find(|setting| setting.option.get_id() == CONFIG);
    let path = named.map(|setting| PathBuf::from(&setting.values[0]));
    let path = path.or_else(|| matches.get_one(CONFIG).cloned());
    let in_file = path.map(|path| file::read(server, &path)).transpose()?.unwrap_or_default();

    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let (flags, origins) = merge(server, given, [variables, in_file])?;
    arguments.splice(end..end, flags);
    Ok((arguments, origins))
}

/// A server's `--log`.
pub(crate) fn log_level(matches: &ArgMatches) -> Option<LevelFilter> {
    matches.subcommand().map_or(matches, |(_, own)| own).try_get_one(LOG).ok().flatten().copied()
}

/// A stronger source replaces an option whole, and also any option that it excludes.
fn merge<'a>(
    server: &'a Command,
    mut stronger: Vec<&'a Arg>,
    sources: [Vec<Setting<'a>>; 2],
) -> Result<(Vec<OsString>, Origins)> {
    let excludes = |a: &Arg, b: &Arg| server.get_arg_conflicts_with(a).contains(&b);
    let clash = |a: &Arg, b: &Arg| excludes(a, b) || excludes(b, a);
    let (mut flags, mut switched_off) = (Vec::new(), Vec::new());
    let mut origins = Origins::default();
    for mut source in sources {
        source.retain(|Setting { option, .. }| {
            !switched_off.contains(option)
                && !stronger.iter().any(|other| other == option || clash(other, option))
        });
        let (on, off): (Vec<_>, Vec<_>) = source.iter().partition(|one| !one.flags().is_empty());
        for setting in &on {
            if let Some(other) = on.iter().find(|other| clash(setting.option, other.option)) {
                bail!("{} cannot be used with {}", setting.place, other.place);
            }
            flags.extend(setting.flags());
            origins.0.push((format!("--{}", key(setting.option)), setting.place.clone()));
        }
        stronger.extend(on.iter().map(|setting| setting.option));
        switched_off.extend(off.iter().map(|setting| setting.option));
    }
    Ok((flags, origins))
}

fn from_variable(
    option: &Arg,
    environment: impl Fn(&str) -> Option<OsString>,
) -> Result<Option<Setting<'_>>> {
    let name = variable(option);
    let Some(value) = environment(&name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let text = value.to_str().unwrap_or_default();
    // For a Service named standby-wrapper, Kubernetes sets STANDBY_WRAPPER_PORT=tcp://IP:PORT.
    if name.ends_with("_PORT") && text.contains("://") {
        return Ok(None);
    }
    let values = match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" if is_switch(option) => vec!["true".into()],
        "0" | "false" | "no" | "off" if is_switch(option) => vec!["false".into()],
        _ if is_list(option) && text.contains(',') => {
            text.split(',').map(|item| item.trim().into()).collect()
        }
        _ => vec![value],
    };
    Setting::checked(option, values, name).map(Some)
}

fn name_variable(option: Arg) -> Arg {
    if option.get_long().is_none() || option.get_env().is_some() || is_flag_only(&option) {
        return option;
    }
    let named = |help: &clap::builder::StyledStr| format!("{help} [env: {}]", variable(&option));
    let (short, long) = (option.get_help().map(named), option.get_long_help().map(named));
    let option = option.help(short.unwrap_or_default());
    long.into_iter().fold(option, Arg::long_help)
}

pub(crate) fn is_server(command: &Command) -> bool {
    command.get_name() == "dev" || serve::Command::has_subcommand(command.get_name())
}
