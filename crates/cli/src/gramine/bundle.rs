//! A directory with a manifest and every file that it measures. It runs from wherever it is put.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use standby_pki::Purpose;
use standby_proto::Digest;

use super::{libraries, tools};
use crate::application::Application;

const TEMPLATE: &str = include_str!("instance.manifest.template");
/// Gramine finds the next three files by this name.
const NAME: &str = "instance";
const MANIFEST: &str = "instance.manifest";
const SIGNED_MANIFEST: &str = "instance.manifest.sgx";
const SIGNATURE: &str = "instance.sig";
const PROGRAM: &str = "app";
/// Not measured: an instance refuses a wrapper that takes it for another application.
const APPLICATION: &str = "application.json";
const TRUST: &str = "trust";
const RESOLVER_FILES: [(&str, &str); 2] =
    [("etc/hosts", "127.0.0.1 localhost\n"), ("etc/nsswitch.conf", "hosts: files dns\n")];

pub(crate) struct Bundle(PathBuf);

/// What a policy that accepts a signer tells its enclaves apart by.
#[derive(clap::Args, Default)]
pub(crate) struct Version {
    /// The enclave's ISVPRODID, which a policy calls `product`
    #[arg(long, value_name = "N", default_value_t = 0)]
    product_id: u16,
    /// The enclave's ISVSVN, which a policy's `min_svn` bounds. Raise it with each security fix
    #[arg(long, value_name = "N", default_value_t = 0)]
    security_version: u16,
}

impl Bundle {
    /// Fills `dir`, which must exist and be empty.
    pub(crate) fn create(
        dir: &Path,
        program: &Path,
        trust_dir: &Path,
        version: &Version,
    ) -> Result<Self> {
        let bundle = Self(std::path::absolute(dir)?);
        let installation = tools::installed_path("gramine.pkglibdir")?;
        bundle.copy(&installation.join("libsysdb.so"), "libsysdb.so")?;

        let mut sources = vec![(program.to_owned(), PROGRAM.to_owned())];
        for name in [Purpose::Authority, Purpose::Clients].map(Purpose::roots_file) {
            sources.push((trust_dir.join(&name), format!("{TRUST}/{name}")));
        }
        for library in libraries::of(program, &installation.join("runtime/glibc"))? {
            let name = format!("lib/{}", library.file_name().unwrap_or_default().display());
            sources.push((library, name));
        }
        let mut files = Vec::new();
        for (source, name) in &sources {
            bundle.copy(source, name)?;
            files.push(name.as_str());
        }
        for (name, text) in RESOLVER_FILES {
            fs::write(bundle.place(name)?, text)?;
            files.push(name);
        }
        files.sort_unstable();

        tools::output(bundle.tool("gramine-manifest")?.args([
            format!("-Dfiles={}", files.join(" ")),
            format!("-Dproduct_id={}", version.product_id),
            format!("-Dsecurity_version={}", version.security_version),
            format!("--string={TEMPLATE}"),
        ]))
        .and_then(|manifest| Ok(fs::write(bundle.0.join(MANIFEST), manifest)?))?;
        Ok(bundle)
    }

    /// One that `standby enclave build` made.
    pub(crate) fn open(dir: &Path) -> Result<Self> {
        for name in [PROGRAM, MANIFEST, SIGNED_MANIFEST, SIGNATURE] {
            ensure!(
                dir.join(name).is_file(),
                "{} has no {name}: give a directory that `standby enclave build` made",
                dir.display()
            );
        }
        Ok(Self(std::path::absolute(dir)?))
    }

    /// Returns the MRENCLAVE.
    pub(crate) fn sign(&self, key: &Path) -> Result<Digest> {
        let mut sign = self.tool("gramine-sgx-sign")?;
        sign.args(["--quiet", "--manifest", MANIFEST, "--output", SIGNED_MANIFEST, "--key"]);
        tools::output(sign.arg(std::path::absolute(key)?)).context(
            "cannot sign; the key must be one that gramine-sgx-gen-private-key would make",
        )?;
        let mut view = self.tool("gramine-sgx-sigstruct-view")?;
        let fields: serde_json::Value =
            serde_json::from_str(&tools::output(view.args(["--output-format=json", SIGNATURE]))?)?;
        Ok(fields["mr_enclave"].as_str().context("the signature has no MRENCLAVE")?.parse()?)
    }

    /// Runs it with `loader`, which is `gramine-direct` or `gramine-sgx`.
    pub(crate) fn command(&self, loader: &Path) -> Command {
        let mut command = Command::new(loader);
        command.arg(NAME).current_dir(&self.0);
        command
    }

    /// Notes what it is, since its program may not run outside Gramine on a wrapper's machine.
    pub(crate) fn label(&self, application: &Application) -> Result<()> {
        Ok(fs::write(self.0.join(APPLICATION), serde_json::to_vec(application)?)?)
    }

    pub(crate) fn application(&self) -> Result<Application> {
        let path = self.0.join(APPLICATION);
        match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).with_context(|| path.display().to_string()),
            Err(_) => Application::of(&self.program()),
        }
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.0.join(PROGRAM)
    }

    pub(crate) fn trust_dir(&self) -> PathBuf {
        self.0.join(TRUST)
    }

    fn tool(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(tools::find(name)?);
        command.current_dir(&self.0);
        Ok(command)
    }

    fn copy(&self, source: &Path, name: &str) -> Result<()> {
        let copied = fs::copy(source, self.place(name)?);
        copied.map(drop).with_context(|| format!("cannot copy {}", source.display()))
    }

    fn place(&self, name: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::TEMPLATE;

    #[test]
    fn the_manifest_weakens_nothing_and_admits_no_unmeasured_file() {
        for weakness in ["insecure", "allowed_", "passthrough", "_src_file", "file:/"] {
            assert!(!TEMPLATE.contains(weakness), "{weakness}");
        }
        for setting in [
            "sgx.debug = false",
            "sgx.remote_attestation = \"dcap\"",
            "sgx.enclave_size = \"64M\"",
            "sgx.file_check_policy = \"strict\"",
            "fs.root.type = \"tmpfs\"",
            &format!("loader.env.{} = \"/trust\"", standby_proto::instance::TRUST_DIR_VARIABLE),
        ] {
            assert!(TEMPLATE.lines().any(|line| line == setting), "{setting}");
        }
    }
}
