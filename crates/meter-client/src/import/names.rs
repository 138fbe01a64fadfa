//! Device names that look the same and are not.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::error::quote;
use crate::reading::MAX_DEVICES;

/// The names that have been met.
#[derive(Default)]
pub struct Names(HashMap<String, Vec<String>>);

impl Names {
    /// A warning, the first time that `name` is met after one that differs only in case or Unicode form.
    pub fn meet(&mut self, name: &str) -> Option<String> {
        if self.0.len() > 2 * MAX_DEVICES {
            return None;
        }
        let alike = self.0.entry(name.nfkc().flat_map(char::to_lowercase).collect()).or_default();
        if alike.len() > MAX_DEVICES || alike.iter().any(|it| it == name) {
            return None;
        }
        alike.push(name.to_owned());
        let [first, .., _] = &alike[..] else { return None };
        let how = if first.nfkc().eq(name.nfkc()) { "Unicode form" } else { "case" };
        Some(format!(
            "The names {} and {} differ only in {how}, and are two devices.",
            quote(first),
            quote(name)
        ))
    }
}
