//! An instance's standard input: the files that its launcher names, and then the boot line.

use std::{
    fs::File,
    io::{self, PipeWriter, Write},
    path::PathBuf,
};

use standby_proto::instance::Boot;
use tokio::task::spawn_blocking;

/// It blocks a thread until the instance has read it all, or has ended.
pub(crate) async fn send(mut stdin: PipeWriter, files: Vec<PathBuf>, boot: Boot) {
    let mut line = serde_json::to_vec(&boot).expect("a boot line is plain data");
    line.push(b'\n');
    let sending = spawn_blocking(move || {
        for path in files {
            let mut file = File::open(&path)
                .inspect_err(|error| tracing::error!("cannot read {}: {error}", path.display()))?;
            io::copy(&mut file, &mut stdin)?;
        }
        stdin.write_all(&line)
    });
    // An instance that does not get it all will exit or miss its deadline, and either says more.
    let _ = sending.await;
}
