//! Every mistake that a file can have, each with its line.

mod in_vault;

use std::{ops::Range, time::Duration};

use regex::bytes::{Regex, RegexBuilder};

use super::{
    Mistake, Placeholder, Program, Step, Template, USER_GROUP, arguments,
    file::{Command, File, Files, Session, Start, Text, Tls},
    template::Flaw,
};

const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_COMPILED_PATTERN_BYTES: usize = 4 << 20;

/// Each in seconds: the default, and the most.
const READY: (u64, u64) = (30, 120);
const STOP: (u64, u64) = (10, 600);
const COMMAND: (u64, u64) = (60, 600);
const IDLE: (u64, u64) = (30, 24 * 3600);

struct Checker<'a> {
    source: &'a str,
    tls: Tls,
    files: Files,
    /// Whichever of `{port}` and `{socket}` came first.
    listens_at: Option<Placeholder>,
}

#[derive(Clone, Copy)]
enum Section {
    Program(Start),
    Provision,
    Deprovision,
}

pub(super) fn program(source: &str) -> Result<Program, Mistake> {
    let mut checker = Checker { source, tls: Tls::Shield, files: Files::Plain, listens_at: None };
    if source.len() > MAX_FILE_BYTES {
        return checker.refuse(MAX_FILE_BYTES..source.len(), "the file passes its limit of 64 KiB");
    }
    checker.file(standby_toml_file::parse(source)?)
}

