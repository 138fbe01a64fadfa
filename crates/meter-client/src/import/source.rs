//! A private copy of the file, which can be read as UTF-8 text as often as needed and is the same each time.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::Error;
use super::spool::Spool;

const BLOCK: usize = 64 << 10;
const MAX_FILE: u64 = 4_000_000_000;
pub(super) const MAX_RECORD: usize = 1 << 20;

pub(super) struct Source {
    spool: Spool,
    encoding: &'static Encoding,
}

pub(super) enum Syntax {
    Delimited,
    Json,
    Xml,
    Telegrams,
}

pub(super) type Progress<'a> = &'a mut dyn FnMut(u64);

impl Source {
    pub(super) fn copy(path: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Read { path: path.into(), cause };
        let mut file = File::open(path).map_err(unreadable)?;
        let mut spool = Spool::new().map_err(Error::Temporary)?;
        let mut block = Vec::with_capacity(BLOCK + 16);
        let (mut declared, mut size) = (None, 0);
        let (mut utf8, mut is_utf8) = (UTF_8.new_decoder_without_bom_handling(), true);
        let mut scratch = vec![0; 2 * BLOCK];
        while (&mut file).take(BLOCK as u64).read_to_end(&mut block).map_err(unreadable)? > 0 {
            if size == 0 {
                declared = encoding_from_start(&block)?;
            }
            size += block.len() as u64;
            if size > MAX_FILE {
                return Err(Error::file("the file is larger than 4 GB; split it"));
            }
            is_utf8 = is_utf8
                && utf8.decode_to_utf8_without_replacement(&block, &mut scratch, false).0
                    == DecoderResult::InputEmpty;
            spool.append(&mut block).map_err(Error::Temporary)?;
        }
        Ok(Self { spool, encoding: declared.unwrap_or(if is_utf8 { UTF_8 } else { WINDOWS_1252 }) })
    }

    pub(super) fn syntax(&self) -> Result<Syntax, Error> {
        let head = self.head()?;
        let head = head.trim_start();
        let after_bracket = head.strip_prefix('[').map(str::trim_start);
        Ok(if head.is_empty() {
            return Err(Error::file("the file is empty"));
        } else if head.starts_with('<') {
            Syntax::Xml
        } else if head.starts_with('{')
            || after_bracket.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        {
            Syntax::Json
        } else if head
            .lines()
            .any(|line| line.trim_start().starts_with("1-0:") && line.contains('('))
        {
            Syntax::Telegrams
        } else if head.starts_with("//") && head.lines().any(|line| line.starts_with(['{', '['])) {
            return Err(Error::at(1, "JSON cannot have comments; remove the line"));
        } else if head.starts_with("```") {
            return Err(Error::at(
                1,
                "the file starts with a Markdown code fence; remove the lines of ```",
            ));
        } else {
            Syntax::Delimited
        })
    }

    /// The start of the text.
    pub(super) fn head(&self) -> Result<String, Error> {
        let (mut head, position) = (Vec::new(), Position::default());
        self.text(&position, &mut |_| ())
            .take(BLOCK as u64)
            .read_to_end(&mut head)
            .map_err(Error::from_text)?;
        Ok(String::from_utf8_lossy(&head).into_owned())
    }

    /// The text, in which every line ends with one `\n`.
    pub(super) fn text<'a>(
        &'a self,
        position: &'a Position,
        progress: Progress<'a>,
    ) -> impl BufRead + 'a {
        let bytes =
            Bytes { spool: &self.spool, next: 0, block: io::Cursor::default(), done: 0, progress };
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding))
            .strip_bom(true)
            .build(bytes);
        let lines = BufReader::with_capacity(BLOCK, LineEnds { text: decoded, last: b'\n' });
        Tracked { text: lines, position }
    }

    pub(super) fn note(&self) -> Option<String> {
        (self.encoding != UTF_8).then(|| format!("Text in {}.", self.encoding.name()))
    }
}

