//! A file system that a test can fill. It needs root on Linux.

use std::{fs, path::PathBuf, process::Command};

use crate::Outcome;

/// Its directory. It is unmounted when this is dropped.
pub struct SmallDisk(pub PathBuf);

impl SmallDisk {
    pub fn mount(dir: PathBuf, size: &str) -> Self {
        fs::create_dir_all(&dir).unwrap();
        let size = format!("size={size}");
        Outcome::of(Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(&dir))
            .ok();
        Self(dir)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
