//! SQLite's rollback journal, without the pages.
//!
//! SQLite journals a page just before a transaction first changes it, so what it writes is the
//! committed page, which the store still has. Only its number is kept: 8 bytes and not 4,104.
//! With `synchronous` off the file is one header, then entries of a number, a page and a checksum.

use crate::blob::PAGE;

/// The size of the header.
pub(crate) const SECTOR: usize = 512;
const ENTRY: u64 = 4 + PAGE as u64 + 4;

#[derive(Default)]
pub(crate) struct Journal {
    /// The file with its pages cut out.
    kept: Vec<u8>,
    len: u64,
}

/// What the journal has at some offset.
pub(crate) enum Stored<'a> {
    Bytes(&'a [u8]),
    /// The committed page with this index.
    Page(u32),
    End,
}

enum Field {
    Kept(usize),
    /// A page, whose number is kept at this position.
    Page(usize),
}

impl Journal {
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    /// `None` if SQLite does not write as described above.
    pub(crate) fn write(&mut self, offset: u64, bytes: &[u8]) -> Option<()> {
        if let Field::Kept(start) = field(offset, bytes.len())? {
            self.kept.resize(self.kept.len().max(start + bytes.len()), 0);
            self.kept[start..][..bytes.len()].copy_from_slice(bytes);
        }
        self.len = self.len.max(offset + bytes.len() as u64);
        Some(())
    }

    pub(crate) fn read(&self, offset: u64, len: usize) -> Option<Stored<'_>> {
        if offset >= self.len {
            return Some(Stored::End);
        }
        let Some(field) = field(offset, len) else {
            // Before a full rollback SQLite looks at the last bytes for a super-journal's name.
            // There never is one, which zeros say.
            const PROBE: &[u8] = &[0; 16];
            let is_probe = self.len - offset <= PROBE.len() as u64;
            return PROBE.get(..len).filter(|_| is_probe).map(Stored::Bytes);
        };
        match field {
            Field::Kept(start) => self.kept.get(start..start + len).map(Stored::Bytes),
            Field::Page(start) => {
                let number = u32::from_be_bytes(*self.kept.get(start..)?.first_chunk()?);
                number.checked_sub(1).map(Stored::Page)
            }
        }
    }
}

fn field(offset: u64, len: usize) -> Option<Field> {
    let Some(past_header) = offset.checked_sub(SECTOR as u64) else {
        return (offset as usize + len <= SECTOR).then_some(Field::Kept(offset as usize));
    };
    let start = SECTOR + (past_header / ENTRY) as usize * 8;
    match (past_header % ENTRY, len) {
        (0, 4) => Some(Field::Kept(start)),
        (4, PAGE) => Some(Field::Page(start)),
        (within, 4) if within == ENTRY - 4 => Some(Field::Kept(start + 4)),
        _ => None,
    }
}
