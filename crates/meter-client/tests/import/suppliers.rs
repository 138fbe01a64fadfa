//! The files in `tests/suppliers`, against totals that were worked out apart from this code.

use std::{fs, path::Path};

use crate::{check, flags, readings};

#[test]
fn every_suppliers_file_has_its_known_start_and_totals() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suppliers");
    let (mut files, mut wrong) = (0, Vec::new());
    for line in csv::Reader::from_path(dir.join("expected.csv")).unwrap().into_records() {
        let line = line.unwrap();
        let found = check(fs::read(dir.join(&line[0])).unwrap(), &flags(&line[1])).map(|checked| {
            let (summary, readings) = (checked.summary().clone(), readings(checked));
            let energies = readings
                .iter()
                .map(|it| it.power.unwrap() * f64::from(it.duration.unwrap()) / 3600.0);
            let net = summary.drawn - summary.exported;
            assert!((energies.sum::<f64>() - net).abs() < 1e-6, "{}", &line[0]);
            let first = readings.iter().map(|it| it.timestamp).min().unwrap();
            format!(
                "{first} {:.3} {:.3}{}",
                summary.drawn,
                summary.exported,
                summary.warnings.concat()
            )
        });
        let found = found.unwrap_or_else(|error| error.to_string());
        if found != [&line[2], &line[3], &line[4]].join(" ") {
            wrong.push(format!("{line:?}: {found}"));
        }
        files += 1;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(files + 2, fs::read_dir(dir).unwrap().count());
}
