//! A small change to a record, which is kept in the root so that the record need not be written again.

use crate::blob::{PAGE, Page};

/// A larger change is written as a record.
const MAX_BYTES: usize = 768;
const RUN_HEADER: usize = 4;

/// Runs of bytes, each after its offset and its length.
#[derive(Clone, PartialEq)]
pub(crate) struct Patch(Vec<u8>);

impl Patch {
    /// `None` if the pages differ too much.
    pub(crate) fn between(old: &Page, new: &Page) -> Option<Self> {
        let (mut runs, mut changed) =
            (Vec::new(), (0..PAGE).filter(|&at| old[at] != new[at]).peekable());
        while let Some(start) = changed.next() {
            let mut end = start + 1;
            while let Some(at) = changed.next_if(|at| *at <= end + RUN_HEADER) {
                end = at + 1;
            }
            runs.extend(
                [start, end - start].map(|number| (number as u16).to_be_bytes()).as_flattened(),
            );
            runs.extend(&new[start..end]);
            if runs.len() > MAX_BYTES {
                return None;
            }
        }
        Some(Self(runs))
    }

    /// `bytes` must have been authenticated.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// `part` is the bytes of the record from `offset` on.
    pub(crate) fn apply(&self, offset: usize, part: &mut [u8]) {
        let mut rest = &self.0[..];
        while let Some((&[a, b, c, d], tail)) = rest.split_first_chunk() {
            let [start, len] =
                [[a, b], [c, d]].map(|number| usize::from(u16::from_be_bytes(number)));
            let (from, to) = (start.max(offset), (start + len).min(offset + part.len()));
            if from < to {
                part[from - offset..to - offset].copy_from_slice(&tail[from - start..to - start]);
            }
            rest = &tail[len..];
        }
    }
}
