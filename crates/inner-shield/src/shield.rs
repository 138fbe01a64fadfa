//! What the program's threads and the shield's share, and the start that comes before `main`.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, RawFd},
        unix::ffi::OsStrExt,
    },
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, OnceLock},
    thread,
};

use standby_instance::{Failure, Process};
use standby_shield::{Board, DATA_VARIABLE, HERE_VARIABLE, Program, TEXT_VARIABLE, Values};
use tokio::sync::watch;

use crate::{
    account::Account,
    console::Console,
    door,
    files::Files,
    places::Places,
    rehearsal,
    sockets::{Address, Sockets},
};

const STACK_BYTES: usize = 1 << 20;

/// What the shield cannot do in safe code.
pub struct System {
    pub process: Process,
    /// A new eventfd.
    pub bell: fn() -> io::Result<File>,
    /// Puts a file in the place of a standard stream, by its number.
    pub redirect: fn(&File, i32) -> io::Result<()>,
    pub set_variable: fn(&str, &str),
    /// From now on no name is sent to a name server.
    pub stop_resolving: fn(),
    /// Sends the program SIGTERM. One that has no handler for it counts as having exited.
    pub terminate: fn(),
    /// Blocks until the program has exited or crashed, which leaves the shield to end the process.
    pub await_exit: fn() -> u8,
}

pub struct Shield {
    pub files: Files,
    pub sockets: Sockets,
    pub(crate) system: &'static System,
    pub(crate) program: Arc<Program>,
    pub(crate) places: Places,
    pub(crate) board: Arc<Board>,
    pub(crate) account: Arc<Account>,
    pub(crate) console: Console,
    pub(crate) progress: watch::Sender<Progress>,
    /// Set when the program may begin.
    pub(crate) values: OnceLock<Values>,
    /// Set when its user's files are in place.
    pub(crate) has_files: OnceLock<()>,
}

#[derive(Default)]
pub(crate) struct Progress {
    /// The program waits for its files.
    pub(crate) is_held: bool,
    /// As a shell gives it: 128 and more for a signal.
    pub(crate) exit: Option<u8>,
}

impl Shield {
    /// Reads the variables of [`Places::environment`].
    pub fn new(system: &'static System) -> Result<Self, Failure> {
        let variable = |name| env::var(name).map_err(|_| "only a wrapper can start this shield");
        let program = Arc::new(Program::parse(&variable(TEXT_VARIABLE)?)?);
        let in_vault = program.in_vault.as_ref().ok_or("this shield needs `files = \"vault\"`")?;
        let places = Places { here: variable(HERE_VARIABLE)?, home: variable(DATA_VARIABLE)? };
        [places.data(), places.dir()].iter().try_for_each(fs::create_dir)?;
        // So that a file with a bare name is kept too.
        env::set_current_dir(places.data())?;
        let board = Arc::<Board>::default();
        let account = Arc::new(Account::new(board.clone()));
        let console = Console::create(&places.console())?;
        Ok(Self {
            files: Files::new(&places, in_vault.max_data, account.clone(), console.notices()),
            sockets: Sockets::new(system.bell, program.listens_at.clone(), account.clone()),
            progress: watch::Sender::default(),
            values: OnceLock::new(),
            has_files: OnceLock::new(),
            system,
            program,
            places,
            board,
            account,
            console,
        })
    }

    /// The directory that [`Self::new`] is about to fill.
    pub fn home() -> Option<String> {
        env::var(DATA_VARIABLE).ok()
    }

    /// Starts the instance on other threads, and returns when the program may begin.
    pub fn start(&'static self) -> Result<(), Failure> {
        let System { process, redirect, set_variable, .. } = self.system;
        let boot = standby_instance::read_boot();
        let log = Arc::new(File::from(io::stderr().as_fd().try_clone_to_owned()?));
        standby_instance::log_to(log.clone());
        [1, 2].into_iter().try_for_each(|stream| redirect(self.console.file(), stream))?;
        self.spawn(|| self.hear_exit())?;
        self.spawn(move || {
            _ = catch_unwind(AssertUnwindSafe(|| match boot.trim() {
                rehearsal::REHEARSAL => rehearsal::run(self, &log),
                _ => door::run(self, &boot),
            }));
            (process.exit)(1)
        })?;

        let (values, main) = (self.values.wait(), &self.program.main);
        for (name, text) in main.env.iter().filter(|(_, text)| self.places.fill(text).is_none()) {
            set_variable(name, &text.fill(|it| &values[it]));
        }
        // The host's must not reach the program, even if the file gives it none.
        let (input, text) = (self.places.within("input"), main.stdin.as_ref());
        fs::write(&input, text.map(|text| text.fill(|it| &values[it])).unwrap_or_default())?;
        redirect(&File::open(&input)?, 0)?;
        Ok(fs::remove_file(input)?)
    }

    /// Whether the program runs in the pool, and has yet to be given its files.
    pub fn is_early(&self) -> bool {
        self.has_files.get().is_none()
    }

    /// Waits for the user's files, if `path` is among them.
    pub fn approach(&self, path: &Path) {
        if self.is_early() && self.files.is_data(path) {
            self.await_files();
        }
    }

    pub fn await_files(&self) {
        if self.is_early() {
            self.progress.send_modify(|progress| progress.is_held = true);
            self.has_files.wait();
        }
    }

    pub fn bind(&self, fd: RawFd, address: Address) -> io::Result<()> {
        if let Address::Unix(path) = &address {
            self.files.stand_in(OsStr::from_bytes(path).as_ref());
        }
        self.sockets.bind(fd, address)
    }

    /// Once this is true, no call may return to the program: it might take a failed sync for done.
    pub fn is_cut_off(&self) -> bool {
        self.account.is_lost()
    }

    /// Tells the console what the program may not do, the first time that it tries.
    pub fn refuse(&self, reason: &'static str) {
        self.console.notices().once(reason);
    }

    fn hear_exit(&self) {
        let status = (self.system.await_exit)();
        self.progress.send_modify(|progress| progress.exit = Some(status));
    }

    pub(crate) async fn until(&self, holds: impl FnMut(&Progress) -> bool) {
        _ = self.progress.subscribe().wait_for(holds).await;
    }

    pub(crate) async fn exited(&self) -> u8 {
        self.until(|progress| progress.exit.is_some()).await;
        self.progress.borrow().exit.unwrap_or_default()
    }

    fn spawn(&'static self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let entered = move || {
            (self.system.process.enter_thread)();
            work();
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(entered).map(drop)
    }
}

pub(crate) fn is_crash(status: u8) -> bool {
    // SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
    [4, 6, 7, 8, 11].contains(&status.wrapping_sub(128))
}

/// What to say of a program that has exited.
pub(crate) fn ended(status: u8) -> String {
    match status {
        _ if is_crash(status) => {
            format!("the program ended with status {status}, as for signal {}", status - 128)
        }
        _ => format!("the program ended with status {status}"),
    }
}
