//! Whether a machine has what `gramine-sgx` needs, and what to do where it has not.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::{fs::MetadataExt, net::UnixStream},
    path::PathBuf,
    process::Command,
};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::tools;

/// Where Gramine looks for the device and for AESM.
pub struct Host {
    device: PathBuf,
    aesm: PathBuf,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    /// What was found.
    pub detail: String,
    pub remedy: Option<String>,
}

/// What was found, and if that is a fault, its remedy.
type Finding = Result<String, (String, String)>;

impl Host {
    pub fn this() -> Self {
        Self { device: "/dev/sgx_enclave".into(), aesm: "/var/run/aesmd/aesm.socket".into() }
    }

    pub fn checks(&self) -> [Check; 3] {
        let findings = [("device", self.device()), ("aesm", self.aesm()), ("gramine", gramine())];
        findings.map(|(name, finding)| match finding {
            Ok(detail) => Check { name, ok: true, detail, remedy: None },
            Err((detail, remedy)) => Check { name, ok: false, detail, remedy: Some(remedy) },
        })
    }

    /// Fails with every fault and its remedy.
    pub fn require(&self) -> Result<()> {
        let fault = |check: Check| Some(format!("{}. {}", check.detail, check.remedy?));
        let faults: Vec<_> = self.checks().into_iter().filter_map(fault).collect();
        ensure!(faults.is_empty(), "{}", faults.join(" Also, "));
        Ok(())
    }

    fn device(&self) -> Finding {
        let path = self.device.display();
        match File::options().read(true).write(true).open(&self.device) {
            Ok(_) => Ok(format!("{path} can be opened")),
            Err(error) => {
                Err((format!("{path} cannot be opened: {error}"), self.device_remedy(&error)))
            }
        }
    }

    fn device_remedy(&self, error: &io::Error) -> String {
        match fs::metadata(&self.device) {
            Err(_) => "Use a machine with SGX, enable it in the firmware, and run Linux 5.11 or \
                       later. On Kubernetes, the node also needs Intel's SGX device plugin."
                .into(),
            // A container that was not given the device gets EPERM, whatever its groups.
            Ok(device) if error.raw_os_error() == Some(libc::EACCES) => {
                let group = device.gid();
                format!(
                    "Add this user to the device's group, which is number {group} and is usually \
                     called sgx. In the Helm chart, set sgx.groups={{{group}}}."
                )
            }
            Ok(_) => "Give the device to this container: with --device in Docker, or by asking \
                      for sgx.intel.com/enclave on Kubernetes."
                .into(),
        }
    }

    fn aesm(&self) -> Finding {
        let path = self.aesm.display();
        let Err(error) = UnixStream::connect(&self.aesm) else {
            return Ok(format!("the AESM service listens at {path}"));
        };
        if has_older_aesm() {
            return Ok("the AESM service listens at its abstract socket".into());
        }
        let remedy = match error.kind() {
            ErrorKind::PermissionDenied => "Let this user open the socket and its directory.",
            ErrorKind::ConnectionRefused => "Start it again, as with `systemctl restart aesmd`.",
            _ => {
                "Install and start sgx-aesm-service, with its ECDSA plugin and a quote provider \
                  library such as libsgx-dcap-default-qpl. On AKS, enable the confcom add-on with \
                  --enable-sgxquotehelper. In the Helm chart, sgx.aesmDirectory is the node's \
                  directory that holds the socket."
            }
        };
        Err((format!("the AESM service cannot be reached at {path}: {error}"), remedy.into()))
    }
}

/// Gramine tries this name as well, padded to the whole length of an address.
#[cfg(target_os = "linux")]
fn has_older_aesm() -> bool {
    use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};
    let address = SocketAddr::from_abstract_name(format!("{:\0<107}", "sgx_aesm_socket_base"));
    address.and_then(|address| UnixStream::connect_addr(&address)).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn has_older_aesm() -> bool {
    false
}

fn gramine() -> Finding {
    let remedy = || "Install Gramine 1.9, from the package that signed the enclave.".to_owned();
    let loader = tools::find("gramine-sgx")
        .map_err(|_| ("gramine-sgx is not on the PATH".to_owned(), remedy()))?;
    let version = tools::output(Command::new(&loader).arg("--version"))
        .map_err(|error| (format!("{error:#}"), remedy()))?;
    let found = format!("{} is {}", loader.display(), version.trim());
    let numbers =
        version.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse::<u32>().ok());
    // A later one is let through, since its enclaves can only have been signed with it.
    if numbers.take(2).ge([1, 9]) { Ok(found) } else { Err((found, remedy())) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    fn host(dir: &tempfile::TempDir) -> Host {
        Host { device: dir.path().join("device"), aesm: dir.path().join("aesm.socket") }
    }

    #[test]
    fn each_way_in_which_the_device_fails_has_its_own_remedy() {
        let dir = tempfile::tempdir().unwrap();
        let host = host(&dir);
        assert!(host.device().unwrap_err().1.contains("firmware"));
        let group = File::create(&host.device).unwrap().metadata().unwrap().gid();
        assert!(host.device().is_ok());
        let remedy = |code| host.device_remedy(&io::Error::from_raw_os_error(code));
        assert!(remedy(libc::EACCES).contains(&format!("sgx.groups={{{group}}}")));
        assert!(remedy(libc::EPERM).contains("sgx.intel.com/enclave"));
    }

    #[test]
    fn a_socket_that_is_missing_is_told_from_one_that_a_dead_service_left() {
        let dir = tempfile::tempdir().unwrap();
        let host = host(&dir);
        assert!(host.aesm().unwrap_err().1.contains("--enable-sgxquotehelper"));
        let service = UnixListener::bind(&host.aesm).unwrap();
        assert!(host.aesm().is_ok());
        drop(service);
        assert!(host.aesm().unwrap_err().1.contains("restart"));
    }
}
