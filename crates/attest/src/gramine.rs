//! Gramine's attestation files.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::Path,
    sync::Mutex,
};

pub(crate) const DEVICE: &str = "/dev/attestation";

/// Whether Gramine is running this on SGX with DCAP. `gramine-direct` has no such file.
pub(crate) fn has_dcap(device: &Path) -> bool {
    fs::read_to_string(device.join("attestation_type")).is_ok_and(|kind| kind.trim() == "dcap")
}

pub(crate) fn quote(device: &Path, report_data: &[u8; 64]) -> io::Result<Vec<u8>> {
    // The report data is one setting for the whole process.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    // Gramine takes the data when the file is closed, at the end of this statement.
    OpenOptions::new().write(true).open(device.join("user_report_data"))?.write_all(report_data)?;
    fs::read(device.join("quote"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn report_data_goes_to_one_file_and_the_quote_comes_from_another() {
        let device = tempfile::tempdir().unwrap();
        let device = device.path();
        assert!(!has_dcap(device));
        for (name, text) in [("attestation_type", "dcap"), ("user_report_data", ""), ("quote", "q")]
        {
            fs::write(device.join(name), text).unwrap();
        }
        assert!(has_dcap(device));
        assert_eq!(quote(device, &[5; 64]).unwrap(), b"q");
        assert_eq!(fs::read(device.join("user_report_data")).unwrap(), [5; 64]);
    }
}
