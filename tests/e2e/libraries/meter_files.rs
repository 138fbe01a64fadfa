//! The modules `import` and `export` of `standby-meter-client`.

use std::{
    fmt::{Debug, Display},
    io::{self, Write},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use standby_meter_client::{
    Reading, TimeZone,
    export::{Format, Writer},
    import::{Checked, DateOrder, Decimal, Energy, Error, Options, Stamp, Summary, Unit, check},
};

fn _import(path: &Path, options: &Options, progress: impl FnMut(u64)) -> Result<Checked, Error> {
    check(path, options, progress)
}

fn _readings(checked: Checked) -> impl Iterator<Item = Result<Reading, Error>> + Send {
    checked.readings()
}

implements!(Checked => Send + 'static);
const _: fn(&Checked) -> &Summary = Checked::summary;

implements!(Options, Summary => Clone + Debug + Default + Send + Sync + 'static);
fields!(Options {
    timezone: Option<TimeZone>,
    device: Option<String>,
    unit: Option<Unit>,
    date_order: Option<DateOrder>,
    decimal: Option<Decimal>,
    columns: Vec<String>,
    time_column: Option<String>,
    device_column: Option<String>,
    only: Option<String>,
    interval: Option<Duration>,
    energy: Option<Energy>,
    stamp: Option<Stamp>,
    keep_last: bool,
    skip_damaged: bool,
    export_columns: Vec<String>,
    part: Option<String>,
});

implements!(DateOrder, Decimal, Energy, Format, Stamp, Unit =>
    Copy + Debug + Eq + FromStr<Err = String> + Send + Sync);
implements!(DateOrder, Decimal, Energy, Stamp, Summary, Unit => Display);
variants!(Unit: Watt Kilowatt Megawatt WattHour KilowattHour MegawattHour Volt);
variants!(DateOrder: DayFirst MonthFirst YearFirst);
variants!(Decimal: Point Comma);
variants!(Energy: Interval Cumulative);
variants!(Stamp: Start End);

fields!(Summary {
    format: &'static str,
    readings: u64,
    skipped: u64,
    duplicates: u64,
    devices: usize,
    range: Option<(i64, i64)>,
    mean_power: Option<f64>,
    notes: Vec<String>,
    drawn: f64,
    exported: f64,
    warnings: Vec<String>,
});

implements!(Error => std::error::Error + Send + Sync + 'static);
const _: fn(io::Error) -> Error = Error::Temporary;
const _: fn(String) -> Error = Error::File;

fn _places(error: Error) {
    match error {
        Error::Read { path, cause, .. } => drop::<(PathBuf, io::Error)>((path, cause)),
        Error::Line { line, message, .. } => drop::<(u32, String)>((line, message)),
        _ => {}
    }
}

implements!(Format => Default);
variants!(Format: Csv Json JsonLines);
implements!(Writer<Vec<u8>> => Debug + Send);

fn _export<W: Write>(output: W, format: Format, reading: &Reading) -> io::Result<W> {
    let mut writer = Writer::<W>::new(output, format)?;
    let () = writer.write(reading)?;
    writer.finish()
}
