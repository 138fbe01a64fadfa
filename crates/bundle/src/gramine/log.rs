//! Gramine's own messages, less those that it prints at every start. No log level silences those.

use std::{
    io::{self, BufRead, BufReader, PipeWriter, Read, Write},
    process::Stdio,
};

const ROUTINE: &[&str] = &[
    "Emulating a raw system/supervisor call.",
    "Emulating a raw syscall instruction.",
    "Gramine is starting. Parsing TOML manifest file",
];
/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: u64 = 4096;

/// One pipe, shared by all instances.
pub struct Log(PipeWriter);

impl Log {
    pub fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        std::thread::Builder::new()
            .name("gramine-log".into())
            .spawn(move || forward(BufReader::new(reader), io::stderr()))?;
        Ok(Self(writer))
    }

    pub fn input(&self) -> Stdio {
        self.0.try_clone().map_or_else(|_| Stdio::inherit(), Stdio::from)
    }
}

pub fn is_routine(line: &str) -> bool {
    ROUTINE.iter().any(|routine| line.contains(routine))
}

fn forward(mut from: impl BufRead, mut to: impl Write) {
    let mut line = Vec::new();
    while let Ok(1..) = from.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
        if !is_routine(&String::from_utf8_lossy(&line)) {
            // Reading goes on whatever happens, or instances would block on a full pipe.
            let _ = to.write_all(&line);
        }
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn routine_lines_are_dropped_and_errors_pass() {
        let errors = "[P1:T1:app] error: Hash of trusted file 'app' does not match\nno newline";
        let all = format!("Emulating a raw system/supervisor call. This degrades\n{errors}");
        let mut passed = Vec::new();
        super::forward(all.as_bytes(), &mut passed);
        assert_eq!(passed, errors.as_bytes());
    }
}
