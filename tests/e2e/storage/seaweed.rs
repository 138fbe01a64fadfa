//! A real S3 server.

use std::{
    fs,
    io::Write,
    net::{SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
};

use serde_json::json;
use standby_testkit::{Cluster, wait_until};
use tempfile::TempDir;

use super::{
    rig::STORE,
    visitor::{METRICS, Visitor, Writer},
};
use crate::readings;

struct Seaweed {
    server: Child,
    s3: SocketAddr,
    _dir: TempDir,
}

impl Seaweed {
    fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let identity = json!({
            "name": "test",
            "credentials": [{ "accessKey": "test", "secretKey": "test-secret" }],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        fs::write(dir.path().join("s3.json"), json!({ "identities": [identity] }).to_string())
            .unwrap();
        let listeners = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = listeners.map(|listener| listener.local_addr().unwrap());
        let weed = |action| {
            let mut command = Command::new("weed");
            command.arg(action).current_dir(dir.path()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let mut server = weed("server");
        server.args(["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        server.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-volume.max=32"]);
        server.arg("-master.volumeSizeLimitMB=16");
        for (part, pair) in ["master", "volume", "filer", "s3"].iter().zip(addresses.chunks(2)) {
            server.arg(format!("-{part}.port={}", pair[0].port()));
            server.arg(format!("-{part}.port.grpc={}", pair[1].port()));
        }
        let mut shell = weed("shell");
        shell.arg(format!("-master={}.{}", addresses[0], addresses[1].port()));
        shell.arg(format!("-filer={}.{}", addresses[4], addresses[5].port()));
        let server = server.spawn().expect("SeaweedFS's `weed` is on the PATH");
        let seaweed = Self { server, s3: addresses[6], _dir: dir };

        wait_until("SeaweedFS", || std::net::TcpStream::connect(seaweed.s3).is_ok());
        let mut shell = shell.stdin(Stdio::piped()).spawn().unwrap();
        shell.stdin.take().unwrap().write_all(b"s3.bucket.create -name bucket\n").unwrap();
        assert!(shell.wait().unwrap().success());
        seaweed
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
#[ignore = "needs SeaweedFS's `weed` on the PATH"]
fn seaweedfs_holds_a_store_and_its_backup() {
    let seaweed = Seaweed::start();
    let mut cluster = Cluster::start(crate::standby().with_s3(seaweed.s3), &[&[STORE]]);
    cluster.add_users(&["bob", "busy"]);
    let mut bob = Visitor::new(cluster.profile("bob", "customer"));
    bob.write(0..5000, 1.0);
    let busy = Writer::start(cluster.profile("busy", "meter"));
    busy.progress();
    cluster.owner(&format!("store backup s3://bucket/saved {STORE}")).ok();
    bob.write(0..6000, 2.0);
    cluster.wrappers[0].restart();
    assert_eq!(bob.average(), (6000, 2.0));
    cluster.owner(&format!("store restore s3://bucket/saved --yes {STORE}")).ok();
    assert_eq!(bob.average(), (5000, 1.0));
    busy.progress();
    busy.stop();
    let erase = format!("user erase busy --yes {STORE}");
    assert!(!cluster.owner(&erase).ok().contains("deleted: 0."));
    assert!(cluster.owner(&erase).ok().contains("deleted: 0."));
    cluster.owner(&format!("store recover --yes {STORE}")).ok();
    assert_eq!(bob.average(), (5000, 1.0));

    drop(seaweed);
    let refusal = bob.attempt("POST", METRICS, &readings(0..1, 3.0).to_string());
    refusal.unwrap().expect_error(503, "unavailable");
}
