//! The router as a slim binary, which `standby router --launcher` starts in an enclave.
//!
//! An enclave has no arguments, no files and no Kubernetes client. So its host writes a [`Boot`]
//! and then each [`Notice`] to its standard input, as lines of JSON. It exits when that input ends.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

use std::{
    convert::Infallible,
    error::Error,
    io::{self, BufRead, Read},
    net::SocketAddr,
    process,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use standby_proto::{
    Domain, Secret,
    instance::{DESCRIBE_VARIABLE, Description, ServerNeeds},
};
use standby_sni_router::{Config, Limits, Listing, Router};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::{oneshot, watch},
};
use tracing::level_filters::LevelFilter;

pub const NAME: &str = "standby-router";
/// An enclave has a fixed number of slots for threads.
pub const MAX_THREADS: usize = 8;

/// Enough for thousands of wrappers.
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Boot {
    pub domain: Domain,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
    pub token: Option<Secret>,
    pub wrappers: Vec<Listing>,
    pub threads: usize,
    pub trusted_proxies: Vec<String>,
    pub limits: Limits,
    pub log: String,
}

#[derive(Serialize, Deserialize)]
pub enum Notice {
    Wrappers(Vec<Listing>),
    /// Exit when the last connection has ended, or after this long.
    Drain(Duration),
}

pub fn run() -> ! {
    if std::env::var_os(DESCRIBE_VARIABLE).is_some() {
        // Two for each connection.
        let needs = ServerNeeds { threads: MAX_THREADS + 2, descriptors: 32_768, has_roots: false };
        let description =
            Description { server: Some(needs), ..Description::new(NAME, &["router"], 128) };
        println!("{}", serde_json::json!(description));
        process::exit(0);
    }
    let Err(failure) = serve();
    eprintln!("error: {failure}");
    process::exit(1)
}

fn serve() -> Result<Infallible, Box<dyn Error>> {
    let not_launched =
        "this is Standby's router for an enclave, which `standby router --launcher` starts";
    let boot = (!io::IsTerminal::is_terminal(&io::stdin())).then(read_line::<Boot>);
    let boot = boot.flatten().ok_or(not_launched)?;
    let level = boot.log.parse().unwrap_or(LevelFilter::INFO);
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    log.with_writer(io::stderr).log_internal_errors(false).init();
    let ((listed, wrappers), (drain, drained)) =
        (watch::channel(boot.wrappers), oneshot::channel());
    std::thread::spawn(move || {
        let mut drain = Some(drain);
        while let Some(notice) = read_line() {
            match notice {
                Notice::Wrappers(wrappers) => _ = listed.send(wrappers),
                Notice::Drain(deadline) => _ = drain.take().map(|drain| drain.send(deadline)),
            }
        }
        process::exit(0)
    });
    let config = Config {
        domain: boot.domain,
        token: boot.token.clone(),
        wrappers,
        threads: boot.threads,
        trusted_proxies: boot
            .trusted_proxies
            .iter()
            .map(|it| it.parse())
            .collect::<Result<_, _>>()?,
        limits: boot.limits,
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let router = Router::start(config, listen(boot.listen)?.into_std()?).await?;
        tokio::spawn(standby_admin::serve(listen(boot.admin)?, boot.token, router.admin())?);
        router.drain(drained.await?).await;
        process::exit(0)
    })
}

/// With the longest queue from the start, since Gramine cannot lengthen it afterwards.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(8192)
}

fn read_line<T: DeserializeOwned>() -> Option<T> {
    let mut line = String::new();
    io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
