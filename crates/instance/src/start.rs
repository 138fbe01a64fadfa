//! From a bare process to a ready instance.

use std::{
    convert::Infallible,
    hint::black_box,
    io::{self, BufRead, Read},
    process,
    sync::Arc,
    time::Duration,
};

use standby_proto::instance::{Boot, InstanceProtocol, MAX_BOOT_BYTES, Report};
use tokio::net::{TcpListener, TcpStream};

use crate::{Failure, life, service::Service};

const THREAD_STACK_BYTES: usize = 1 << 20;
/// About what a login and a first write take.
const PREHEATED_BYTES: usize = 512 << 10;

/// Serves what `prepare` makes, and exits the process when that is over. The service may block on
/// up to `threads` threads.
pub fn run<S: Service>(
    threads: usize,
    prepare: impl AsyncFnOnce(Boot) -> Result<Arc<S>, Failure>,
) -> ! {
    // A log that cannot be written must not cut the last work short.
    let log = tracing_subscriber::fmt().with_writer(io::stderr).log_internal_errors(false);
    log.with_target(false).init();
    // A panic's message can quote the data that was being handled.
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(place) => tracing::error!("an instance panicked at {place}"),
        None => tracing::error!("an instance panicked"),
    }));
    let Err(failure) = serve(threads, prepare);
    tracing::error!("{failure}");
    process::exit(1)
}

fn serve<S: Service>(
    threads: usize,
    prepare: impl AsyncFnOnce(Boot) -> Result<Arc<S>, Failure>,
) -> Result<Infallible, Failure> {
    let boot = read_boot()?;
    preheat();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // One more than the service can take, so that the lease is always renewed.
        .max_blocking_threads(threads + 1)
        // A login should not have to wait for a new thread.
        .thread_keep_alive(Duration::from_secs(24 * 3600))
        .thread_stack_size(THREAD_STACK_BYTES)
        .build()?;
    runtime.block_on(async {
        let stream = TcpStream::connect(boot.wrapper).await?;
        stream.set_nodelay(true)?;
        let (mut reports, mut orders) =
            standby_channel::connect::<InstanceProtocol, _>(stream, Some(&boot.token)).await?;
        let preparing = async {
            let listener = TcpListener::bind((boot.settings.bind, 0)).await?;
            Ok::<_, Failure>((prepare(boot).await?, listener))
        };
        // Dropping the runtime would wait for blocked threads, so every way out exits from here.
        let prepared = tokio::select! {
            prepared = preparing => prepared,
            () = life::wait_for_stop(&mut reports, &mut orders) => process::exit(0),
        };
        match prepared {
            Ok((service, listener)) => {
                life::live(service, listener, reports, orders).await;
                process::exit(0)
            }
            Err(failure) => {
                let cause = failure.to_string().chars().take(1000).collect();
                let _ = reports.send(&Report::Failed(cause)).await;
                process::exit(1)
            }
        }
    })
}

/// Takes the heap's first page faults while nobody waits, as `sgx.preheat_enclave` does on SGX.
fn preheat() {
    // Until it has seen a larger block freed, glibc gives one of this size straight back.
    drop(black_box(Vec::<u8>::with_capacity(2 * PREHEATED_BYTES)));
    drop(black_box(vec![1_u8; PREHEATED_BYTES]));
}

fn read_boot() -> Result<Boot, Failure> {
    let mut line = String::new();
    if !io::IsTerminal::is_terminal(&io::stdin()) {
        io::stdin().lock().take(MAX_BOOT_BYTES).read_line(&mut line)?;
    }
    let not_launched = "this program is a Standby instance, which only a wrapper can start: \
                        try `standby dev --app-command PATH`";
    serde_json::from_str(&line).map_err(|_| not_launched.into())
}
