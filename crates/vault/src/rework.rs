//! Pages that a large transaction writes over and over, such as those of an index that is filled in
//! no order. Each version would take a record in the store, so they wait in a scratch file instead.

use crate::{
    backend::Blobs,
    blob::{PAGE, Page},
    draft::Draft,
    error::Error,
    reader::Reader,
    scratch::Scratch,
};

/// 16 MiB. Most transactions stay below this, and so need no scratch file.
const TOLERATED: u32 = 4096;

#[derive(Default)]
pub(crate) struct Rework {
    /// By page.
    states: Vec<State>,
    rewrites: u32,
    file: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Untouched,
    InDraft,
    Waiting,
}

impl Rework {
    /// Where in the scratch files the page's next version goes, unless to the draft.
    pub(crate) fn divert(&mut self, scratch: &mut Scratch, page: u32) -> Option<(u64, u64)> {
        let at = page as usize;
        self.states.resize(self.states.len().max(at + 1), State::Untouched);
        match self.states[at] {
            State::Untouched => self.states[at] = State::InDraft,
            _ if self.rewrites < TOLERATED => self.rewrites += 1,
            _ => {
                self.file.get_or_insert_with(|| scratch.open(false));
                self.states[at] = State::Waiting;
            }
        }
        self.place(page)
    }

    /// Where it is, if it waits.
    pub(crate) fn place(&self, page: u32) -> Option<(u64, u64)> {
        let file = self.file.filter(|_| self.states.get(page as usize) == Some(&State::Waiting))?;
        Some((file, u64::from(page) * PAGE as u64))
    }

    pub(crate) fn truncate(&mut self, pages: u32) {
        self.states.truncate(pages as usize);
    }

    /// Before the commit.
    pub(crate) fn settle(
        &mut self,
        scratch: &mut Scratch,
        (draft, reader): (&mut Draft, &mut Reader),
    ) -> Result<(), Error> {
        let (mut data, pages): (Page, _) = ([0; PAGE], self.file.map_or(0, |_| draft.tree.pages));
        for (page, place) in (0..pages).filter_map(|page| Some((page, self.place(page)?))) {
            scratch.read(&mut *reader.blobs, place, &mut data)?;
            draft.write_record(reader, page, &data)?;
        }
        self.clear(scratch, &mut *reader.blobs);
        Ok(())
    }

    pub(crate) fn clear(&mut self, scratch: &mut Scratch, host: &mut dyn Blobs) {
        if let Some(file) = std::mem::take(self).file {
            scratch.close(host, file);
        }
    }
}
