//! The small program that Gramine starts in place of an instance, and that loads the instance.
//!
//! Gramine hashes each byte of a measured file three times, without the processor's SHA
//! instructions, which would be most of the cost of a start. The stub hashes each byte once, with
//! them. Only the stub and its arguments are measured directly. The arguments are [`Pin`]s: the size
//! and SHA-256 of the program and of each library, so the measurement still covers all that runs.
//!
//! The wrapper sends the pinned files on standard input, ahead of the boot line. The stub writes
//! them into the enclave's own memory, and executes the first only when all have matched. So the
//! manifest need allow no unmeasured file. The stub's source is in `program/`.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

use standby_proto::Digest;

/// The executable. It is empty on a platform that Gramine does not run on.
pub const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stub"));

/// The exit status of a stub that has run nothing.
pub const FAILED: i32 = 65;

/// After the pins, this and a command make the stub execute that, and not the first file.
pub const COMMAND: &str = "--";

/// A file that the stub accepts only with exactly these contents.
pub struct Pin {
    path: String,
    size: usize,
    sha256: Digest,
}

impl Pin {
    /// `path` is where the stub puts it.
    pub fn new(path: String, contents: &[u8]) -> Self {
        Self { path, size: contents.len(), sha256: Digest::of(contents) }
    }

    /// Its part of the stub's arguments.
    pub fn arguments(self) -> [String; 3] {
        [self.path, self.size.to_string(), self.sha256.to_string()]
    }

    /// The paths in the stub's `arguments`, in the order in which it reads the files.
    pub fn paths(arguments: &[String]) -> impl Iterator<Item = &String> {
        arguments.iter().step_by(3).take_while(|word| *word != COMMAND)
    }
}
