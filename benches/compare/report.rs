//! The report: printed as it grows, and written as Markdown with a CSV file for each table.

use std::{fs, path::PathBuf, time::Duration};

use crate::{bench::Length, cell::Cell, estimate::Estimate, plot::Plot};

pub(crate) struct Report {
    dir: PathBuf,
    length: Length,
    preamble: String,
    body: String,
    targets: Vec<Vec<String>>,
}

pub(crate) enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Report {
    pub(crate) fn new(dir: PathBuf, length: Length) -> Self {
        fs::create_dir_all(&dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
        // A run that fails must not leave an earlier run's report as if it were its own.
        let _ = fs::remove_file(dir.join("report.md"));
        let preamble = preamble(length);
        print!("{preamble}");
        Self { dir, length, preamble, body: String::new(), targets: Vec::new() }
    }

    pub(crate) fn section(&mut self, title: &str, what: &str) {
        self.say(&format!("## {title}\n\n{what}"));
    }

    pub(crate) fn say(&mut self, paragraph: &str) {
        println!("{paragraph}\n");
        self.body += &format!("{paragraph}\n\n");
    }

    pub(crate) fn skipped(&mut self, what: &str, why: &str) {
        self.say(&format!("**Skipped:** {what}: {why}."));
    }

    /// `header` has its columns between bars.
    pub(crate) fn table(&mut self, name: &str, header: &str, rows: &[Vec<String>]) {
        self.csv(name, header, rows);
        self.say(&markdown(header, rows));
    }

    pub(crate) fn csv(&self, name: &str, header: &str, rows: &[Vec<String>]) {
        let mut file = csv::Writer::from_path(self.dir.join(format!("{name}.csv"))).unwrap();
        file.write_record(header.split('|')).unwrap();
        rows.iter().for_each(|row| file.write_record(row).unwrap());
        file.flush().unwrap();
    }

    pub(crate) fn plot(&mut self, name: &str, plot: &Plot) {
        plot.write(&self.dir.join(format!("{name}.svg")));
        self.body += &format!("![{}]({name}.svg)\n\n", plot.title);
    }

    /// A missed target is reported, and does not fail the run. NaN means that it was not measured.
    pub(crate) fn target(&mut self, what: &str, measured: impl Into<Estimate>, target: Target) {
        let Estimate { value, interval } = measured.into();
        let ends = interval.unwrap_or([value; 2]);
        let (goal, are_met) = match target {
            Target::AtMost(most) => (format!("at most {most}"), ends.map(|it| it <= most)),
            Target::AtLeast(least) => (format!("at least {least}"), ends.map(|it| it >= least)),
        };
        let verdict = match are_met {
            _ if value.is_nan() => "skipped",
            _ if self.length == Length::Tiny || cfg!(debug_assertions) => "not judged",
            [true, true] => "met",
            [false, false] => "**MISSED**",
            _ => "too close",
        };
        let interval = interval.map(|[low, high]| format!("{} to {}", low.text(), high.text()));
        self.targets.push(row![what, value, goal, verdict, interval.unwrap_or_default()]);
    }

    pub(crate) fn finish(self, took: Duration) {
        let (header, mut targets) = ("Figure|Measured|Target|Verdict|95% interval", String::new());
        if !self.targets.is_empty() {
            self.csv("targets", header, &self.targets);
            targets = format!("## Targets\n\n{}\n\n", markdown(header, &self.targets));
        }
        let end =
            format!("No operation failed and no answer was wrong, in {} s.\n", took.as_secs());
        let path = self.dir.join("report.md");
        fs::write(&path, format!("{}{targets}{}{end}", self.preamble, self.body)).unwrap();
        print!("{targets}{end}");
        eprintln!("The report, its CSV files and its plots: {}", path.display());
    }
}

fn preamble(length: Length) -> String {
    let field = |file, key| {
        let text = fs::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(key))?.split_once(':')?.1.trim().to_owned())
    };
    let processor = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let memory = field("/proc/meminfo", "MemTotal");
    let kilobytes = memory.and_then(|text| text.trim_end_matches(" kB").parse().ok());
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let command = match length {
        _ if cfg!(debug_assertions) => {
            "Built without optimisation, so **its figures mean nothing**."
        }
        Length::Tiny => {
            "`cargo bench -- --tiny`, which checks correctness: **its figures mean nothing**."
        }
        Length::Default => "`cargo bench`.",
        Length::Full => "`cargo bench -- --full`.",
    };
    format!(
        "# Benchmark results\n\n{command} {processor}, {} cores, {} GB, {} {}.\n\n\
         Everything ran on this one machine, over loopback, **in simulation mode with no SGX**. \
         Compare the contenders with each other, and never with times from real enclaves.\n\n",
        std::thread::available_parallelism().map_or(1, usize::from),
        (kilobytes.unwrap_or(f64::NAN) / 1024.0 / 1024.0).text(),
        std::env::consts::OS,
        release.trim(),
    )
}

fn markdown(header: &str, rows: &[Vec<String>]) -> String {
    let header: Vec<_> = header.split('|').map(str::to_owned).collect();
    let width = |column: usize| {
        rows.iter().chain([&header]).map(|row| row[column].chars().count()).fold(3, usize::max)
    };
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|"
    };
    [&header, &rule].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}
