//! From a bare process to a ready instance.

use std::{
    error::Error,
    io::{self, BufRead, Read},
    path::PathBuf,
    process,
    sync::Arc,
};

use standby_pki::{ClientVerifier, Purpose, Roots};
use standby_proto::instance::{
    Boot, DESCRIBE_VARIABLE, Description, InstanceProtocol, MAX_BOOT_BYTES, Report,
    TRUST_DIR_VARIABLE,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::spawn_blocking,
};

use crate::{
    app::App,
    builtin,
    dispatch::Service,
    instance::{Definition, Instance, MAX_HANDLERS},
    lease::Lease,
    life,
};

const THREAD_STACK_BYTES: usize = 1 << 20;

type Failure = Box<dyn Error + Send + Sync>;

/// Serves `app` as an instance, and exits the process when that is over. A wrapper must have
/// started the process. With `STANDBY_DESCRIBE` set, it only prints the name and the roles.
pub fn run<A: App>(app: A) -> ! {
    if std::env::var_os(DESCRIBE_VARIABLE).is_some() {
        println!("\n{}", serde_json::json!(Description::new(A::NAME, A::ROLES)));
        process::exit(0)
    }
    tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).init();
    // A panic's message can quote the data that was being handled.
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(place) => tracing::error!("an instance panicked at {place}"),
        None => tracing::error!("an instance panicked"),
    }));
    let Err(failure) = serve(app);
    tracing::error!("{failure}");
    process::exit(1)
}

fn serve<A: App>(app: A) -> Result<std::convert::Infallible, Failure> {
    let boot = read_boot()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // One more than the handlers can take, so that the lease is always renewed.
        .max_blocking_threads(MAX_HANDLERS + 1)
        .thread_stack_size(THREAD_STACK_BYTES)
        .build()?;
    runtime.block_on(async {
        let stream = TcpStream::connect(boot.wrapper).await?;
        stream.set_nodelay(true)?;
        let (mut reports, mut orders) =
            standby_channel::connect::<InstanceProtocol, _>(stream, Some(&boot.token)).await?;
        // Dropping the runtime would wait for blocked threads, so every way out exits from here.
        let prepared = tokio::select! {
            prepared = prepare(app, boot) => prepared,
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

fn read_boot() -> Result<Boot, Failure> {
    let mut line = String::new();
    if !io::IsTerminal::is_terminal(&io::stdin()) {
        io::stdin().lock().take(MAX_BOOT_BYTES).read_line(&mut line)?;
    }
    let not_launched = "this program is a Standby instance, which only a wrapper can start: \
                        try `standby dev --app-command PATH`";
    serde_json::from_str(&line).map_err(|_| not_launched.into())
}

async fn prepare<A: App>(app: A, boot: Boot) -> Result<(Arc<Service>, TcpListener), Failure> {
    let definition = Definition {
        name: A::NAME.parse()?,
        roles: A::ROLES.iter().map(|role| role.parse()).collect::<Result<_, _>>()?,
        migrations: A::MIGRATIONS,
    };
    // Otherwise its commits would sweep away another application's blobs as strays.
    if definition.name != boot.app {
        return Err(
            format!("this program is {}, but its wrapper runs {}", A::NAME, boot.app).into()
        );
    }
    let mut routes = builtin::routes(A::ROLES).ok_or("the application has no role")?;
    routes.extend(app.routes());

    let trust = std::env::var_os(TRUST_DIR_VARIABLE).map(PathBuf::from);
    let trust = trust.ok_or_else(|| format!("{TRUST_DIR_VARIABLE} is not set"))?;
    let clients = ClientVerifier::new(&Roots::of(Purpose::Clients, &trust)?)?;
    let authority = Roots::of(Purpose::Authority, &trust)?;

    let listener = TcpListener::bind((boot.settings.bind, 0)).await?;
    let instance = spawn_blocking(move || {
        let lease = Lease::obtain(&boot, &authority, definition.name.clone())?;
        Ok::<_, Failure>(Instance::new(definition, boot, lease, clients))
    });
    Ok((Arc::new(Service::new(instance.await??, routes)?), listener))
}
