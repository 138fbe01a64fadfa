//! A merge sort on disk, by device and time. It finds duplicates and neighbours in a fixed amount of memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use super::error::Error;
use super::merge::{self, Repeats, Rules};
use super::sample::Sample;
use super::scratch::Scratch;

const RUN: usize = 1 << 16;
const BLOCK: usize = 1 << 9;

pub(super) struct Sorter {
    scratch: Scratch,
    pending: Vec<Sample>,
    /// The blocks of each sorted run.
    runs: Vec<Range<usize>>,
    last_key: Option<(u16, i64, u32)>,
}

impl Sorter {
    pub(super) fn new() -> Result<Self, Error> {
        let scratch = Scratch::new().map_err(Error::Temporary)?;
        Ok(Self { scratch, pending: Vec::new(), runs: Vec::new(), last_key: None })
    }

    pub(super) fn push(&mut self, sample: Sample) -> Result<(), Error> {
        self.pending.push(sample);
        if self.pending.len() == RUN { self.write_run() } else { Ok(()) }
    }

    pub(super) fn finish(mut self, rules: Rules) -> Result<Sorted, Error> {
        self.write_run()?;
        Ok(Sorted { scratch: Arc::new(self.scratch), runs: self.runs, rules })
    }

    fn write_run(&mut self) -> Result<(), Error> {
        self.pending.sort_unstable_by_key(Sample::key);
        let (start, mut block) = (self.scratch.blocks(), Vec::new());
        for samples in self.pending.chunks(BLOCK) {
            samples.iter().for_each(|sample| sample.encode(&mut block));
            self.scratch.append(&mut block).map_err(Error::Temporary)?;
        }
        // A file that is already in order makes one run.
        match self.runs.last_mut() {
            Some(run) if self.last_key < self.pending.first().map(Sample::key) => {
                run.end = self.scratch.blocks()
            }
            _ => self.runs.push(start..self.scratch.blocks()),
        }
        self.last_key = self.pending.last().map(Sample::key);
        self.pending.clear();
        Ok(())
    }
}

pub(super) struct Sorted {
    scratch: Arc<Scratch>,
    runs: Vec<Range<usize>>,
    rules: Rules,
}

impl Sorted {
    pub(super) fn distinct(&self) -> Result<Distinct, Error> {
        let run = |blocks: &Range<usize>| Run { blocks: blocks.clone(), ..Run::default() };
        let runs = self.runs.iter().map(run).collect();
        let mut distinct = Distinct {
            scratch: self.scratch.clone(),
            runs,
            heads: BinaryHeap::new(),
            rows: Vec::new(),
            repeats: Repeats { rules: self.rules, ..Repeats::default() },
        };
        (0..self.runs.len()).try_for_each(|run| distinct.advance(run))?;
        Ok(distinct)
    }
}

/// One sample for each device and time, in order.
pub(super) struct Distinct {
    scratch: Arc<Scratch>,
    runs: Vec<Run>,
    heads: BinaryHeap<Reverse<(u16, i64, u32, usize)>>,
    /// Of the latest time, one for each channel.
    rows: Vec<Sample>,
    pub(super) repeats: Repeats,
}

#[derive(Default)]
struct Run {
    blocks: Range<usize>,
    block: Vec<u8>,
    at: usize,
    head: Sample,
}

impl Distinct {
    pub(super) fn next(&mut self) -> Result<Option<Sample>, Error> {
        let Some(&Reverse((device, time, ..))) = self.heads.peek() else { return Ok(None) };
        self.repeats.latest = None;
        self.rows.clear();
        while let Some(&Reverse((next_device, next_time, _, run))) = self.heads.peek()
            && (next_device, next_time) == (device, time)
        {
            let sample = self.runs[run].head;
            self.heads.pop();
            self.advance(run)?;
            match self.rows.iter_mut().find(|row| row.channel == sample.channel) {
                Some(earlier) => *earlier = self.repeats.choose(*earlier, sample)?,
                None => self.rows.push(sample),
            }
        }
        merge::add_up(&self.rows).map(Some)
    }

    fn advance(&mut self, index: usize) -> Result<(), Error> {
        let run = &mut self.runs[index];
        if run.at == run.block.len() {
            let Some(number) = run.blocks.next() else { return Ok(()) };
            self.scratch.read(number, &mut run.block).map_err(Error::Temporary)?;
            run.at = 0;
        }
        run.head = Sample::decode(&run.block[run.at..][..Sample::BYTES]);
        run.at += Sample::BYTES;
        self.heads.push(Reverse((run.head.device, run.head.time, run.head.order, index)));
        Ok(())
    }
}
