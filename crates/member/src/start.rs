//! From a bare process to a blank member.

use std::{
    convert::Infallible,
    error::Error,
    io::{self, BufRead, Read},
    process,
    sync::Arc,
    time::Duration,
};

use standby_authority::MAX_REQUESTS;
use standby_proto::instance::{DESCRIBE_VARIABLE, Description, MAX_BOOT_BYTES, ServerNeeds};
use tokio::{net::TcpSocket, time::sleep};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    joining,
    member::Member,
    protocol::{Boot, STOPPED},
};

pub const NAME: &str = "standby-member";
pub const ENCLAVE_MIB: u32 = 256;

/// Beside the requests: two chores, newcomers, orders, and looking up names.
const BLOCKING_THREADS: usize = MAX_REQUESTS + 10;
const THREAD_STACK_BYTES: usize = 512 << 10;
const BACKLOG: u32 = 4096;
const WATCH_EVERY: Duration = Duration::from_millis(100);

pub fn run() -> ! {
    if std::env::var_os(DESCRIBE_VARIABLE).is_some() {
        println!("{}", serde_json::to_string(&description()).expect("plain data"));
        process::exit(0);
    }
    let Err(failure) = serve();
    eprintln!("error: {failure}");
    process::exit(1)
}

fn description() -> Description {
    Description {
        name: NAME.into(),
        roles: vec!["member".into()],
        enclave_mib: ENCLAVE_MIB,
        service_kinds: Vec::new(),
        // Each live instance keeps a connection.
        server: Some(ServerNeeds {
            threads: BLOCKING_THREADS + 2,
            descriptors: 16_384,
            has_roots: true,
        }),
    }
}

fn serve() -> Result<Infallible, Box<dyn Error>> {
    let mut line = String::new();
    if !io::IsTerminal::is_terminal(&io::stdin()) {
        io::stdin().lock().take(MAX_BOOT_BYTES).read_line(&mut line)?;
    }
    let not_launched = "this is a member of Standby's authority, which `standby member` starts";
    let boot: Boot = serde_json::from_str(&line).map_err(|_| not_launched)?;
    start_log(boot.log.parse().unwrap_or(LevelFilter::INFO));
    std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0)
    })?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(BLOCKING_THREADS)
        .thread_keep_alive(Duration::from_secs(24 * 3600))
        .thread_stack_size(THREAD_STACK_BYTES)
        .build()?;
    runtime.block_on(async {
        let socket = if boot.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(boot.listen)?;
        let (listener, member) = (socket.listen(BACKLOG)?, Arc::new(Member::new(boot)?));
        tokio::spawn(joining::ask(member.clone()));
        tokio::spawn(standby_authority::serve(member.clone(), listener));
        watch(&member).await;
        // Dropping the runtime would wait for blocked threads.
        process::exit(0)
    })
}

/// Returns when the member is one no longer.
async fn watch(member: &Member) {
    let mut was_stopped = false;
    loop {
        sleep(WATCH_EVERY).await;
        let status = member.status();
        if status.standing.as_ref().is_some_and(|it| it.is_removed) {
            return tracing::info!(member = %status.id, "this member is out of the group");
        }
        match (was_stopped, status.is_stopped()) {
            (false, true) => tracing::error!("{STOPPED}"),
            (true, false) => tracing::info!("the authority's group has a majority again"),
            _ => {}
        }
        was_stopped = status.is_stopped();
    }
}

/// Only Standby's own lines, since no library is held to the rule that no secret goes into one.
fn start_log(level: LevelFilter) {
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    let log = log.with_writer(io::stderr).log_internal_errors(false).finish();
    log.with(Targets::new().with_target("standby", level)).init();
    // A member that has lost a task could count towards a quorum and do nothing.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("a member panicked at {:?}", panic.location());
        process::exit(1)
    }));
}
