//! All that a program runs and reads, which is what is measured.

use std::{
    collections::BTreeMap,
    fmt::Write,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use standby_inner_shield::Places;
use standby_proto::Digest;
use standby_shield::{InVault, Placeholder, Program, Template};
use walkdir::WalkDir;

use super::executable;
use crate::gramine::libraries;

/// What `{here}` stands for inside an enclave, so that no path of the builder's is measured.
pub const HERE: &str = "/app";

const BUILT_IN: &[u8] = standby_preload_bytes::preload_bytes!();
const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 2 << 30;

pub struct Contents {
    /// On this machine, and inside an enclave.
    pub executable: (PathBuf, PathBuf),
    /// The executable and what is included, by their paths inside an enclave. None is within another.
    pub trees: BTreeMap<PathBuf, Vec<Member>>,
    /// Those that the loader needs to start the executable and the shield.
    pub libraries: Vec<PathBuf>,
    /// Those that only included libraries need.
    pub late_libraries: Vec<PathBuf>,
    /// A path that lasts as long as this value.
    pub shield: PathBuf,
    _shield: Option<File>,
}

/// A file of a tree: its path below the top, and where it is on this machine.
pub(crate) type Member = (PathBuf, PathBuf);

impl Contents {
    /// `here` is the directory of the program's file. `shield` is a library to use instead of the built-in one.
    pub fn gather(
        program: &Program,
        in_vault: &InVault,
        here: &Path,
        shield: Option<&Path>,
    ) -> Result<Self> {
        let outside = Places { here: here.display().to_string(), home: String::new() };
        let inside = |text: &Template, path: &Path| match path.strip_prefix(here) {
            Ok(rest) if text.uses(&Placeholder::Here) => {
                Path::new(HERE).iter().chain(rest).collect()
            }
            _ => path.to_owned(),
        };
        let (name, arguments) =
            program.main.command.split_first().context("the command is empty")?;
        let executable = executable::find(&outside.fill(name).unwrap_or_default())?;
        let executable = (executable.clone(), inside(name, &executable));
        let mut tops = BTreeMap::from([(executable.1.clone(), executable.0.clone())]);
        for word in arguments.iter().filter(|word| word.uses(&Placeholder::Here)) {
            let path = outside.fill(word).map(PathBuf::from).filter(|path| path.is_file());
            tops.extend(path.map(|path| (inside(word, &path), path)));
        }
        let escaped = Places { here: glob::Pattern::escape(&outside.here), home: String::new() };
        for pattern in &in_vault.include {
            let shown = outside.fill(pattern).unwrap_or_default();
            let found =
                glob::glob(&escaped.fill(pattern).unwrap_or_default()).context(shown.clone())?;
            let found = found.collect::<Result<Vec<_>, _>>()?;
            ensure!(!found.is_empty(), "`include` names {shown}, which does not exist");
            tops.extend(found.into_iter().map(|path| (inside(pattern, &path), path)));
        }
        let trees = walk(tops)?;

        let (shield, _shield) =
            shield.map_or_else(built_in, |path| Ok((path.canonicalize()?, None)))?;
        let mut libraries = libraries::of(&executable.0)?;
        libraries.extend(libraries::of(&shield)?);
        libraries.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        libraries.dedup_by(|a, b| a.file_name() == b.file_name());
        let plugins = trees.values().flatten().map(|(_, path)| path);
        let is_library = |path: &&PathBuf| {
            path.file_name().is_some_and(|it| it.to_string_lossy().contains(".so"))
        };
        let mut late_libraries = libraries::of_plugins(plugins.filter(is_library))?;
        late_libraries.retain(|late| libraries.iter().all(|it| it.file_name() != late.file_name()));
        Ok(Self { executable, trees, libraries, late_libraries, shield, _shield })
    }

    /// The SHA-256 of each file, and then the program's own file. It names no path of this machine's.
    pub fn inventory(&self, program: &Program) -> Result<String> {
        let members = self.trees.iter().flat_map(|(top, members)| {
            members.iter().map(move |(rest, path)| (top.iter().chain(rest).collect(), path))
        });
        let libraries = self.libraries.iter().chain(&self.late_libraries);
        let libraries =
            libraries.map(|path| (PathBuf::from(path.file_name().unwrap_or_default()), path));
        let mut text = String::new();
        for (name, path) in
            [("shield".into(), &self.shield)].into_iter().chain(libraries).chain(members)
        {
            let bytes =
                fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            writeln!(text, "{} {name:?}", Digest::of(&bytes))?;
        }
        Ok(text + "\n" + program.text())
    }
}

fn walk(tops: BTreeMap<PathBuf, PathBuf>) -> Result<BTreeMap<PathBuf, Vec<Member>>> {
    let (mut trees, mut count, mut bytes) = (BTreeMap::<PathBuf, Vec<Member>>::new(), 0, 0);
    for (inside, top) in tops {
        if trees.keys().any(|outer| inside.starts_with(outer)) {
            continue;
        }
        let members = trees.entry(inside).or_default();
        for entry in WalkDir::new(&top).follow_links(true).sort_by_file_name() {
            let entry = match entry {
                // A link to something that is not installed.
                Err(error) if error.path().is_some_and(|path| !path.exists()) => continue,
                entry => entry?,
            };
            if entry.file_type().is_file() {
                (count, bytes) = (count + 1, bytes + entry.metadata()?.len());
                ensure!(
                    count <= MAX_FILES && bytes <= MAX_BYTES,
                    "`include` passes its limit of 20,000 files or 2 GiB in {}",
                    top.display()
                );
                members.push((entry.path().strip_prefix(&top)?.to_owned(), entry.into_path()));
            }
        }
    }
    Ok(trees)
}

/// In memory, so that nothing is left behind, and no `noexec` mount is in the way.
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
fn built_in() -> Result<(PathBuf, Option<File>)> {
    use std::{io::Write, os::fd::AsRawFd};
    let mut file = File::from(rustix::fs::memfd_create("shield", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(BUILT_IN)?;
    Ok((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(), Some(file)))
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
fn built_in() -> Result<(PathBuf, Option<File>)> {
    _ = BUILT_IN;
    anyhow::bail!("`files = \"vault\"` needs Linux on x86-64, with glibc")
}
