//! Bytes kept in small pieces. Gramine cannot move a mapping, so one buffer that grew would be held
//! twice, and could never be trimmed.

use std::{collections::VecDeque, io};

use bytes::Bytes;

pub(crate) const PIECE_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Pieces {
    full: VecDeque<Vec<u8>>,
    last: Vec<u8>,
}

impl Pieces {
    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        while self.last.len() + bytes.len() > PIECE_BYTES {
            let (rest_of_piece, more) = bytes.split_at(PIECE_BYTES - self.last.len());
            self.last.reserve_exact(rest_of_piece.len());
            self.last.extend_from_slice(rest_of_piece);
            self.full.push_back(std::mem::replace(&mut self.last, Vec::with_capacity(PIECE_BYTES)));
            bytes = more;
        }
        self.last.extend_from_slice(bytes);
    }

    pub(crate) fn pop(&mut self) -> Option<Vec<u8>> {
        self.full
            .pop_front()
            .or_else(|| Some(std::mem::take(&mut self.last)))
            .filter(|it| !it.is_empty())
    }

    pub(crate) fn len(&self) -> usize {
        self.full.len() * PIECE_BYTES + self.last.len()
    }
}

impl io::Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `piece`, with `guard` kept until the last of it has been sent.
pub(crate) fn guarded(piece: Vec<u8>, guard: impl Send + 'static) -> Bytes {
    struct Guarded<G>(Vec<u8>, G);

    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Guarded(piece, guard))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_in_order_however_they_were_cut() {
        let all: Vec<u8> = (0..3 * PIECE_BYTES + 5).map(|at| (at % 251) as u8).collect();
        for cut in [1, 1000, PIECE_BYTES, PIECE_BYTES + 1, all.len()] {
            let mut pieces = Pieces::default();
            all.chunks(cut).for_each(|bytes| pieces.push(bytes));
            assert_eq!(pieces.len(), all.len());
            let back: Vec<_> = std::iter::from_fn(|| pieces.pop()).collect();
            assert!(back.len() == 4 && back.concat() == all);
        }
    }
}
