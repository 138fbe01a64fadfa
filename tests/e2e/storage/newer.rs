//! What a later release wrote is refused by name, and left as it is.

use std::fs;

use standby_testkit::{Dev, files_under};

use super::{SMALL, contents, customer, lose_heads};
use crate::{background::Background, dev};

const NEWER: &str = "needs a newer standby";

#[test]
fn a_vault_of_a_later_format_stops_a_backup_a_restore_and_a_recovery_and_loses_nothing() {
    let mut dev = dev(&SMALL);
    dev.standby.line("store backup before-bob").ok();
    let mut writer = customer(&dev, "bob");
    writer.write(0..2000, 1.0);
    writer.write(2000..2001, 1.0);
    writer.leave();
    let latest = files_under(&dev.path("store/meter/bob")).into_iter().max().unwrap();
    let bytes = fs::read(&latest).unwrap();
    let root = u32::from_be_bytes(*bytes[bytes.len() - 12..].first_chunk().unwrap());
    let refused = |dev: &Dev, command| {
        for format_byte in [0, root as usize] {
            let mut newer = bytes.clone();
            newer[format_byte] = 3;
            fs::write(&latest, newer).unwrap();
            let outcome = dev.standby.line(command);
            let name = latest.file_name().unwrap().to_str().unwrap();
            assert!(
                outcome.stderr.contains(name) && !outcome.stderr.contains("erase"),
                "{outcome:?}"
            );
            outcome.fails_with(NEWER);
        }
    };
    refused(&dev, "store backup saved");
    lose_heads(&mut dev);
    refused(&dev, "store restore before-bob --yes");
    refused(&dev, "store recover --yes");

    fs::write(&latest, &bytes).unwrap();
    dev.standby.line("store recover --yes").ok();
    assert_eq!(customer(&dev, "bob").average().0, 2001);
}

#[test]
fn a_backup_of_a_later_format_is_neither_called_damaged_nor_overwritten() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..1, 1.0);
    dev.standby.line("store backup saved").ok();
    fs::write(dev.standby.path("saved/manifest.json"), r#"{"accounts":{},"format":3}"#).unwrap();
    let before = contents(&dev.standby.path("saved"));
    dev.standby.line("store restore saved --yes").fails_with(NEWER);
    dev.standby.line("store backup saved").fails_with(NEWER);
    assert_eq!(contents(&dev.standby.path("saved")), before);
}

#[test]
fn a_spool_with_a_later_mark_or_an_unknown_field_keeps_its_readings() {
    let dev = dev(&SMALL);
    let spool = dev.standby.path("spool");
    fs::create_dir(&spool).unwrap();
    let waiting = spool.join("00000001.spool");
    for (mark, line) in [
        ("format-2", "another shape\n"),
        ("format-1", "{\"timestamp\":1,\"power\":1,\"phase\":2}\n"),
    ] {
        fs::write(spool.join(mark), "").unwrap();
        fs::write(&waiting, line).unwrap();
        let mut meter = Background::start(&dev.standby, "meter --spool=spool");
        assert!(!meter.finish());
        meter.says(NEWER);
        assert_eq!(fs::read_to_string(&waiting).unwrap(), line);
        fs::remove_file(spool.join(mark)).unwrap();
    }
}
