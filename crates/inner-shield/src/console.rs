//! The program's output. It goes to a file in memory, since a pipe would carry it through the host.

use std::{
    collections::{BTreeSet, VecDeque},
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
    sync::{Arc, Mutex},
};

use crate::locked;

const TAIL_BYTES: usize = 32 << 10;
/// The file is emptied once it has this much. Of a burst, no more than this is read.
const FILE_BYTES: u64 = 1 << 20;

pub(crate) struct Console {
    notices: Arc<Notices>,
    read: Mutex<Read>,
}

/// What the shield itself writes there.
pub(crate) struct Notices {
    file: File,
    given: Mutex<BTreeSet<&'static str>>,
}

#[derive(Default)]
struct Read {
    tail: VecDeque<u8>,
    unheard: Vec<u8>,
    offset: u64,
    /// Bytes ever read, and how many that was at the last save.
    length: u64,
    saved: u64,
}

impl Console {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create_new(true).open(path)?;
        Ok(Self {
            notices: Arc::new(Notices { file, given: Mutex::default() }),
            read: Mutex::default(),
        })
    }

    pub(crate) fn file(&self) -> &File {
        &self.notices.file
    }

    pub(crate) fn notices(&self) -> Arc<Notices> {
        self.notices.clone()
    }

    /// Puts the output of earlier sessions first.
    pub(crate) fn follow_on(&self, earlier: Vec<u8>) {
        let mut read = locked(&self.read);
        let later = std::mem::replace(&mut read.tail, earlier.into());
        read.keep(&Vec::from(later));
    }

    pub(crate) fn tail(&self) -> Vec<u8> {
        self.caught_up(|read| read.tail.clone().into())
    }

    /// What has come since the last call.
    pub(crate) fn unheard(&self) -> Vec<u8> {
        self.caught_up(|read| std::mem::take(&mut read.unheard))
    }

    /// The tail if it has changed, and what to give [`Self::note_saved`].
    pub(crate) fn unsaved(&self) -> Option<(Vec<u8>, u64)> {
        self.caught_up(|read| {
            (read.length > read.saved).then(|| (read.tail.clone().into(), read.length))
        })
    }

    pub(crate) fn note_saved(&self, length: u64) {
        locked(&self.read).saved = length;
    }

    fn caught_up<T>(&self, take: impl FnOnce(&mut Read) -> T) -> T {
        let (file, read) = (self.file(), &mut *locked(&self.read));
        let end = file.metadata().map_or(read.offset, |found| found.len());
        // The program may have emptied it.
        let start =
            if end < read.offset { 0 } else { read.offset }.max(end.saturating_sub(FILE_BYTES));
        let mut new = vec![0; (end - start) as usize];
        if file.read_exact_at(&mut new, start).is_ok() {
            read.offset = if end >= FILE_BYTES && file.set_len(0).is_ok() { 0 } else { end };
            read.length += end - start;
            read.keep(&new);
            read.unheard.append(&mut new);
        }
        take(read)
    }
}

impl Read {
    fn keep(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }
}

impl Notices {
    pub(crate) fn say(&self, text: &str) {
        _ = (&self.file).write_all(format!("standby: {text}\n").as_bytes());
    }

    pub(crate) fn once(&self, text: &'static str) {
        if locked(&self.given).insert(text) {
            self.say(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_follows_the_last_sessions_and_the_file_stays_small() {
        let dir = tempfile::tempdir().unwrap();
        let console = Console::create(&dir.path().join("console")).unwrap();
        console.file().write_all(b"new\n").unwrap();
        assert_eq!(console.unheard(), b"new\n");
        console.follow_on(b"old\n".into());
        let (tail, length) = console.unsaved().unwrap();
        assert_eq!(tail, b"old\nnew\n");
        console.note_saved(length);
        assert_eq!(console.unsaved(), None);

        console.file().write_all(&vec![b'x'; 3 << 20]).unwrap();
        (0..2).for_each(|_| console.notices().once("no"));
        let tail = console.tail();
        assert!(tail.len() == TAIL_BYTES && tail.ends_with(b"xxstandby: no\n"));
        assert_eq!(console.file().metadata().unwrap().len(), 0);
    }
}
