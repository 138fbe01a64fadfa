//! Sees one instance from its launch to its end.

use std::{future::pending, io::PipeWriter, net::SocketAddr, sync::Arc, time::Duration};

use standby_channel::{Error, Receiver, Sender};
use standby_proto::{
    AppName,
    instance::{Boot, InstanceProtocol, Order, Report, Settings},
    pool::InstanceId,
};
use tokio::{
    net::TcpStream,
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    blobs::Blobs,
    config::{Launcher, Leases},
    input,
    keeper::{Keeper, Launch, Mail},
    process::Process,
};

/// Orders are tiny, so only an instance that reads none can make one wait.
const ORDER_DEADLINE: Duration = Duration::from_secs(5);
const LAST_WORDS_DEADLINE: Duration = Duration::from_secs(1);

pub(crate) struct Supervisor {
    pub(crate) keeper: Arc<Keeper>,
    pub(crate) launcher: Arc<dyn Launcher>,
    pub(crate) leases: Arc<dyn Leases>,
    pub(crate) blobs: Arc<Blobs>,
    /// Where instances connect.
    pub(crate) address: SocketAddr,
    pub(crate) app: AppName,
    pub(crate) settings: Settings,
}

type Control = (Sender<TcpStream, Order>, Receiver<TcpStream, Report>);

impl Supervisor {
    /// Dropping the future kills every instance.
    pub(crate) async fn run(self, mut launches: mpsc::UnboundedReceiver<Launch>) {
        let (supervisor, mut instances) = (Arc::new(self), JoinSet::new());
        loop {
            tokio::select! {
                Some(_) = instances.join_next() => {}
                Some(launch) = launches.recv() => {
                    instances.spawn(supervisor.clone().supervise(launch));
                }
                else => return,
            }
        }
    }

    async fn supervise(self: Arc<Self>, mut launch: Launch) {
        let how = match Process::spawn(&*self.launcher).await {
            Ok((process, stdin)) => self.attend(&mut launch, process, stdin).await,
            Err(reason) => reason,
        };
        tracing::debug!(instance = launch.id.0, "{how}");
        // Queued first, and not waited for: a pool must not stall while the authority is away. A
        // replacement that overtakes it at the authority's cap is refused, and started again.
        self.leases.release(launch.token.clone());
        let tenant = self.keeper.tenant(launch.id);
        self.keeper.exited(launch.id, &launch.token, &how);
        if let Some(tenant) = tenant {
            self.blobs.clear_up_after(&tenant).await;
        }
    }

    async fn attend(&self, launch: &mut Launch, mut process: Process, stdin: PipeWriter) -> String {
        let id = launch.id;
        self.keeper.spawned(id, process.id().expect("not yet waited for"));
        let settings = self.settings.clone();
        let boot = Boot {
            wrapper: self.address,
            token: launch.token.clone(),
            app: self.app.clone(),
            settings,
        };
        let mut booting = std::pin::pin!(self.boot(stdin, boot));
        let mut control: Option<Control> = None;
        let mut connected = false;
        let how = loop {
            let healthy = tokio::select! {
                how = process.wait(&*self.launcher) => break how,
                () = &mut booting => true,
                report = next_report(&mut control) => {
                    if let (Ok(Report::Ready { .. }), Some(tenant)) = (&report, self.keeper.tenant(id)) {
                        self.blobs.vouch_if_unheard(&tenant).await;
                    }
                    report.map(|it| self.report(id, it)).is_ok()
                }
                Some(mail) = launch.mail.recv() => match (mail, &mut control) {
                    (Mail::Connected(visitor), _) if !connected => {
                        connected = true;
                        control = visitor.welcome::<InstanceProtocol>().await.ok();
                        control.is_some()
                    }
                    (Mail::Order(order), Some((orders, _))) => {
                        matches!(timeout(ORDER_DEADLINE, orders.send(&order)).await, Ok(Ok(())))
                    }
                    (Mail::Kill, _) => {
                        process.kill();
                        true
                    }
                    _ => true,
                },
            };
            if !healthy {
                self.hang_up(id, control.take()).await;
            }
        };
        self.hang_up(id, control).await;
        how
    }

    /// Feeds standard input and closes it. It never finishes, so it can stay in a `select!`.
    async fn boot(&self, stdin: PipeWriter, boot: Boot) {
        let delay = self.launcher.start_delay();
        if !delay.is_zero() {
            sleep(delay).await;
        }
        input::send(stdin, self.launcher.files_to_send(), boot).await;
        pending().await
    }

    /// Hears what is still in the connection: why a start failed, or that the exit was meant.
    async fn hang_up(&self, id: InstanceId, mut control: Option<Control>) {
        if let Some((_, reports)) = &mut control {
            let last_words = async {
                while let Ok(report) = reports.recv().await {
                    self.report(id, report);
                }
            };
            let _ = timeout(LAST_WORDS_DEADLINE, last_words).await;
        }
        self.keeper.change(|pool, now| pool.disconnected(now, id));
    }

    fn report(&self, id: InstanceId, report: Report) {
        self.keeper.change(|pool, now| pool.report(now, id, report));
    }
}

async fn next_report(control: &mut Option<Control>) -> Result<Report, Error> {
    match control {
        Some((_, reports)) => reports.recv().await,
        None => pending().await,
    }
}
