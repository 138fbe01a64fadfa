//! Simulation mode's measurement of an instance, which stands in for the processor's.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ring::digest::{self, SHA256};
use standby_bundle::{gramine::Bundle, shielded::Contents};
use standby_pki::Purpose;
use standby_proto::Digest;
use standby_shield::Program;

/// What is measured: a binary, its roots, and the file of the program that it shields.
pub(crate) struct Code {
    /// `None` if `text` is an inventory, which takes the binary's place.
    pub(crate) binary: Option<PathBuf>,
    pub(crate) trust_dir: PathBuf,
    pub(crate) text: String,
}

impl Code {
    pub(crate) fn of(bundle: &Bundle) -> Self {
        Self { binary: Some(bundle.program()), trust_dir: bundle.trust_dir(), text: String::new() }
    }

    pub(crate) fn shielded(
        program: &Program,
        contents: &Contents,
        trust_dir: &Path,
    ) -> Result<Self> {
        Ok(Self { binary: None, trust_dir: trust_dir.into(), text: contents.inventory(program)? })
    }

    pub(crate) fn measure(&self) -> Result<Digest> {
        let roots =
            [Purpose::Authority, Purpose::Clients].map(|it| self.trust_dir.join(it.roots_file()));
        let (mut hashes, text) = match self.binary {
            Some(_) => (Vec::new(), self.text.as_bytes()),
            None => (Digest::of(self.text.as_bytes()).0.to_vec(), &[][..]),
        };
        for path in self.binary.iter().chain(&roots) {
            let hash =
                hash_file(path).with_context(|| format!("cannot read {}", path.display()))?;
            hashes.extend_from_slice(hash.as_ref());
        }
        Ok(Digest::of(&[&hashes, text].concat()))
    }
}

fn hash_file(path: &Path) -> std::io::Result<digest::Digest> {
    let (mut file, mut hash, mut buffer) =
        (File::open(path)?, digest::Context::new(&SHA256), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finish()),
            read => hash.update(&buffer[..read]),
        }
    }
}
