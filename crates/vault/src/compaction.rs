//! Bounds the space and the number of blobs, by moving live records into the commit being made.

use standby_proto::{random_bytes, storage::MAX_BLOB_BYTES};

use crate::{
    blob::{Label, MAX_RECORDS, PAGE, Span, offset_of},
    draft::{Draft, SMALL_COMMIT},
    error::Error,
    fingerprint::Fingerprint,
    reader::Reader,
    tree::{Listed, Place},
};

/// Dead records that are always tolerated, so that a tiny database is not rewritten every time.
const SLACK: u32 = 8;
/// A blob with fewer records is small.
const SMALL: u16 = MAX_RECORDS / 2;
const MAX_SMALL_BLOBS: usize = 16;
/// A small commit that has waited this often for a slow store begins no step that can be left to the
/// next. A step waits once or twice.
const PATIENCE: usize = 3;

type Victim = (u16, Listed);

/// Moves about one blob's worth of records at most, and three more for each that the transaction
/// wrote. A victim is over a quarter dead, so that frees space as fast as transactions waste it.
pub(crate) fn compact(draft: &mut Draft, reader: &mut Reader) -> Result<(), Error> {
    let limit = 4 * draft.records_written() + u32::from(MAX_RECORDS);
    let is_small = draft.records_written() < SMALL_COMMIT;
    let is_late = |reader: &Reader| is_small && reader.waits >= PATIENCE;
    let tier = crowded_tier(draft, is_late(reader));
    // Together, since one get after another would stall the commit on a slow store.
    let places = |&(blob, listed): &Victim| (0..listed.total).map(move |slot| Place { blob, slot });
    reader.prefetch(&draft.tree, tier.iter().flat_map(places))?;
    for victim in tier {
        if draft.records_written() < limit {
            evacuate(draft, reader, victim)?;
        }
    }
    while draft.records_written() < limit
        && let Some(victim) = most_wasteful(draft, is_late(reader))
    {
        evacuate(draft, reader, victim)?;
    }
    // With no room for a patch, a page is only written whole.
    if is_late(reader) { Ok(()) } else { draft.retire_a_patch(reader) }
}

/// Gives a fingerprint to one of the blobs that format 1 left without, if all its records are true.
pub(crate) fn vouch_for_one(draft: &mut Draft, reader: &mut Reader) -> Result<(), Error> {
    let unknown = candidates(draft)
        .filter(|(_, listed)| draft.tree.is_upgraded && listed.fingerprint.is_none());
    // At random, or a damaged one would hold up all the others.
    let Some((number, Listed { id, total, .. })) = unknown.max_by_key(|_| random_bytes::<2>())
    else {
        return Ok(());
    };
    let Some(bytes) = reader.blobs.get(id, 0, MAX_BLOB_BYTES as u32)? else { return Ok(()) };
    let (fingerprint, cipher) = (Fingerprint::of(&bytes), reader.keys.cipher(id));
    let range = Span::range(id, (0, total), bytes.len().saturating_sub(offset_of(total)));
    let is_true = Span::of(range, (0, total), Some(bytes)).is_ok_and(|span| {
        span.check_header().is_ok()
            && (0..total).all(|slot| span.open(&cipher, slot, &mut [0; PAGE]).is_ok())
    });
    draft.set_fingerprint(Some(number), is_true.then_some(fingerprint));
    Ok(())
}

/// When there are too many small blobs, those of the commonest size. Merging like with like moves
/// a record about four times before it rests in a large blob, however many commits follow.
fn crowded_tier(draft: &Draft, is_late: bool) -> Vec<Victim> {
    let mut tiers: [Vec<Victim>; 4] = Default::default();
    for victim in candidates(draft).filter(|(_, listed)| listed.total < SMALL) {
        tiers[victim.1.live.ilog(4) as usize].push(victim);
    }
    if tiers.iter().map(Vec::len).sum::<usize>() <= MAX_SMALL_BLOBS * if is_late { 2 } else { 1 } {
        return Vec::new();
    }
    let mut tier = tiers.into_iter().rev().max_by_key(Vec::len).unwrap_or_default();
    // Oldest first keeps appended pages in the order in which a scan reads them.
    tier.sort_by_key(|(_, listed)| listed.id);
    tier
}

/// When too much is dead, the blob with the least share of live records.
fn most_wasteful(draft: &Draft, is_late: bool) -> Option<Victim> {
    let live: u32 = draft.tree.blobs.values().map(|listed| u32::from(listed.live)).sum();
    let dead: u32 =
        candidates(draft).map(|(_, listed)| u32::from(listed.total - listed.live)).sum();
    if dead <= live / 3 + if is_late { MAX_RECORDS.into() } else { SLACK } {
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
    let mut data = [0; PAGE];
    for slot in 0..victim.total {
        let place = Place { blob: number, slot };
        if !is_live(draft) {
            break;
        }
        if !reader.holds(&draft.tree, place) {
            reader
                .prefetch(&draft.tree, (slot..victim.total).map(|slot| Place { slot, ..place }))?;
        }
        // Damage to a dead record harms nobody. A live one is missed below.
        let Ok(label) = reader.record(victim, slot, &mut data)? else { continue };
        match label {
            _ if draft.locate(reader, label)? != place => {}
            Label::Page(page) => {
                draft.tree.patch(label, 0, &mut data);
                draft.write_record(reader, page, &data)?;
            }
            Label::Leaf(index) => draft.move_leaf(reader, index)?,
        }
    }
    if is_live(draft) {
        return Err(Error::corrupt(victim.id, "has an altered record"));
    }
    Ok(())
}
