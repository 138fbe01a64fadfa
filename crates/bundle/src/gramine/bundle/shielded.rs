//! A bundle for an unmodified program, with the shield preloaded into it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use standby_inner_shield::Places;
use standby_shield::Program;
use toml::{Table, Value};

use super::{Bundle, EnclaveSize, MANIFEST, Needs, Options, PROGRAM, in_lib};
use crate::{
    application::Application,
    gramine::libraries,
    shielded::{Contents, HERE},
};

/// The stub checks it and keeps it in memory. The loader would skip a preloaded file that the host
/// had hidden, and the program would then run bare under this enclave's measurement.
const SHIELD: &str = "lib/shield.so";
/// Not measured: the manifest has a copy. A wrapper reads this one.
const PROGRAM_FILE: &str = "program.toml";
/// Gramine checks each of these as it is opened.
const INCLUDED: &str = "included";
const LATE_LIBRARIES: &str = "included/lib";
const HOME: &str = "/home";

const LEAST_MIB: u64 = 128;
/// Gramine, the shield and the program's code.
const BASE_MIB: u64 = 32;
/// A stack, and what SGX adds to it.
const THREAD_BYTES: u64 = 3 << 19;
/// A file in Gramine's memory doubles as it grows, a compaction writes a second, and a program
/// such as Redis holds its data too.
const COPIES_OF_DATA: u64 = 4;
/// Three of Gramine's, and two to spare.
const GRAMINE_THREADS: usize = 5;
/// Three for each of 256 clients, and the program's files.
const DESCRIPTORS: i64 = 2048;

impl Bundle {
    /// Fills `dir`, which must exist and be empty.
    pub fn create_shielded(
        dir: &Path,
        (program, contents): (&Program, &Contents),
        trust_dir: &Path,
        options: &Options,
    ) -> Result<Self> {
        let in_vault = program.in_vault.as_ref().context("an enclave needs `files = \"vault\"`")?;
        let (bundle, glibc) = Self::begin(dir)?;
        fs::write(bundle.0.join(PROGRAM), contents.inventory(program)?)?;
        fs::write(bundle.0.join(PROGRAM_FILE), program.text())?;
        let libraries = contents.libraries.iter().map(|it| in_lib(&glibc, it.clone()));
        let pins = bundle.pin(libraries.chain([(contents.shield.clone(), SHIELD.to_owned())]))?;
        let mut files = bundle.add_trusted_files(Some(trust_dir))?;
        files.push(format!("{INCLUDED}/"));
        let mounts = bundle.add_included(contents, &glibc)?;

        let bytes = COPIES_OF_DATA * in_vault.max_data + THREAD_BYTES * u64::from(in_vault.threads);
        let mib = LEAST_MIB.max(BASE_MIB + bytes.div_ceil(1 << 20));
        let needs = Needs {
            size: EnclaveSize::from_mib(mib.next_power_of_two())?,
            threads: standby_inner_shield::threads(program)
                + usize::from(in_vault.threads)
                + GRAMINE_THREADS,
            descriptors: super::INSTANCE_DESCRIPTORS,
        };
        let mut manifest: Table =
            bundle.render(&Application::from(program), (pins, files), needs, options)?.parse()?;
        // Here and not in the template, so that the owner's text is never read as a template or as TOML.
        add_command(&mut manifest, program, contents, mounts)
            .context("Gramine's manifest lacks a setting")?;
        fs::write(bundle.0.join(MANIFEST), manifest.to_string())?;
        Ok(bundle)
    }

    /// `None` for a Rust application's.
    pub fn program_file(&self) -> Result<Option<Program>> {
        let path = self.0.join(PROGRAM_FILE);
        let read = || Ok::<_, anyhow::Error>(Program::parse(&fs::read_to_string(&path)?)?);
        path.exists().then(read).transpose().with_context(|| path.display().to_string())
    }

    /// Returns a mount for each tree.
    fn add_included(&self, contents: &Contents, glibc: &Path) -> Result<Vec<Value>> {
        fs::create_dir_all(self.0.join(LATE_LIBRARIES))?;
        for library in &contents.late_libraries {
            let name = Path::new(LATE_LIBRARIES).join(library.file_name().unwrap_or_default());
            self.copy(&libraries::prefer(glibc, library.clone()), name)?;
        }
        let mut mounts = Vec::new();
        for (number, (path, members)) in
            contents.trees.iter().filter(|(_, all)| !all.is_empty()).enumerate()
        {
            let top = format!("{INCLUDED}/{number}");
            for (rest, source) in members {
                let name: PathBuf = Path::new(&top).iter().chain(rest).collect();
                self.copy(source, &name)?;
                // Python compiles a module again if this has changed.
                File::open(self.0.join(name))?.set_modified(source.metadata()?.modified()?)?;
            }
            mounts
                .push(mount([("path", &path.to_string_lossy()), ("uri", &format!("file:{top}"))]));
        }
        Ok(mounts)
    }
}

fn add_command(
    manifest: &mut Table,
    program: &Program,
    contents: &Contents,
    mounts: Vec<Value>,
) -> Option<()> {
    let places = Places { here: HERE.into(), home: HOME.into() };
    let mut command = places.command(program);
    *command.first_mut()? = contents.executable.1.display().to_string();
    let loader = manifest.get_mut("loader")?;
    let words = [standby_stub::COMMAND.to_owned()].into_iter().chain(command);
    loader.get_mut("argv")?.as_array_mut()?.extend(words.map(Value::from));

    let own = [
        ("LD_PRELOAD", format!("/{SHIELD}")),
        ("LD_LIBRARY_PATH", format!("/lib:/{LATE_LIBRARIES}")),
    ];
    let variables =
        places.environment(program).into_iter().chain(own.map(|(name, text)| (name.into(), text)));
    loader
        .get_mut("env")?
        .as_table_mut()?
        .extend(variables.map(|(name, text)| (name, text.into())));

    let all = manifest.get_mut("fs")?.get_mut("mounts")?.as_array_mut()?;
    all.extend(mounts.into_iter().chain([mount([("path", HOME), ("type", "tmpfs")])]));
    *manifest.get_mut("sys")?.get_mut("fds")?.get_mut("limit")? = DESCRIPTORS.into();
    Some(())
}

fn mount(fields: [(&str, &str); 2]) -> Value {
    Table::from_iter(fields.map(|(key, text)| (key.into(), text.into()))).into()
}
