//! The keys and values, in order, in pages that are replaced and never changed.
//!
//! A map with a node for each record would take several times the records' own size. And a copy of
//! these shares every page that has not been replaced since, so a snapshot costs almost nothing.

mod page;

use std::collections::BTreeMap;

pub(crate) use page::Page;
use serde_bytes::ByteBuf;

#[derive(Clone, Default)]
pub struct Records {
    pages: Vec<Page>,
    bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Found<'a> {
    pub value: &'a [u8],
    /// Differs after every write of the key.
    pub revision: u64,
}

impl Records {
    pub fn get(&self, key: &str) -> Option<Found<'_>> {
        self.pages.get(self.place_of(key.as_bytes()))?.find(key.as_bytes())
    }

    pub fn revision(&self, key: &str) -> Option<u64> {
        self.get(key).map(|found| found.revision)
    }

    /// Those whose keys follow `key`, in order.
    pub fn after<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (String, Found<'a>)> {
        let all = self.pages[self.place_of(key.as_bytes())..].iter().flat_map(Page::records);
        let later = all.skip_while(|(own, _)| own.as_slice() <= key.as_bytes());
        later.map(|(key, found)| (String::from_utf8(key).expect("keys are text"), found))
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Rewrites each page once, however many of the writes fall into it.
    pub(crate) fn write(&mut self, writes: &BTreeMap<String, Option<ByteBuf>>, revision: u64) {
        let mut rest = writes.iter().peekable();
        while let Some((first, _)) = rest.peek() {
            let place = self.place_of(first.as_bytes());
            let (old, next) = (self.pages.get(place), self.pages.get(place + 1));
            let mut merged = BTreeMap::from_iter(old.into_iter().flat_map(Page::records));
            let is_here = |key: &str| next.is_none_or(|next| key.as_bytes() < next.first_key());
            while let Some((key, value)) = rest.next_if(|(key, _)| is_here(key)) {
                match value {
                    Some(value) => merged.insert(key.clone().into(), Found { value, revision }),
                    None => merged.remove(key.as_bytes()),
                };
            }
            let (new, replaced) = (Page::fill(&merged), place..place + usize::from(old.is_some()));
            self.bytes += new.iter().map(Page::memory).sum::<usize>();
            self.bytes -= self.pages.splice(replaced, new).map(|old| old.memory()).sum::<usize>();
        }
    }

    pub(crate) fn pages(&self) -> &[Page] {
        &self.pages
    }

    /// Adds a page after the others. If `known` has the same one, the two share it.
    pub(crate) fn push(&mut self, page: Page, known: &Self) {
        let same = known.pages.get(known.place_of(page.first_key())).filter(|it| **it == page);
        self.bytes += page.memory();
        self.pages.push(same.cloned().unwrap_or(page));
    }

    /// The page that holds `key`, or would.
    fn place_of(&self, key: &[u8]) -> usize {
        self.pages.partition_point(|page| page.first_key() <= key).saturating_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_a_map_and_a_copy_keeps_what_it_had() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut records, mut model) = (Records::default(), BTreeMap::new());
        let mut copies = Vec::new();
        for revision in 1..=400 {
            let write = |_| {
                let key = format!("{}/é{}", ["a", "ab", "b"][random.usize(..3)], random.u16(..300));
                let len = if random.u8(..50) == 0 { 9000 } else { random.usize(..200) };
                let is_kept = random.u8(..4) > if revision > 300 { 2 } else { 0 };
                (key, is_kept.then(|| ByteBuf::from(vec![random.u8(..); len])))
            };
            let writes: BTreeMap<_, _> = (0..revision % 40).map(write).collect();
            records.write(&writes, revision);
            for (key, value) in writes {
                assert_eq!(records.revision(&key), value.as_ref().map(|_| revision));
                match value {
                    Some(value) => model.insert(key, (value.into_vec(), revision)),
                    None => model.remove(&key),
                };
            }
            if revision % 50 == 0 {
                copies.push((records.clone(), model.clone()));
            }
        }
        for (records, model) in copies {
            for from in ["", "ab/é17", "b", "c"] {
                let found =
                    records.after(from).map(|(key, it)| (key, (it.value.into(), it.revision)));
                assert!(found.eq(model.clone().into_iter().filter(|(key, _)| key.as_str() > from)));
            }
            assert_eq!(records.bytes(), records.pages.iter().map(Page::memory).sum::<usize>());
        }
    }

    #[test]
    fn a_copy_that_arrives_shares_the_pages_that_are_here_already() {
        let writes = |count| (0..count).map(|n| (format!("{n:05}"), Some(ByteBuf::from([7; 100]))));
        let mut here = Records::default();
        here.write(&writes(2000).collect(), 1);
        let (mut there, mut arrived) = (here.clone(), Records::default());
        there.write(&writes(1).collect(), 2);
        there.pages.iter().for_each(|page| arrived.push(Page::from(page.bytes()), &here));
        let is_shared = |(a, b): &(&Page, &Page)| a.bytes().as_ptr() == b.bytes().as_ptr();
        let shared = arrived.pages.iter().zip(&here.pages).filter(is_shared).count();
        assert!(shared > 40 && shared == here.pages.len() - 1);
        assert_eq!((arrived.revision("00000"), arrived.bytes()), (Some(2), there.bytes()));
    }
}