fn encoding_from_start(start: &[u8]) -> Result<Option<&'static Encoding>, Error> {
    let foreign = |what| Err(Error::file(format!("the file is {what}")));
    match start {
        [b'P', b'K', 3, 4, ..] => {
            foreign("a zip archive or a workbook; unpack it, or save the sheet as CSV")
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => foreign("an Excel workbook; save the sheet as CSV"),
        [0x1f, 0x8b, ..] => foreign("compressed with gzip; unpack it first"),
        [b'%', b'P', b'D', b'F', ..] => {
            foreign("a PDF; download the readings as CSV or Green Button XML")
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => foreign("in UTF-32; save it as UTF-8"),
        [1..=255, 0, 1..=255, 0, ..] => Ok(Some(UTF_16LE)),
        [0, 1..=255, 0, 1..=255, ..] => Ok(Some(UTF_16BE)),
        _ => Ok(Encoding::for_bom(start).map(|(encoding, _)| encoding)),
    }
}

/// How far a parser has read. It also bounds a record, since parsers hold one whole in memory.
#[derive(Default)]
pub(super) struct Position {
    line_ends: Cell<u32>,
    at_line_end: Cell<bool>,
    record_line: Cell<u32>,
    record_bytes: Cell<usize>,
}

impl Position {
    /// The line of the last byte read.
    pub(super) fn line(&self) -> u32 {
        self.line_ends.get() + u32::from(!self.at_line_end.get())
    }

    pub(super) fn start_record(&self) {
        self.record_line.set(self.line_ends.get());
        self.record_bytes.set(0);
    }
}

struct Tracked<'a, R> {
    text: R,
    position: &'a Position,
}

impl<R: Read> BufRead for Tracked<'_, BufReader<R>> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position.record_bytes.get() > MAX_RECORD {
            let message =
                "a record runs on for more than 1 MiB; look for a quote that is never closed";
            return Err(io::Error::other(Error::at(self.position.record_line.get() + 1, message)));
        }
        self.text.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        let bytes = &self.text.buffer()[..length];
        let Some(&last) = bytes.last() else { return };
        let line_ends = bytes.iter().filter(|&&byte| byte == b'\n').count();
        self.position.at_line_end.set(last == b'\n');
        self.position.line_ends.update(|before| before + line_ends as u32);
        self.position.record_bytes.update(|before| before + length);
        self.text.consume(length);
    }
}

impl<R: Read> Read for Tracked<'_, BufReader<R>> {
    /// Stops at a line's end, so that a parser with a buffer of its own does not run ahead of the position.
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let text = self.fill_buf()?;
        let text = &text[..text.len().min(output.len())];
        let length = text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| end + 1);
        output[..length].copy_from_slice(&text[..length]);
        self.consume(length);
        Ok(length)
    }
}

struct LineEnds<R> {
    text: R,
    last: u8,
}

impl<R: Read> Read for LineEnds<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !output.is_empty() {
            let mut length = self.text.read(output)?;
            if length == 0 {
                if matches!(self.last, b'\n' | b'\r') {
                    break;
                }
                (output[0], length) = (b'\n', 1);
            }
            if self.last != b'\r' && !output[..length].contains(&b'\r') {
                self.last = output[length - 1];
                return Ok(length);
            }
            for at in 0..length {
                let byte = output[at];
                output[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(byte == b'\n' && self.last == b'\r'));
                self.last = byte;
            }
        }
        Ok(kept)
    }
}

struct Bytes<'a> {
    spool: &'a Spool,
    next: usize,
    block: io::Cursor<Vec<u8>>,
    done: u64,
    progress: Progress<'a>,
}

impl Read for Bytes<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.block.fill_buf()?.is_empty() && self.next < self.spool.blocks() {
            self.spool.read(self.next, self.block.get_mut())?;
            self.block.set_position(0);
            self.next += 1;
            self.done += self.block.get_ref().len() as u64;
            (self.progress)(self.done);
        }
        self.block.read(output)
    }
}
