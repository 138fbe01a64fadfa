//! The shared libraries that a program loads. Each is hashed at every start, so no other goes in.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};

const MISSING: &str = " => not found";

pub(crate) fn of(program: &Path) -> Result<Vec<PathBuf>> {
    let mut magic = [0; 4];
    let read = std::fs::File::open(program)
        .and_then(|mut file| std::io::Read::read(&mut file, &mut magic));
    read.with_context(|| format!("cannot read {}", program.display()))?;
    if magic != *b"\x7fELF" {
        bail!("{} is not an ELF executable", program.display());
    }
    // It fails for a static program, and then lists nothing.
    parse(ldd([program])?.lines())
}

/// A library that is missing is left out, since the program may never load the plugin that needs it.
pub(crate) fn of_plugins<'a>(plugins: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<PathBuf>> {
    let mut libraries = parse(ldd(plugins)?.lines().filter(|line| !line.ends_with(MISSING)))?;
    libraries.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    libraries.dedup_by(|a, b| a.file_name() == b.file_name());
    Ok(libraries)
}

fn ldd(files: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    let output =
        Command::new("ldd").args(files).env("LC_ALL", "C").output().context("cannot run ldd")?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn parse<'a>(listing: impl Iterator<Item = &'a str>) -> Result<Vec<PathBuf>> {
    let mut libraries = Vec::new();
    for line in listing.map(str::trim) {
        if let Some(name) = line.strip_suffix(MISSING) {
            bail!("the application needs {name}, which is not installed");
        }
        let place = line.split_once(" => ").map_or(line, |(_, place)| place);
        if let Some((path, _address)) = place.rsplit_once(" (0x")
            && path.starts_with('/')
        {
            libraries.push(path.into());
        }
    }
    Ok(libraries)
}

/// The copy in `patched` if there is one, whose system calls enter Gramine without an exception.
pub(super) fn prefer(patched: &Path, library: PathBuf) -> PathBuf {
    let copy = library.file_name().map(|name| patched.join(name));
    copy.filter(|copy| copy.is_file()).unwrap_or(library)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_the_loader_and_the_libraries_or_names_the_missing_one() {
        let listing =
            "\tlinux-vdso.so.1 (0x7f)\n\tlibc.so.6 => /a b/libc.so.6 (0x7f)\n\t/lib64/ld.so (0x7f)";
        assert_eq!(
            parse(listing.lines()).unwrap(),
            ["/a b/libc.so.6", "/lib64/ld.so"].map(PathBuf::from)
        );
        assert!(parse("\tstatically linked".lines()).unwrap().is_empty());
        assert!(
            parse("\tlibz.so => not found".lines()).unwrap_err().to_string().contains("libz.so")
        );
    }

    #[test]
    fn a_library_that_gramine_has_patched_replaces_the_systems() {
        let patched = tempfile::tempdir().unwrap();
        let libc = patched.path().join("libc.so.6");
        std::fs::write(&libc, "").unwrap();
        assert_eq!(prefer(patched.path(), "/lib/libc.so.6".into()), libc);
        assert_eq!(prefer(patched.path(), "/lib/libz.so".into()), Path::new("/lib/libz.so"));
    }
}
