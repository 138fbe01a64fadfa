//! The program and its user's data, in order: start, provision, serve, stop, deprovision.
//!
//! Deprovision runs once the program is gone, so it works on files alone. That is what lets any
//! later instance finish it after a failure or a crash.

use std::{
    collections::BTreeMap, fs::File, future::pending, io, path::Path, process::Stdio, sync::Arc,
    time::Duration,
};

use standby_proto::UserName;
use tokio::{
    net::unix::pipe,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{
    account::Account,
    board::Board,
    endpoint::Endpoint,
    output,
    process::Process,
    program::{Placeholder, Program, Start, Step, Values},
    warden::{Job, Outcome},
    workspace::Workspace,
};

const POLL: Duration = Duration::from_millis(10);
const ERASURE_POLL: Duration = Duration::from_millis(500);

pub(crate) struct Steward {
    program: Arc<Program>,
    board: Arc<Board>,
    running: Option<Process>,
    workspace: Arc<Workspace>,
    pub(crate) endpoint: Arc<Endpoint>,
    /// Those that are known so far, but for `{dir}`.
    values: Values,
}

impl Steward {
    pub(crate) async fn prepare(
        program: Arc<Program>,
        board: Arc<Board>,
        here: String,
        data: &str,
        secrets: BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let mut values = program.private_values(secrets)?;
        let root = Path::new(data).join(program.app.as_str());
        let workspace = Arc::new(on_disk(move || Workspace::create(&root)).await?);
        let endpoint = match program.listens_at {
            Some(Placeholder::Socket) => Endpoint::socket(&workspace.path),
            _ => Endpoint::port(),
        };
        let endpoint = Arc::new(endpoint.map_err(|error| error.to_string())?);
        values.extend(program.listens_at.clone().map(|place| (place, endpoint.text())));
        values.insert(Placeholder::Here, here);
        let mut steward = Self { program, board, running: None, workspace, endpoint, values };
        if steward.program.start == Start::InPool {
            steward.start().await?;
        }
        Ok(steward)
    }

    pub(crate) async fn run(mut self) {
        let board = self.board.clone();
        if let Err(reason) = self.serve().await {
            board.fail(&reason);
        }
        self.kill().await;
        drop(self);
        board.change(|state| (state.is_ending, state.is_finished) = (true, true));
    }

    async fn serve(&mut self) -> Result<(), String> {
        let board = self.board.clone();
        tokio::select! {
            () = board.until(|state| state.user.is_some() || state.is_ending) => {}
            outcome = exit(&mut self.running) => return Err(format!("the program {outcome}")),
        }
        let user = board.read(|state| state.user.clone().filter(|_| !state.is_ending));
        let Some(user) = user else { return Ok(()) };
        let account = Arc::new(Account::new(&self.workspace.root, &user));
        let Some(_turn) = self.arrive(&user, &account).await? else { return Ok(()) };
        tokio::select! {
            attended = self.attend() => attended.unwrap_or_else(|reason| board.fail(&reason)),
            () = board.until(|state| state.is_erased) => {}
            () = condemned(&account) => board.end(),
        }
        self.kill().await;
        // Even for an erased user, since it may undo more than files, such as a mount.
        let outcome = self.deprovision(&account, self.workspace.clone()).await;
        if self.delete_if_erased(&account).await? { Ok(()) } else { outcome }
    }

    /// Waits for the user's last instance, finishes what that left, and provisions. Returns the
    /// lock that keeps the next one waiting, or `None` if this instance was ended first.
    async fn arrive(
        &mut self,
        user: &UserName,
        account: &Arc<Account>,
    ) -> Result<Option<File>, String> {
        self.values.insert(Placeholder::User, user.to_string());
        self.values.insert(Placeholder::Data, account.data.display().to_string());
        let patience = self.program.time_to_leave();
        let (turn, last) = tokio::select! {
            taken = timeout(patience, take_turn(account)) => taken.map_err(|_| {
                format!("another instance still has the data after {} s", patience.as_secs())
            })??,
            () = self.board.until(|state| state.is_ending) => return Ok(None),
        };
        let owed = match last.filter(Workspace::is_provisioned) {
            Some(last) => self.deprovision(account, Arc::new(last)).await,
            None => Ok(()),
        };
        if !self.delete_if_erased(account).await? {
            owed?;
        }

        let (account, workspace) = (account.clone(), self.workspace.clone());
        on_disk(move || account.move_into(&workspace)).await?;
        let workspace = self.workspace.clone();
        if let Err(reason) = self.execute(&self.program.provision, &workspace).await {
            // Told to stop, the program might save half of the data over the whole.
            self.kill().await;
            let is_gone = on_disk(move || workspace.remove_if_empty()).await?;
            let kept = if is_gone { String::new() } else { kept(&self.workspace) };
            return Err(format!("provision {reason}{kept}"));
        }
        on_disk(move || workspace.mark_provisioned()).await?;
        Ok(Some(turn))
    }

    /// Lets the user's connections through, and stops the program after the last.
    async fn attend(&mut self) -> Result<(), String> {
        if self.running.is_none() {
            self.start().await?;
        }
        self.board.change(|state| state.is_open = true);
        tokio::select! {
            () = self.board.until(|state| state.is_closed) => {}
            outcome = exit(&mut self.running) => {
                self.board.end();
                return outcome.success().map_err(|outcome| format!("the program {outcome}"));
            }
        }
        let (Some(process), limit) = (&mut self.running, self.program.main.timeout) else {
            return Ok(());
        };
        let stopped = timeout(limit, process.stop()).await.map_err(|_| {
            format!("the program was killed, {} after SIGTERM", humantime::format_duration(limit))
        });
        stopped?.map_err(|outcome| format!("on SIGTERM, the program {outcome}"))
    }

    async fn start(&mut self) -> Result<(), String> {
        let (program, board) = (self.program.clone(), self.board.clone());
        let mut output = Stdio::null();
        if program.ready.is_some() || program.login.is_some() {
            let (reader, writer) = io::pipe().map_err(|error| error.to_string())?;
            let reader = pipe::Receiver::from_owned_fd(reader.into());
            let reader = reader.map_err(|error| error.to_string())?;
            tokio::spawn(output::follow(reader, program.clone(), board.clone()));
            output = writer.into();
        }
        let process = self.spawn(&program.main, &self.workspace, output).await;
        self.running = Some(process.map_err(|reason| format!("the program {reason}"))?);
        let ready = async {
            if program.ready.is_some() {
                return board.until(|state| state.is_ready).await;
            }
            while self.endpoint.connect().await.is_err() {
                sleep(POLL).await;
            }
        };
        tokio::select! {
            ready = timeout(program.ready_timeout, ready) => ready.map_err(|_| program.lateness()),
            outcome = exit(&mut self.running) => Err(format!("the program {outcome}")),
        }
    }

    async fn kill(&mut self) {
        if let Some(process) = self.running.take() {
            process.kill().await;
        }
    }

    async fn delete_if_erased(&self, account: &Arc<Account>) -> Result<bool, String> {
        let (account, version) = (account.clone(), self.board.read(|state| state.version));
        on_disk(move || account.delete_if_erased(version)).await
    }

    async fn deprovision(
        &self,
        account: &Arc<Account>,
        workspace: Arc<Workspace>,
    ) -> Result<(), String> {
        // If it was deleted by hand, the command would fail at every login from now on.
        let account = account.clone();
        on_disk(move || account.create_data()).await?;
        self.execute(&self.program.deprovision, &workspace).await.map_err(|reason| {
            format!("deprovision {reason}{}, and the next login tries again", kept(&workspace))
        })?;
        on_disk(move || workspace.remove()).await
    }

    async fn execute(&self, step: &Option<Step>, workspace: &Workspace) -> Result<(), String> {
        let Some(step) = step else { return Ok(()) };
        let mut process = self.spawn(step, workspace, Stdio::null()).await?;
        if let Ok(outcome) = timeout(step.timeout, process.wait()).await {
            return outcome.success().map_err(|outcome| outcome.to_string());
        }
        process.kill().await;
        Err(format!("was killed after {}", humantime::format_duration(step.timeout)))
    }

    async fn spawn(
        &self,
        step: &Step,
        place: &Workspace,
        output: Stdio,
    ) -> Result<Process, String> {
        let dir = place.dir().display().to_string();
        let value = |placeholder: &Placeholder| match placeholder {
            Placeholder::Dir => dir.as_str(),
            // The file was refused if it uses one before it is known.
            known => self.values[known].as_str(),
        };
        let job = Job {
            command: step.command.iter().map(|word| word.fill(value)).collect(),
            env: step.env.iter().map(|(name, text)| (name.clone(), text.fill(value))).collect(),
            stdin: step.stdin.as_ref().map(|text| text.fill(value)),
            dir: dir.clone(),
        };
        let process = Process::spawn(&job, &place.lock, output).await;
        process.map_err(|error| format!("could not be started: {error}"))
    }
}

/// The user's lock, and the workspace that they last had, once nothing runs in that.
async fn take_turn(account: &Arc<Account>) -> Result<(File, Option<Workspace>), String> {
    loop {
        let account = account.clone();
        match on_disk(move || account.try_turn()).await? {
            Some(taken) => return Ok(taken),
            None => sleep(POLL).await,
        }
    }
}

async fn condemned(account: &Arc<Account>) {
    loop {
        let account = account.clone();
        if on_disk(move || Ok(account.is_condemned())).await == Ok(true) {
            return;
        }
        sleep(ERASURE_POLL).await;
    }
}

async fn exit(running: &mut Option<Process>) -> Outcome {
    match running {
        Some(process) => process.wait().await,
        None => pending().await,
    }
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let done = spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|error| format!("the directory of --data cannot be used: {error}"))
}

fn kept(workspace: &Workspace) -> String {
    format!("; {} is kept", workspace.dir().display())
}
