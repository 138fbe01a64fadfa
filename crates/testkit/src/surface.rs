//! The list of what releases have promised.

use std::collections::BTreeSet;

const LIST: &str = include_str!("../surface.txt");

/// The listed lines that begin with the word `kind`, without it.
pub fn listed_surface(kind: &str) -> BTreeSet<&'static str> {
    LIST.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' ')).collect()
}

/// Checks that all which is listed of this `kind` was `found`, and that nothing found is unlisted.
#[track_caller]
pub fn check_surface(kind: &str, found: &[String]) {
    let (listed, found) = (listed_surface(kind), found.iter().map(String::as_str).collect());
    let lines = |these: &BTreeSet<&str>, not_in| -> String {
        these.difference(not_in).map(|line| format!("{kind} {line}\n")).collect()
    };
    let (gone, new) = (lines(&listed, &found), lines(&found, &listed));
    assert!(gone.is_empty(), "users rely on these, so put them back:\n{gone}");
    assert!(
        new.is_empty(),
        "if these are for good, add them to crates/testkit/surface.txt:\n{new}"
    );
}
