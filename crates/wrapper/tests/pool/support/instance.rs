//! An instance that follows the protocol, and takes lines of text in place of a handshake and an API.

use std::{
    process::{self, Command, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use standby_proto::{
    UserName,
    instance::{Boot, InstanceProtocol, Order, Report},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

const LAUNCHED: &str = "STANDBY_TEST_INSTANCE";
/// If set, the instance reports it as the reason why it cannot start.
pub(crate) const FAILURE: &str = "STANDBY_TEST_FAILURE";

/// Runs the test binary again, with only the test below and without the harness's chatter.
pub(crate) fn command() -> Command {
    let test = "support::instance::launched_without_a_boot_line_the_test_binary_exits";
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$0" --exact "$1" >/dev/null"#]);
    command.arg(std::env::current_exe().unwrap()).arg(test).env(LAUNCHED, "1");
    command
}

#[test]
fn launched_without_a_boot_line_the_test_binary_exits() {
    if std::env::var_os(LAUNCHED).is_some() {
        let line = std::io::stdin().lines().next().unwrap_or_else(|| process::exit(7)).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(run(line));
        process::exit(0);
    }
    assert_eq!(command().stdin(Stdio::null()).status().unwrap().code(), Some(7));
}

struct Instance {
    boot_line: String,
    reports: mpsc::UnboundedSender<Report>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    user: Option<UserName>,
    active: bool,
    connections: usize,
}

async fn run(boot_line: String) -> Option<()> {
    let boot: Boot = serde_json::from_str(&boot_line).unwrap();
    let stream = TcpStream::connect(boot.wrapper).await.ok()?;
    let control = standby_channel::connect::<InstanceProtocol, _>(stream, Some(&boot.token));
    let (mut sender, mut orders) = control.await.ok()?;
    if let Ok(reason) = std::env::var(FAILURE) {
        return sender.send(&Report::Failed(reason)).await.ok();
    }
    let listener = TcpListener::bind((boot.settings.bind, 0)).await.unwrap();
    let (reports, mut outgoing) = mpsc::unbounded_channel();
    let instance = Arc::new(Instance { boot_line, reports, state: Mutex::default() });
    instance.report(Report::Ready { port: listener.local_addr().unwrap().port() });
    loop {
        tokio::select! {
            report = outgoing.recv() => {
                sender.send(report.as_ref()?).await.ok()?;
                if report == Some(Report::Leaving) {
                    return None;
                }
            }
            order = orders.recv() => instance.obey(order.ok()?),
            client = listener.accept() => {
                tokio::spawn(instance.clone().serve(client.ok()?.0));
            }
        }
    }
}

impl Instance {
    fn obey(self: &Arc<Self>, order: Order) {
        match order {
            Order::Reserve { user, resident } => {
                assert_eq!(self.state.lock().unwrap().user.replace(user), None);
                if resident {
                    self.activate();
                }
                let instance = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_secs(5)).await;
                    instance.release_if_unused();
                });
            }
            Order::Stop => self.report(Report::Leaving),
            Order::Ping => self.report(Report::Pong),
            Order::Synced => {}
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) -> Option<()> {
        let mut stream = BufReader::new(stream);
        stream.read_exact(&mut [0; 3]).await.ok()?;
        let mut hello = vec![0; stream.read_u16().await.ok()?.into()];
        stream.read_exact(&mut hello).await.ok()?;
        {
            let mut state = self.state.lock().unwrap();
            (super::hello(state.user.as_ref()?.as_str())[5..] == hello).then_some(())?;
            state.connections += 1;
        }
        self.talk(stream).await;
        self.state.lock().unwrap().connections -= 1;
        self.release_if_unused();
        None
    }

    async fn talk(&self, mut stream: BufReader<TcpStream>) -> Option<()> {
        let mut reply = process::id().to_string();
        loop {
            stream.write_all(format!("{reply}\n").as_bytes()).await.ok()?;
            match (&mut stream).lines().next_line().await.ok()??.as_str() {
                "finish" => self.activate(),
                "commit" => self.report(Report::Committed(Duration::from_millis(3))),
                "logout" => self.report(Report::Leaving),
                _ => reply.clone_from(&self.boot_line),
            }
        }
    }

    fn activate(&self) {
        if !std::mem::replace(&mut self.state.lock().unwrap().active, true) {
            self.report(Report::Active);
        }
    }

    fn release_if_unused(&self) {
        let mut state = self.state.lock().unwrap();
        if !state.active && state.connections == 0 && state.user.take().is_some() {
            self.report(Report::Released);
        }
    }

    fn report(&self, report: Report) {
        let _ = self.reports.send(report);
    }
}
