//! How much memory an enclave has.

use std::{fmt, str::FromStr};

use anyhow::{Context, Error, Result, bail, ensure};

/// Gramine, a program and their stacks leave nothing of a smaller one.
const SMALLEST_MIB: u64 = 32;
const LARGEST_MIB: u64 = 64 << 10;

/// A power of two, as the processor demands.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct EnclaveSize(u64);

impl EnclaveSize {
    pub(super) fn from_mib(mib: u64) -> Result<Self> {
        ensure!((SMALLEST_MIB..=LARGEST_MIB).contains(&mib), "an enclave takes from 32M to 64G");
        let next = Self(mib.next_power_of_two());
        ensure!(mib == next.0, "an enclave's size must be a power of two, such as {next}");
        Ok(next)
    }

    pub(super) fn mib(self) -> u64 {
        self.0
    }
}

impl FromStr for EnclaveSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "give a whole number and M or G, such as 128M";
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = match text[number.len()..].to_ascii_lowercase().as_str() {
            "m" | "mb" | "mi" | "mib" => 1,
            "g" | "gb" | "gi" | "gib" => 1 << 10,
            _ => bail!(FORM),
        };
        Self::from_mib(number.trim().parse::<u64>().ok().context(FORM)?.saturating_mul(unit))
    }
}

/// As Gramine's manifest takes it.
impl fmt::Display for EnclaveSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}M", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_as_gramine_kubernetes_and_people_write_it() {
        for text in ["1024M", "1024Mi", "1024 MB", "1g", "1GiB"] {
            assert_eq!(text.parse::<EnclaveSize>().unwrap().to_string(), "1024M");
        }
        for (text, words) in [
            ("100M", "such as 128M"),
            ("128", "M or G"),
            ("0.5G", "whole number"),
            ("16M", "from 32M"),
            ("18446744073709551615G", "to 64G"),
        ] {
            let error = text.parse::<EnclaveSize>().unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
