//! From a bare process to a shield with its program ready.

use std::{env, sync::Arc};

use standby_instance::{Failure, Lease};
use standby_proto::instance::Boot;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
};

use crate::{
    board::Board,
    program::{DATA_VARIABLE, HERE_VARIABLE, Program, TEXT_VARIABLE, Tls},
    reaper,
    shield::Shield,
    steward::Steward,
    warden,
};

/// One asks the authority about a client, and one works on the disk.
const THREADS: usize = 2;

/// Becomes a shield, and exits the process when that is over. A wrapper must have started the
/// process, with [`Program::environment`].
///
/// The shield runs this same binary again, with the same arguments, which must lead here too.
pub fn run() -> ! {
    if env::var_os(warden::VARIABLE).is_some() {
        warden::run()
    }
    standby_instance::run(THREADS, prepare)
}

async fn prepare(boot: Boot) -> Result<Arc<Shield>, Failure> {
    let variable =
        |name| env::var(name).map_err(|error| format!("{name}: {error}; give --program"));
    let program = Arc::new(Program::parse(&variable(TEXT_VARIABLE)?)?);
    if program.in_vault.is_some() {
        return Err("with `files = \"vault\"`, --app-command names the shield's library".into());
    }
    let (here, data) = (variable(HERE_VARIABLE)?, variable(DATA_VARIABLE)?);
    let (app, settings) = (program.app.clone(), boot.settings.clone());
    let lease = match program.tls {
        Tls::Shield => Some(Arc::new(spawn_blocking(move || Lease::obtain(&boot, app)).await??)),
        Tls::Program => None,
    };
    let secrets = lease.as_ref().map(|lease| lease.grant().admission.secrets.clone());

    let board = Arc::new(Board::default());
    // A service manager signals every process of a service, and not only the wrapper.
    let (mut terminate, signalled) = (signal(SignalKind::terminate())?, board.clone());
    tokio::spawn(async move {
        terminate.recv().await;
        signalled.end();
    });
    reaper::adopt_orphans();
    let secrets = secrets.unwrap_or_default();
    let steward = Steward::prepare(program.clone(), board.clone(), here, &data, secrets).await?;
    let endpoint = steward.endpoint.clone();
    tokio::spawn(steward.run());
    let shield = Arc::new(Shield::new(program, board, endpoint, lease, &settings));
    tokio::spawn(shield.clone().watch_account());
    Ok(shield)
}
