//! Readings that wait on disk, as numbered files of JSON Lines.
//!
//! The name of an empty file gives the directory's format, since a name is never half written.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Map;
use standby_meter_client::Reading;
use tokio::sync::Notify;

/// A file is one batch.
const FILE_BYTES: u64 = 1 << 20;
const ENDING: &str = ".spool";
const REFUSED: &str = "refused-";
const MARK: &str = "format-1";
/// Those of this format. To send a reading without one of its fields would be to lose that.
const FIELDS: [&str; 6] = ["timestamp", "duration", "power", "impedance", "tension", "device"];

pub(super) struct Spool {
    dir: PathBuf,
    limit: u64,
    state: Mutex<State>,
    room: Condvar,
    /// Notified when input has to wait.
    pub(super) full: Notify,
    _lock: File,
}

struct State {
    /// By the file's number.
    sizes: BTreeMap<u64, u64>,
    /// Never one from an earlier run, whose last line may be cut short.
    growing: Option<(u64, File)>,
}

impl Spool {
    pub(super) fn open(dir: &Path, limit: u64) -> Result<Self> {
        standby_pki::files::create_private_dir(dir)?;
        let failure = || format!("cannot use {}: choose another with --spool", dir.display());
        let lock = private_file(&dir.join("lock")).with_context(failure)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another meter is using {}: give each its own --spool", dir.display())
            }
            locked => locked.with_context(failure)?,
        }
        let mut sizes = BTreeMap::new();
        for entry in fs::read_dir(dir).with_context(failure)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(Ok(format @ 2..)) = name.strip_prefix("format-").map(str::parse::<u32>) {
                bail!("{} has format {format}, which needs a newer standby", dir.display());
            }
            if let Some(Ok(number)) = name.strip_suffix(ENDING).map(str::parse) {
                sizes.insert(number, entry.metadata()?.len());
            }
        }
        private_file(&dir.join(MARK)).with_context(failure)?;
        let (state, room) = (Mutex::new(State { sizes, growing: None }), Condvar::new());
        Ok(Self { dir: dir.to_owned(), limit, state, room, full: Notify::new(), _lock: lock })
    }

    /// Blocks while the spool is full. Once it returns, the reading outlives this process.
    pub(super) fn add(&self, reading: &Reading) -> Result<()> {
        let line = serde_json::to_string(reading)? + "\n";
        let is_full =
            |state: &mut State| state.sizes.values().sum::<u64>() + line.len() as u64 > self.limit;
        let mut state = self.state();
        if is_full(&mut state) {
            note!("The spool is full, so input waits for a push.");
            self.full.notify_one();
            state = self.room.wait_while(state, is_full).unwrap_or_else(PoisonError::into_inner);
        }
        self.append(&mut state, &line).with_context(|| self.failure())
    }

    /// Makes what was added outlive a power cut too.
    pub(super) fn sync(&self) -> Result<()> {
        let state = self.state();
        state
            .growing
            .iter()
            .try_for_each(|(_, file)| file.sync_data())
            .with_context(|| self.failure())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.state().sizes.is_empty()
    }

    /// The files so far, oldest first. None of them grows any more.
    pub(super) fn seal(&self) -> Vec<u64> {
        let mut state = self.state();
        if let Some((_, file)) = state.growing.take() {
            // It is about to be sent, which is the better remedy for a failing disk.
            let _ = file.sync_data();
        }
        state.sizes.keys().copied().collect()
    }

    pub(super) fn read(&self, number: u64) -> Result<Vec<Reading>> {
        let path = self.path(number);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut readings = Vec::new();
        for (place, line) in (1..).zip(String::from_utf8_lossy(&bytes).lines()) {
            let fields: Map<_, _> = serde_json::from_str(line).unwrap_or_default();
            if let Some(field) = fields.keys().find(|field| !FIELDS.contains(&field.as_str())) {
                bail!(
                    "line {place} of {} has {field:?}, which needs a newer standby",
                    path.display()
                );
            }
            match serde_json::from_value::<Reading>(fields.into()) {
                Ok(reading) if reading.fault().is_none() => readings.push(reading),
                _ => note!("Skipped line {place} of {}: it is damaged", path.display()),
            }
        }
        Ok(readings)
    }

    pub(super) fn remove(&self, number: u64) -> Result<()> {
        fs::remove_file(self.path(number)).with_context(|| self.failure())?;
        self.forget(number);
        Ok(())
    }

    /// Gives a file a name under which it is sent no more. Such files have the spool's limit of their own.
    pub(super) fn set_aside(&self, number: u64) -> Result<PathBuf> {
        let files = fs::read_dir(&self.dir)?.flatten();
        let refused = files.filter(|file| file.file_name().to_string_lossy().starts_with(REFUSED));
        let size: u64 = refused.filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum();
        ensure!(
            size < self.limit,
            "what is set aside has reached --spool-limit: import or delete the files {REFUSED}*"
        );
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.9fZ");
        let path = self.dir.join(format!("{REFUSED}{now}-{number}.jsonl"));
        fs::rename(self.path(number), &path).with_context(|| self.failure())?;
        self.forget(number);
        Ok(path)
    }

    fn forget(&self, number: u64) {
        self.state().sizes.remove(&number);
        self.room.notify_all();
    }

    fn append(&self, State { sizes, growing }: &mut State, line: &str) -> Result<()> {
        if let Some((_, file)) = growing.take_if(|(number, _)| sizes[number] >= FILE_BYTES) {
            file.sync_data()?;
        }
        let (number, file) = match growing {
            Some(growing) => growing,
            None => {
                let number = sizes.last_key_value().map_or(1, |(last, _)| last + 1);
                let file = private_file(&self.path(number))?;
                File::open(&self.dir)?.sync_all()?;
                growing.insert((number, file))
            }
        };
        *sizes.entry(*number).or_default() += line.len() as u64;
        Ok(file.write_all(line.as_bytes())?)
    }

    fn path(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{number:08}{ENDING}"))
    }

    fn failure(&self) -> String {
        format!("cannot write to {}", self.dir.display())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}
