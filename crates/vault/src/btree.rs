//! Just enough of SQLite's file format to guess which pages it will read next. A wrong reading here
//! only wastes a fetch. Pages count from zero, as everywhere in the vault.

use crate::blob::Page;

const INDEX_INTERIOR: u8 = 2;
const TABLE_INTERIOR: u8 = 5;
const INDEX_LEAF: u8 = 10;
const TABLE_LEAF: u8 = 13;
/// A longer entry of an index ends on another page.
const MAX_LOCAL_ENTRY: u64 = 1002;

pub(crate) enum Node {
    Interior(Interior),
    /// The rows that its entries point to, in its order.
    IndexLeaf(Vec<i64>),
    /// Its lowest and its highest row.
    TableLeaf(i64, i64),
}

pub(crate) struct Interior {
    pub(crate) children: Vec<u32>,
    /// In a table, the highest row under each child but the last.
    keys: Vec<i64>,
}

impl Interior {
    pub(crate) fn child_with(&self, row: i64) -> u32 {
        self.children[self.keys.partition_point(|key| *key < row)]
    }
}

/// What tells whether one page goes on where another ends. It is quick to find.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    kind: u8,
    rows: (i64, i64),
}

impl Outline {
    pub(crate) fn of(page: &Page) -> Self {
        match (page[0] == TABLE_LEAF).then(|| parse(page)) {
            Some(Some(Node::TableLeaf(low, high))) => Self { kind: page[0], rows: (low, high) },
            _ => Self { kind: page[0], rows: (0, 0) },
        }
    }

    pub(crate) fn leads_to(self, next: Self) -> bool {
        let (low, high) = self.rows;
        self.kind == next.kind
            && ![INDEX_INTERIOR, TABLE_INTERIOR].contains(&self.kind)
            && next.rows.0.abs_diff(high) <= high.abs_diff(low).saturating_add(1)
    }
}

/// `None` for any other kind of page, and for the first, which is always at hand.
pub(crate) fn parse(page: &Page) -> Option<Node> {
    let short = |at: usize| Some(usize::from(u16::from_be_bytes(*page.get(at..)?.first_chunk()?)));
    let child = |bytes: &[u8]| u32::from_be_bytes(*bytes.first_chunk()?).checked_sub(1);
    let (kind, count) = (page[0], short(3)?);
    let cell =
        |index: usize| page.get(short(if kind < INDEX_LEAF { 12 } else { 8 } + 2 * index)?..);
    Some(match kind {
        INDEX_INTERIOR | TABLE_INTERIOR => {
            let children = (0..count).map(|index| child(cell(index)?)).chain([child(&page[8..])]);
            let key = |index| Some(varint(&mut cell(index)?.get(4..)?)?.cast_signed());
            let keys = (0..if kind == TABLE_INTERIOR { count } else { 0 }).map(key);
            Node::Interior(Interior {
                children: children.collect::<Option<_>>()?,
                keys: keys.collect::<Option<_>>()?,
            })
        }
        INDEX_LEAF => {
            Node::IndexLeaf((0..count).filter_map(|index| last_column(cell(index)?)).collect())
        }
        TABLE_LEAF => {
            let row = |index| {
                let rest = &mut cell(index)?;
                varint(rest).and(varint(rest)).map(u64::cast_signed)
            };
            Node::TableLeaf(row(0)?, row(count.checked_sub(1)?)?)
        }
        _ => return None,
    })
}

/// Of an index's entry, if it is an integer.
fn last_column(mut cell: &[u8]) -> Option<i64> {
    let len = varint(&mut cell).filter(|len| *len <= MAX_LOCAL_ENTRY)?;
    let record = cell.get(..len as usize)?;
    let header = record.get(..varint(&mut &*record)?.try_into().ok()?)?;
    let width = match *header.last()? {
        kind @ 1..=4 => usize::from(kind),
        5 => 6,
        6 => 8,
        kind @ (8 | 9) => return Some(i64::from(kind - 8)),
        _ => return None,
    };
    let (first, rest) = record.get(record.len().checked_sub(width)?..)?.split_first()?;
    Some(
        rest.iter()
            .fold(i64::from(first.cast_signed()), |value, byte| value << 8 | i64::from(*byte)),
    )
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}
