//! `cargo bench`. The method is in `docs/benchmark-methods.md`.

#[macro_use]
mod cell;

mod bench;
mod binaries;
mod estimate;
mod experiments;
mod plot;
mod process;
mod report;
mod site;

use std::{net::SocketAddr, path::PathBuf, time::Instant};

use bench::{Bench, Length};
use clap::{Parser, builder::PossibleValuesParser};
use report::Report;

/// Compares Standby's strategies with each other, and its parts with their peers and targets.
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Arguments {
    /// The experiments to run [default: all]
    #[arg(value_name = "NAME")]
    #[arg(value_parser = PossibleValuesParser::new(experiments::ALL.iter().map(|it| it.0)))]
    names: Vec<String>,
    /// Run at full length
    #[arg(long, conflicts_with = "tiny")]
    full: bool,
    /// Run at a size that only checks correctness
    #[arg(long)]
    tiny: bool,
    /// Where to write the report, CSV and plots [default: target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// `cargo bench` passes this, and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
    /// Become the bare relay of `proxies`.
    #[arg(long, hide = true, num_args = 2, value_names = ["FROM", "TO"])]
    relay: Vec<SocketAddr>,
}

fn main() {
    let Arguments { names, full, tiny, out, bench, relay } = Arguments::parse();
    if let [from, to] = relay[..] {
        return experiments::bare_relay(from, to).unwrap();
    }
    let length = match (full, tiny || !bench) {
        (true, _) => Length::Full,
        (_, true) => Length::Tiny,
        _ => Length::Default,
    };
    let bench = Bench::new(length);
    // Cargo runs a benchmark in its package, and a user means the workspace.
    let out = out.map(|out| binaries::workspace().join(out));
    let mut report = Report::new(out.unwrap_or(binaries::target_dir().join("bench")), length);
    let started = Instant::now();
    for (name, run) in experiments::ALL {
        if names.is_empty() || names.iter().any(|chosen| chosen == name) {
            eprintln!("[{:4} s] {name}", started.elapsed().as_secs());
            run(&bench, &mut report);
        }
    }
    report.finish(started.elapsed());
}
