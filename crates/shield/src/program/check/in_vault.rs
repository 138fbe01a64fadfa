//! The keys that go with `files = "vault"`, and those that do not.

use std::path::{Component, Path, PathBuf};

use bytesize::ByteSize;
use toml::Spanned;

use super::{COMMAND, Checker, Section};
use crate::program::{
    Compaction, InVault, Mistake, Placeholder, Template,
    file::{self, File, Files, Text, Tls},
};

/// Each is the default, the least and the most.
const DATA: [ByteSize; 3] = [ByteSize::mib(16), ByteSize::kib(64), ByteSize::gib(2)];
const THREADS: [u16; 3] = [16, 1, 1024];

impl Checker<'_> {
    pub(super) fn in_vault(&mut self, file: &File) -> Result<Option<InVault>, Mistake> {
        let main = &file.program;
        if self.files == Files::Plain {
            let spans = [
                main.include.as_ref().map(Spanned::span),
                main.max_data.as_ref().map(Spanned::span),
                main.threads.as_ref().map(Spanned::span),
                file.compaction.as_ref().map(|it| it.send.span()),
            ];
            let message = "this needs `files = \"vault\"`, above the file's first table";
            return spans
                .into_iter()
                .flatten()
                .next()
                .map_or(Ok(None), |at| self.refuse(at, message));
        }
        if let Some(step) = file.provision.iter().chain(&file.deprovision).next() {
            let message = "with `files = \"vault\"` no other command runs, and the shield loads and \
                           saves {data} itself: leave `[provision]` and `[deprovision]` out";
            return self.refuse(step.command.span(), message);
        }
        if let Some(tls) = file.tls.as_ref().filter(|_| self.tls == Tls::Program) {
            return self.refuse(
                tls.span(),
                "with `files = \"vault\"` the shield ends TLS: leave `tls` out",
            );
        }
        let [usual, least, most] = THREADS;
        if let Some(odd) = main.threads.as_ref().filter(|it| !(least..=most).contains(it.get_ref()))
        {
            return self.refuse(odd.span(), format!("give a number from {least} to {most}"));
        }
        let include = main.include.iter().flat_map(Spanned::get_ref);
        Ok(Some(InVault {
            include: include.map(|path| self.included(path)).collect::<Result<_, _>>()?,
            max_data: main.max_data.as_ref().map_or(Ok(DATA[0]), |it| self.size(it))?.as_u64(),
            threads: main.threads.as_ref().map_or(usual, |it| *it.get_ref()),
            compaction: file.compaction.as_ref().map(|it| self.compaction(it)).transpose()?,
        }))
    }

    fn included(&mut self, path: &Text) -> Result<Template, Mistake> {
        let template = self.template(path, Section::Provision)?;
        let rest = ["{here}/", "/"].iter().find_map(|start| path.get_ref().strip_prefix(start));
        let is_here = path.get_ref() == "{here}";
        if !is_here && !rest.is_some_and(is_plain)
            || template.placeholders().any(|it| *it != Placeholder::Here)
        {
            return self
                .refuse(path.span(), "give a path that begins with / or {here}, with no `..`");
        }
        Ok(template)
    }

    fn size(&self, text: &Text) -> Result<ByteSize, Mistake> {
        match text.get_ref().parse() {
            Ok(size) if (DATA[1]..=DATA[2]).contains(&size) => Ok(size),
            _ => self.refuse(text.span(), "give a size such as \"16 MiB\", from 64 KiB to 2 GiB"),
        }
    }

    fn compaction(&mut self, raw: &file::Compaction) -> Result<Compaction, Mistake> {
        let send = self.template(&raw.send, Section::Provision)?;
        if raw.rename.get_ref().is_empty() {
            let message = "name the file that the program writes, which shows that it has done so";
            return self.refuse(raw.rename.span(), message);
        }
        let path = |text: &Text| match text.get_ref().as_str() {
            path if is_plain(path) && !path.contains('{') => Ok(PathBuf::from(path)),
            _ => self.refuse(text.span(), "give a path within the data, such as \"log/base\""),
        };
        let renames = raw.rename.get_ref().iter().map(|(from, to)| Ok((path(from)?, path(to)?)));
        let writes = raw.write.iter().map(|(to, text)| Ok((path(to)?, text.replace("\r\n", "\n"))));
        Ok(Compaction {
            send,
            remove: raw.remove.iter().map(path).collect::<Result<_, _>>()?,
            rename: renames.collect::<Result<_, _>>()?,
            write: writes.collect::<Result<_, _>>()?,
            timeout: self.duration(&raw.timeout, COMMAND)?,
        })
    }
}

/// Whether it names something below the directory that it starts from.
fn is_plain(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
}
