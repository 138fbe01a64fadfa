//! The proxies' processes, and how each is tuned.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
};

use standby_testkit::{
    Standby, child_of, http_get, own_address, slim_router, wait_for, wait_until,
};

use super::backend::{Backend, DOMAIN, residents};
use crate::{
    bench::{Bench, Length},
    binaries::installed,
};

pub(super) const LUA: &str = "HAProxy, Lua";
pub(super) const MAP: &str = "HAProxy, map";
pub(super) const SPLICE: &str = "HAProxy, splice";
pub(super) const NGINX: &str = "nginx";
pub(super) const ENCLAVE: &str = "router, gramine-direct";
pub(super) const BARE: &str = "bare relay";
const NGINX_STREAM: &str = "/usr/lib/nginx/modules/ngx_stream_module.so";

pub(super) struct Proxy {
    pub(super) name: &'static str,
    pub(super) version: String,
    pub(super) address: SocketAddr,
    child: Child,
    _dir: Standby,
}

impl Proxy {
    /// The router, the floor, then the peers that run here. Also the names of the others, and why they do not.
    pub(super) fn start_all(
        bench: &Bench,
        backend: &Backend,
        idle: usize,
    ) -> (Vec<Self>, Vec<(&'static str, String)>) {
        let (mut proxies, mut missing) =
            (vec![Self::router(bench, backend, 1), Self::bare(backend)], Vec::new());
        match installed("gramine-direct") {
            Some(_) if bench.length == Length::Default => {
                missing.push((ENCLAVE, "only `--full` runs it".into()))
            }
            Some(_) => proxies.push(Self::router_as(ENCLAVE, bench, backend, 1)),
            None => missing.push((ENCLAVE, "gramine-direct is not on the PATH".into())),
        }
        for name in [LUA, MAP, SPLICE, NGINX] {
            match Self::peer(name, backend, idle + 100) {
                Ok(proxy) => proxies.push(proxy),
                Err(why) => missing.push((name, why)),
            }
        }
        (proxies, missing)
    }

    pub(super) fn pid(&self) -> u32 {
        if self.name == ENCLAVE { child_of(self.child.id()) } else { self.child.id() }
    }

    pub(super) fn router(bench: &Bench, backend: &Backend, threads: usize) -> Self {
        Self::router_as("standby router", bench, backend, threads)
    }

    fn router_as(name: &'static str, bench: &Bench, backend: &Backend, threads: usize) -> Self {
        let (dir, admin) = (Standby::new(&bench.build.standby), own_address());
        let router = Self::spawn(name, env!("CARGO_PKG_VERSION").into(), dir, |dir, address| {
            let mut command = dir.command(&["router", "--domain", DOMAIN]);
            if name == ENCLAVE {
                command.args(["--launcher=gramine-direct", "--app-command"]).arg(slim_router());
            }
            command.arg(format!("--threads={threads}"));
            command.arg(format!("--wrapper={}", backend.wrapper));
            command.args([format!("--listen={address}"), format!("--admin={admin}")]);
            command
        });
        let router = router.unwrap();
        wait_until("the router", || http_get(admin, "/readyz").is_some());
        router
    }

    fn bare(backend: &Backend) -> Self {
        let this = Standby::new(std::env::current_exe().unwrap());
        let relay = |dir: &Standby, address: SocketAddr| {
            dir.command(&["--relay", &address.to_string(), &backend.instance.to_string()])
        };
        Self::spawn(BARE, String::new(), this, relay).unwrap()
    }

    fn peer(name: &'static str, backend: &Backend, connections: usize) -> Result<Self, String> {
        let program = installed(if name == NGINX { "nginx" } else { "haproxy" });
        let program = program.ok_or("it is not installed")?;
        let banner =
            Command::new(&program).arg("-v").output().map_err(|error| error.to_string())?;
        let banner = String::from_utf8_lossy(&[banner.stdout, banner.stderr].concat()).into_owned();
        let mut words = banner.split([' ', '/', '-', '\n']);
        let version = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        Self::spawn(
            name,
            version.unwrap_or_default().into(),
            Standby::new(program),
            |dir, address| {
                if name == NGINX {
                    fs::write(dir.path("nginx.conf"), nginx(address, backend, connections))
                        .unwrap();
                    return dir.command(&["-e", "stderr", "-p", ".", "-c", "nginx.conf"]);
                }
                let map: String =
                    residents().map(|user| format!("{user}.{DOMAIN} instances\n")).collect();
                fs::write(dir.path("users.map"), map).unwrap();
                fs::write(dir.path("route.lua"), lua(backend.manager.address)).unwrap();
                fs::write(dir.path("haproxy.cfg"), haproxy(name, address, backend, connections))
                    .unwrap();
                dir.command(&["-db", "-f", "haproxy.cfg"])
            },
        )
    }

    fn spawn(
        name: &'static str,
        version: String,
        dir: Standby,
        command: impl FnOnce(&Standby, SocketAddr) -> Command,
    ) -> Result<Self, String> {
        let (address, log) = (own_address(), dir.path("log"));
        let child = command(&dir, address)
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut proxy = Self { name, version, address, child, _dir: dir };
        let listens = wait_for(name, || match proxy.child.try_wait().unwrap() {
            Some(_) => Some(false),
            None => TcpStream::connect(address).ok().map(|_| true),
        });
        let words = fs::read_to_string(log).unwrap_or_default().replace('\n', " ");
        listens.then_some(proxy).ok_or_else(|| format!("it did not start: `{}`", words.trim()))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn haproxy(name: &str, address: SocketAddr, backend: &Backend, connections: usize) -> String {
    let splice = match name {
        SPLICE => "option splice-request\n  option splice-response",
        _ => "option splice-auto",
    };
    let (script, action, choice, server) = match name {
        LUA => (
            "lua-load route.lua",
            "tcp-request content lua.route if { req.ssl_hello_type 1 }
  tcp-request content set-dst-port var(txn.port)",
            "default_backend instances",
            backend.instance.ip().to_string(),
        ),
        _ => (
            "",
            "",
            "use_backend %[req.ssl_sni,lower,map(users.map)]",
            backend.instance.to_string(),
        ),
    };
    format!(
        "global
  nbthread 1
  maxconn {connections}
  maxpipes 100
  tune.pipesize 1048576
  {script}
defaults
  mode tcp
  timeout connect 30s
  timeout client 5m
  timeout server 5m
  option tcp-smart-accept
  option tcp-smart-connect
  {splice}
frontend clients
  bind {address}
  tcp-request inspect-delay 30s
  tcp-request content reject if !{{ req.ssl_hello_type 1 }}
  {action}
  {choice}
backend instances
  server instance {server}
"
    )
}

fn lua(manager: SocketAddr) -> String {
    format!(
        r#"core.register_action("route", {{ "tcp-req" }}, function(txn)
  local manager = core.tcp()
  manager:connect("{}", {})
  manager:send(txn.f:req_ssl_sni() .. "\n")
  txn:set_var("txn.port", tonumber(manager:receive("*l"), 10))
  manager:close()
end)
"#,
        manager.ip(),
        manager.port()
    )
}

fn nginx(address: SocketAddr, backend: &Backend, connections: usize) -> String {
    let module = Path::new(NGINX_STREAM).exists().then(|| format!("load_module {NGINX_STREAM};"));
    let map: String =
        residents().map(|user| format!("{user}.{DOMAIN} {};\n", backend.instance)).collect();
    format!(
        "{}
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections {}; }}
stream {{
  map $ssl_preread_server_name $instance {{ {map} }}
  server {{ listen {address}; ssl_preread on; proxy_half_close on; proxy_pass $instance; }}
}}
",
        module.unwrap_or_default(),
        // It begins to close connections when fewer than a sixteenth are free.
        connections * 2 * 17 / 16
    )
}
