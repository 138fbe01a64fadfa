//! Bounds the space and the number of blobs, by moving live records into the commit being made.

use crate::{
    blob::{Label, MAX_RECORDS, PAGE, Span},
    draft::Draft,
    error::Error,
    reader::{MAX_SPAN, Reader},
    tree::{Listed, Place},
};

/// Dead records that are always tolerated, so that a tiny database is not rewritten every time.
const SLACK: u32 = 8;
/// A blob with fewer records is small.
const SMALL: u16 = MAX_RECORDS / 2;
const MAX_SMALL_BLOBS: usize = 16;

type Victim = (u16, Listed);

/// Moves about one blob's worth of records at most, and three more for each that the transaction
/// wrote. A victim is over a quarter dead, so that frees space as fast as transactions waste it.
pub(crate) fn compact(draft: &mut Draft, reader: &mut Reader) -> Result<(), Error> {
    let limit = 4 * draft.records_written() + u32::from(MAX_RECORDS);
    for victim in crowded_tier(draft) {
        if draft.records_written() < limit {
            evacuate(draft, reader, victim)?;
        }
    }
    while draft.records_written() < limit
        && let Some(victim) = most_wasteful(draft)
    {
        evacuate(draft, reader, victim)?;
    }
    Ok(())
}

/// When there are too many small blobs, those of the commonest size. Merging like with like moves
/// a record about four times before it rests in a large blob, however many commits follow.
fn crowded_tier(draft: &Draft) -> Vec<Victim> {
    let mut tiers: [Vec<Victim>; 4] = Default::default();
    for victim in candidates(draft).filter(|(_, listed)| listed.total < SMALL) {
        tiers[victim.1.live.ilog(4) as usize].push(victim);
    }
    if tiers.iter().map(Vec::len).sum::<usize>() <= MAX_SMALL_BLOBS {
        return Vec::new();
    }
    let mut tier = tiers.into_iter().rev().max_by_key(Vec::len).unwrap_or_default();
    // Oldest first keeps appended pages in the order in which a scan reads them.
    tier.sort_by_key(|(_, listed)| listed.id);
    tier
}

/// When too much is dead, the blob with the least share of live records.
fn most_wasteful(draft: &Draft) -> Option<Victim> {
    let live: u32 = draft.tree.blobs.values().map(|listed| u32::from(listed.live)).sum();
    let dead: u32 =
        candidates(draft).map(|(_, listed)| u32::from(listed.total - listed.live)).sum();
    if dead <= live / 3 + SLACK {
        return None;
    }
    candidates(draft)
        .min_by_key(|(_, listed)| (u32::from(listed.live) << 16) / u32::from(listed.total))
}

fn candidates(draft: &Draft) -> impl Iterator<Item = Victim> {
    let all = draft.tree.blobs.iter().map(|(number, listed)| (*number, *listed));
    all.filter(|(number, _)| !draft.is_open(*number))
}

fn evacuate(draft: &mut Draft, reader: &mut Reader, (number, victim): Victim) -> Result<(), Error> {
    // Once the victim is empty its number can go to another blob.
    let is_live =
        |draft: &Draft| draft.tree.blobs.get(&number).is_some_and(|now| now.id == victim.id);
    let cipher = reader.keys.cipher(victim.id);
    let mut data = [0; PAGE];
    let mut first = 0;
    while first < victim.total && is_live(draft) {
        let end = victim.total.min(first + MAX_SPAN);
        let span = Span::fetch(&mut *reader.blobs, victim.id, (first, end), 0)?;
        for slot in first..end {
            // Damage to a dead record harms nobody. A live one is missed below.
            let Ok(label) = span.open(&cipher, slot, &mut data) else { continue };
            if is_live(draft) && draft.locate(reader, label)? == (Place { blob: number, slot }) {
                match label {
                    Label::Page(page) => draft.write(reader, page, &data)?,
                    Label::Leaf(index) => _ = draft.change_leaf(reader, index)?,
                }
            }
        }
        first = end;
    }
    if is_live(draft) {
        return Err(Error::corrupt(victim.id, "has an altered record"));
    }
    Ok(())
}
