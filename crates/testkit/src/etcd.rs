//! A real etcd cluster, with mutual TLS. It needs `etcd` and `etcdctl` on the PATH.

use std::{
    env,
    fs::{self, File},
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P256_SHA256,
};
use tempfile::TempDir;

use crate::{http_get, own_address, wait_for, wait_until};

pub struct Etcd {
    members: Vec<Member>,
    dir: TempDir,
}

struct Member {
    clients: SocketAddr,
    metrics: SocketAddr,
    process: Child,
}

impl Etcd {
    /// Returns once every member is healthy.
    pub fn start(members: usize, options: &[&str]) -> Self {
        let dir = TempDir::with_prefix("standby-etcd-").unwrap();
        let addresses: Vec<_> = (0..members).map(|_| [(); 3].map(|()| own_address())).collect();
        let hosts = addresses.iter().flatten().map(|address| address.ip().to_string());
        write_certificates(dir.path(), hosts.collect());
        let peers = addresses.iter().enumerate().map(|(n, it)| format!("m{n}=https://{}", it[1]));
        let peers = peers.collect::<Vec<_>>().join(",");
        let mut etcd = Self { members: Vec::new(), dir };
        for (n, [clients, peer, metrics]) in addresses.into_iter().enumerate() {
            let line = format!(
                "--name=m{n} --data-dir=m{n} --initial-cluster={peers} --logger=zap \
                 --listen-client-urls=https://{clients} --advertise-client-urls=https://{clients} \
                 --listen-peer-urls=https://{peer} --initial-advertise-peer-urls=https://{peer} \
                 --listen-metrics-urls=http://{metrics} \
                 --client-cert-auth --trusted-ca-file=ca.pem \
                 --cert-file=member.pem --key-file=member.key \
                 --peer-client-cert-auth --peer-trusted-ca-file=ca.pem \
                 --peer-cert-file=member.pem --peer-key-file=member.key"
            );
            let log = File::create(etcd.path(&format!("m{n}.log"))).unwrap();
            let mut command = etcd.command("etcd");
            command.args(line.split(' ')).args(options).stdout(Stdio::null()).stderr(log);
            let process = command.spawn().expect("`etcd` is on the PATH");
            etcd.members.push(Member { clients, metrics, process });
        }
        for member in &mut etcd.members {
            wait_until("etcd", || {
                assert!(member.process.try_wait().unwrap().is_none(), "etcd exited");
                http_get(member.metrics, "/health").is_some()
            });
        }
        etcd
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.members.iter().map(|member| member.clients).collect()
    }

    pub fn endpoints(&self) -> Vec<String> {
        self.members.iter().map(|member| format!("https://{}", member.clients)).collect()
    }

    /// Beside the members' data are `ca.pem`, `client.pem` and `client.key`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// What `standby authority` needs in order to use it.
    pub fn options(&self) -> Vec<String> {
        let files = [("ca", "ca.pem"), ("cert", "client.pem"), ("key", "client.key")];
        let files =
            files.map(|(flag, name)| format!("--etcd-{flag}={}", self.path(name).display()));
        [&[format!("--etcd={}", self.endpoints().join(","))][..], &files].concat()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.members.iter().map(|member| member.process.id()).collect()
    }

    /// SIGKILL.
    pub fn kill_leader(&mut self) {
        let leads = |member: &Member| {
            http_get(member.metrics, "/metrics")
                .is_some_and(|page| page.contains("\netcd_server_is_leader 1"))
        };
        let leader = wait_for("a leader", || self.members.iter().position(leads));
        self.members.remove(leader);
    }

    /// Every key, as etcd sees it.
    pub fn keys(&self) -> Vec<String> {
        let listing = self.ctl(&["get", "--prefix", "", "--keys-only"], b"").unwrap();
        String::from_utf8(listing).unwrap().split_whitespace().map(str::to_owned).collect()
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        let mut value = self.ctl(&["get", key, "--print-value-only"], b"").unwrap();
        assert_eq!(value.pop(), Some(b'\n'), "etcd has no {key}");
        value
    }

    pub fn put(&self, key: &str, value: &[u8]) {
        self.ctl(&["put", key], value).unwrap();
    }

    /// The standard output of `etcdctl`, or its standard error if it fails.
    pub fn ctl(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let mut command = self.command("etcdctl");
        command.arg(format!("--endpoints={}", self.endpoints().join(",")));
        command.args(["--cacert=ca.pem", "--cert=client.pem", "--key=client.key"]);
        command.args(["--dial-timeout=60s", "--command-timeout=60s"]).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("`etcdctl` is on the PATH");
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        }
    }

    /// Without the caller's variables, which could name another cluster or a proxy.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir(self.dir.path());
        command
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn write_certificates(dir: &Path, mut hosts: Vec<String>) {
    let key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
    let params = |name: &str, hosts: Vec<String>| {
        let mut params = CertificateParams::new(hosts).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut root = params("root", Vec::new());
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let root = CertifiedIssuer::self_signed(root, key()).unwrap();
    fs::write(dir.join("ca.pem"), root.pem()).unwrap();
    hosts.push("127.0.0.1".into());
    for (name, hosts) in [("member", hosts), ("client", vec!["client.invalid".into()])] {
        let key = key();
        let cert = params(name, hosts).signed_by(&key, &root).unwrap();
        fs::write(dir.join(format!("{name}.pem")), cert.pem()).unwrap();
        fs::write(dir.join(format!("{name}.key")), key.serialize_pem()).unwrap();
    }
}
