//! Signed enclaves under `gramine-direct`. `STANDBY_TEST_LAUNCHER` runs the other tests there too.

use std::process::Stdio;

use super::{
    examples::{example, http, redis},
    *,
};
use crate::gramine::build_with;

/// Signs the directory's program, and runs that enclave with bob.
fn signed(standby: Standby, app: &str) -> Dev {
    standby.line(&format!("init .standby --simulated --domain=standby.localhost --app={app}")).ok();
    std::os::unix::fs::symlink(".standby", standby.path("keys")).unwrap();
    assert!(build_with(&standby, "built", &[PROGRAM]).ok().contains("mrenclave"));
    let manifest = fs::read_to_string(standby.path("built/instance.manifest.sgx")).unwrap();
    let here = standby.path("").display().to_string();
    assert!(
        ["insecure", "allowed_files", "file:/", here.trim_end_matches('/')]
            .iter()
            .all(|it| !manifest.contains(it))
    );
    let options = [
        "--launcher=gramine-direct",
        "--enclave=built",
        "--no-demo",
        "--wrappers=1",
        "--standby=1",
    ];
    let dev = Dev::start(standby, &options);
    dev.add_users(&["bob"]);
    dev
}

/// All that the next instance says to the host's kernel during `session`.
fn overheard(dev: &Dev, session: impl FnOnce()) -> String {
    let (spare, trace) = (dev.pids("state", "ready")[0], dev.standby.path("trace"));
    let mut strace = Command::new("strace");
    strace.args(["-f", "-s", "1000000", "-p", &spare.to_string(), "-o"]).arg(&trace);
    let mut strace = strace.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(strace.stderr.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("attached"));
    session();
    wait_until("the instance to end", || !is_running(spare));
    assert!(strace.wait().unwrap().success());
    fs::read_to_string(trace).unwrap()
}

#[test]
#[ignore = "needs Gramine, strace and redis-server"]
fn a_signed_redis_is_one_process_that_shows_the_host_nothing() {
    let dev = signed(example("redis", &[("10s", "300ms")]), "redis");
    let trace = overheard(&dev, || {
        let mut bob = Notes::bob(&dev);
        assert_eq!(redis(&mut bob, "SET private-key private-value").unwrap(), "+OK");
        assert_eq!(redis(&mut bob, "GET private-key").unwrap(), "private-value");
    });
    assert!(trace.contains("sendmsg(") && console(&dev, "bob").contains("Ready to accept"));
    for word in
        ["private-", "Ready to accept", "appendonly", "htons(8000)", "socket(AF_INET", " execve("]
    {
        assert!(!trace.contains(word), "{word}");
    }
}

#[test]
#[ignore = "needs Gramine, strace and Debian's python3"]
fn a_signed_python_shows_the_host_nothing_and_runs_nothing_unmeasured() {
    let dev = signed(example("notes", &[("10s", "300ms")]), "notes");
    let trace = overheard(&dev, || {
        assert_eq!(
            http(&mut Notes::bob(&dev), "POST /private-path", "private-note").unwrap()["id"],
            1
        )
    });
    assert!(!trace.contains("private-") && console(&dev, "bob").contains("private-path"));

    let Dev { server, standby } = dev;
    drop(server);
    let included = files_under(&standby.path("built/included"));
    let script =
        included.iter().find(|it| fs::read(it).unwrap().starts_with(b"\"\"\"A small web")).unwrap();
    // Without the shield, the loader would run the program bare.
    for (file, words) in [
        (script, "notes.py"),
        (&standby.path("built/lib/shield.so"), "not the file that was measured"),
    ] {
        let mut bytes = fs::read(file).unwrap();
        let mut flip = || {
            bytes[5] ^= 1;
            fs::write(file, &bytes).unwrap();
        };
        flip();
        let outcome = standby.line("dev --launcher=gramine-direct --enclave=built --listen=127.0.0.1:0 --admin=127.0.0.1:0");
        assert!(!outcome.succeeded && outcome.stderr.contains(words), "{outcome:?}");
        flip();
    }
}

#[test]
#[ignore = "needs Gramine and redis-server"]
fn a_full_redis_and_its_compaction_fit_in_its_enclave() {
    let dev = signed(example("redis", &[]), "redis");
    assert!(
        fs::read_to_string(dev.standby.path("built/instance.manifest"))
            .unwrap()
            .contains("\"512M\"")
    );
    let (mut random, mut bob, mut peak, mut logins) =
        (fastrand::Rng::with_seed(1), Notes::bob(&dev), 0, 1);
    let value = String::from_iter((0..60_000).map(|_| random.alphanumeric()));
    let batch = |first: usize| {
        (first..first + 20).map(|key| format!("SET {} {value}\r\n", key % 900)).collect::<String>()
    };
    let mut sent = 0;
    while logins < 4 {
        if bob
            .send(batch(sent).as_bytes())
            .and_then(|()| (0..20).try_for_each(|_| bob.answer().map(|it| assert_eq!(it, "+OK\r"))))
            .is_some()
        {
            sent += 20;
            continue;
        }
        let pids = dev.pids("user", "bob");
        wait_until("its compaction", || {
            peak = pids.iter().filter_map(|pid| peak_kb(*pid)).fold(peak, u64::max);
            pids.iter().all(|pid| !is_running(*pid))
        });
        (bob, logins) = (Notes::bob(&dev), logins + 1);
    }
    assert_eq!(redis(&mut bob, "DBSIZE").unwrap(), ":900");
    assert!(!console(&dev, "bob").contains("standby:"), "{}", console(&dev, "bob"));
    println!("mapped at the peak: {} MiB", peak >> 10);
    assert!((100 << 10..480 << 10).contains(&peak), "{peak} kB");
}

/// Every mapping counts in an enclave, whether or not it is used.
fn peak_kb(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once("VmPeak:")?.1.split_whitespace().next()?.parse().ok()
}