impl Checker<'_> {
    fn file(&mut self, file: File) -> Result<Program, Mistake> {
        self.tls = file.tls.as_ref().map_or(Tls::Shield, |tls| *tls.get_ref());
        self.files = file.files.unwrap_or(Files::Plain);
        let in_vault = self.in_vault(&file)?;
        self.check_tls(&file)?;
        self.check_session(&file.session)?;
        let File { app, roles, alpn, program, ready, session, provision, deprovision, .. } = file;
        if let Some(roles) = &roles
            && let names = roles.get_ref()
            && (names.is_empty() || (1..names.len()).any(|at| names[..at].contains(&names[at])))
        {
            return self.refuse(roles.span(), "`roles` needs one role at least, and none twice");
        }
        let customer = || vec!["customer".parse().expect("a valid role")];

        let usual = if in_vault.is_some() { Start::AfterProvision } else { Start::InPool };
        let start = program.start.map_or(usual, toml::Spanned::into_inner);
        let (span, timeout) = (program.command.span(), program.stop_timeout);
        let main =
            Command { command: program.command, env: program.env, stdin: program.stdin, timeout };
        let main = self.step(&main, Section::Program(start), STOP)?;
        let listens_at = self.listens_at.clone();
        if listens_at.is_none() && in_vault.is_none() {
            let message = "many programs run at once, so each must be told where to listen: put \
                           {port} or {socket} in its `command`, `env` or `stdin`";
            return self.refuse(span, message);
        }
        let idle = self.duration(&session.idle, IDLE)?;
        Ok(Program {
            text: self.source.to_owned(),
            app,
            roles: roles.map_or_else(customer, toml::Spanned::into_inner),
            tls: self.tls,
            alpn: alpn.into_iter().map(|name| name.into_inner().into_bytes()).collect(),
            main,
            start,
            listens_at,
            in_vault,
            ready: self.pattern(&ready.pattern)?,
            ready_timeout: self.duration(&ready.timeout, READY)?,
            login: self.pattern(&session.login)?,
            logout: self.pattern(&session.logout)?,
            idle: session.logout.is_none().then_some(idle),
            provision: provision
                .map(|it| self.step(&it, Section::Provision, COMMAND))
                .transpose()?,
            deprovision: deprovision
                .map(|it| self.step(&it, Section::Deprovision, COMMAND))
                .transpose()?,
        })
    }

    fn check_tls(&self, file: &File) -> Result<(), Mistake> {
        if let Some(name) = file.alpn.iter().find(|it| !(1..=255).contains(&it.get_ref().len())) {
            return self.refuse(name.span(), "a protocol's name has 1 to 255 bytes");
        }
        let Some(tls) = file.tls.as_ref().filter(|_| self.tls == Tls::Program) else {
            return Ok(());
        };
        let late = file.program.start.as_ref().filter(|it| *it.get_ref() == Start::AfterProvision);
        let login = self.pattern(&file.session.login)?;
        let (span, message) = if let Some(name) = file.alpn.first() {
            (name.span(), "the program chooses the protocol: leave `alpn` out")
        } else if let Some(start) = late {
            (start.span(), "the program must run before anybody can log in: leave `start` out")
        } else if !login.is_some_and(|it| it.capture_names().any(|it| it == Some(USER_GROUP))) {
            let span = file.session.login.as_ref().map_or(tls.span(), Text::span);
            (
                span,
                "only the program knows who logged in: give `session.login` a (?<user>...) group",
            )
        } else {
            return Ok(());
        };
        self.refuse(span, format!("with `tls = \"program\"`, {message}"))
    }

    fn check_session(&self, session: &Session) -> Result<(), Mistake> {
        match (&session.login, &session.logout, &session.idle) {
            (_, Some(_), Some(idle)) => {
                self.refuse(idle.span(), "a session ends by `logout` or by `idle`: leave one out")
            }
            (None, Some(logout), _) => self.refuse(logout.span(), "`logout` needs a `login`"),
            (Some(login), None, _) if self.tls == Tls::Shield => {
                self.refuse(login.span(), "`login` needs a `logout`; or else give only `idle`")
            }
            (Some(login), Some(logout), _) if login.get_ref() == logout.get_ref() => {
                self.refuse(logout.span(), "`logout` is the same pattern as `login`")
            }
            _ => Ok(()),
        }
    }

    fn step(
        &mut self,
        raw: &Command,
        section: Section,
        limit: (u64, u64),
    ) -> Result<Step, Mistake> {
        let words = raw.command.get_ref();
        if words.first().is_none_or(|name| name.get_ref().is_empty()) {
            return self.refuse(raw.command.span(), "`command` needs the name of a program");
        }
        let timeout = self.duration(&raw.timeout, limit)?;
        let mut step = Step { command: Vec::new(), env: Default::default(), stdin: None, timeout };
        for (at, word) in words.iter().enumerate() {
            let template = self.template(word, section)?;
            if let Some(message) = arguments::flaw(&words[..at], word.get_ref(), &template) {
                return self.refuse(word.span(), message);
            }
            if self.files == Files::Vault && template.uses(&Placeholder::User) {
                let message =
                    "{user} is unknown when the process starts: put it in `env` or `stdin`";
                return self.refuse(word.span(), message);
            }
            step.command.push(template);
        }
        for (name, text) in &raw.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return self.refuse(text.span(), format!("{name:?} cannot name a variable"));
            }
            step.env.insert(name.clone(), self.template(text, section)?);
        }
        if let Some(text) = &raw.stdin {
            let template = self.template(text, section)?;
            if let Some(message) = arguments::flaw_in_input(words, &template) {
                return self.refuse(text.span(), message);
            }
            step.stdin = Some(template);
        }
        Ok(step)
    }

    fn template(&mut self, text: &Text, section: Section) -> Result<Template, Mistake> {
        use Placeholder::{Data, Port, Secret, Socket, Token, User};
        // A text may have many lines.
        let place = |part: &str| {
            let Range { start, end } = text.span();
            start + self.source.get(start..end).and_then(|it| it.find(part)).unwrap_or(0)..end
        };
        // An editor on Windows must not change what a script means.
        let unix = text.get_ref().replace("\r\n", "\n");
        let template = match Template::parse(&unix) {
            Ok(template) => template,
            Err(Flaw(part, message)) => return self.refuse(place(part), message),
        };
        for placeholder in template.placeholders() {
            let objection = match (placeholder, section) {
                (Data, _) if self.files == Files::Vault => continue,
                (User, Section::Program(Start::InPool)) if self.files == Files::Vault => {
                    "is unknown to a program that waits in the pool: leave `start` out"
                }
                (User | Data, Section::Program(Start::InPool)) => {
                    "is unknown to a program that waits in the pool: use it in `[provision]`, or \
                     set `start = \"after-provision\"`"
                }
                (Port | Socket | Token, Section::Deprovision) => {
                    "is of no use to `[deprovision]`, which runs after the program has stopped"
                }
                (Secret(_), _) if self.tls == Tls::Program => {
                    "needs the shield: a program that ends TLS itself is not admitted"
                }
                (Port | Socket, _)
                    if self.listens_at.get_or_insert(placeholder.clone()) != placeholder =>
                {
                    "contradicts the rest: a program listens at {port} or at {socket}"
                }
                _ => continue,
            };
            let written = placeholder.to_string();
            return self.refuse(place(&written), format!("{written} {objection}"));
        }
        Ok(template)
    }

    fn pattern(&self, text: &Option<Text>) -> Result<Option<Regex>, Mistake> {
        let Some(text) = text else { return Ok(None) };
        match RegexBuilder::new(text.get_ref()).size_limit(MAX_COMPILED_PATTERN_BYTES).build() {
            Ok(pattern) if [&b""[..], b"\0"].iter().all(|line| pattern.is_match(line)) => {
                self.refuse(text.span(), "the pattern matches every line")
            }
            Ok(pattern) => Ok(Some(pattern)),
            Err(error) => {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or("").trim_start_matches("error: ");
                self.refuse(text.span(), format!("the pattern is no regular expression: {cause}"))
            }
        }
    }

    fn duration(
        &self,
        text: &Option<Text>,
        (usual, most): (u64, u64),
    ) -> Result<Duration, Mistake> {
        let Some(text) = text else { return Ok(Duration::from_secs(usual)) };
        let most = Duration::from_secs(most);
        match humantime::parse_duration(text.get_ref()) {
            Ok(time) if !time.is_zero() && time <= most => Ok(time),
            _ => {
                let most = humantime::format_duration(most);
                self.refuse(
                    text.span(),
                    format!("give a time such as \"5s\", above 0 and up to {most}"),
                )
            }
        }
    }

    fn refuse<T>(&self, span: Range<usize>, message: impl Into<String>) -> Result<T, Mistake> {
        Err(Mistake::at(self.source, span.start, message))
    }
}
