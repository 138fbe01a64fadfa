use std::ops::Range;

/// The seeds of a test. `STANDBY_SEEDS=FROM..TO` chooses others.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("STANDBY_SEEDS") else { return usual };
    let (from, to) = chosen.split_once("..").expect("STANDBY_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}
