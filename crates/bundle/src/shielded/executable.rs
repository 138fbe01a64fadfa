//! Finding a program's executable, and refusing one that the shield could not get into.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use elf::{ElfBytes, abi, endian::AnyEndian};

const BYPASS: &str = "so it would bypass the shield, open a port on the host and sync nothing";

pub(super) fn find(name: &str) -> Result<PathBuf> {
    let places = std::env::split_paths(standby_shield::PATH).map(|dir| dir.join(name));
    let path = places.into_iter().find(|path| path.is_file());
    let path = path.with_context(|| format!("{name} is not installed: give its whole path"))?;
    check(&path)
        .with_context(|| format!("{} cannot run with `files = \"vault\"`", path.display()))?;
    Ok(path)
}

fn check(path: &Path) -> Result<()> {
    let (bytes, mode) = (fs::read(path)?, fs::metadata(path)?.permissions().mode());
    ensure!(!bytes.starts_with(b"#!"), "it is a script: put its interpreter first in `command`");
    let elf = ElfBytes::<AnyEndian>::minimal_parse(&bytes).ok();
    let elf = elf
        .filter(|elf| elf.ehdr.e_machine == abi::EM_X86_64)
        .context("it is no executable for x86-64")?;
    let has = |section| elf.section_header_by_name(section).is_ok_and(|found| found.is_some());
    if has(".go.buildinfo") || has(".note.go.buildid") {
        bail!("it is written in Go, which does not use the C library, {BYPASS}");
    }
    let loader = elf.segments().into_iter().flatten().find(|it| it.p_type == abi::PT_INTERP);
    let loader = loader
        .with_context(|| format!("it is statically linked, {BYPASS}: link it dynamically"))?;
    ensure!(
        elf.segment_data(&loader)?.ends_with(b"/ld-linux-x86-64.so.2\0"),
        "it is linked with another C library than glibc, {BYPASS}"
    );
    ensure!(mode & 0o6000 == 0, "it is set-user-ID or set-group-ID, {BYPASS}");
    Ok(())
}
