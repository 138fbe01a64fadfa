//! A directory with a manifest and every file that it measures. It runs from wherever it is put.

mod shielded;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use standby_pki::Purpose;
use standby_proto::{
    Digest,
    instance::{Description, THREADS_PER_ROLE},
};
use standby_stub::Pin;

use super::{libraries, size::EnclaveSize, tools};
use crate::application::Application;

const TEMPLATE: &str = include_str!("instance.manifest.template");
/// Gramine finds the next three files by this name.
const NAME: &str = "instance";
const MANIFEST: &str = "instance.manifest";
const SIGNED_MANIFEST: &str = "instance.manifest.sgx";
const SIGNATURE: &str = "instance.sig";
const PROGRAM: &str = "app";
const STUB: &str = "stub";
/// Not measured: an instance refuses a wrapper that takes it for another application.
const APPLICATION: &str = "application.json";
const TRUST: &str = "trust";
const RESOLVER_FILES: [(&str, &[u8]); 2] =
    [("etc/hosts", b"127.0.0.1 localhost\n"), ("etc/nsswitch.conf", b"hosts: files dns\n")];

/// The runtime's main thread and its lease's, three of Gramine's, and two to spare, since a slot is
/// freed only some time after its thread has ended.
const OTHER_THREADS: usize = 7;
/// What an application on the first release's runtime needs, whatever its roles.
const FEWEST_THREADS: usize = 10;
/// 256 clients, and the connections to the wrapper and the authority.
const INSTANCE_DESCRIPTORS: usize = 512;

pub struct Bundle(PathBuf);

struct Needs {
    size: EnclaveSize,
    threads: usize,
    descriptors: usize,
}

#[derive(clap::Args, Default)]
pub struct Options {
    /// The enclave's memory: a power of two, such as 128M [default: what the application asks for,
    /// which is 64M for the meter and 128M for SQL, and follows `max_data` for a program]
    #[arg(long, value_name = "SIZE")]
    enclave_size: Option<EnclaveSize>,
    /// The enclave's ISVPRODID, which a policy calls `product`
    #[arg(long, value_name = "N", default_value_t = 0)]
    product_id: u16,
    /// The enclave's ISVSVN, which a policy's `min_svn` bounds. Raise it with each security fix
    #[arg(long, value_name = "N", default_value_t = 0)]
    security_version: u16,
}

impl Bundle {
    /// Fills `dir`, which must exist and be empty.
    pub fn create(dir: &Path, program: &Path, trust_dir: &Path, options: &Options) -> Result<Self> {
        let (bundle, glibc) = Self::begin(dir)?;
        let libraries = libraries::of(program)?.into_iter().map(|it| in_lib(&glibc, it));
        let pins =
            bundle.pin([(program.to_owned(), PROGRAM.to_owned())].into_iter().chain(libraries))?;
        let (application, Description { enclave_mib, server, .. }) =
            Application::described(program)?;
        let files =
            bundle.add_trusted_files(server.is_none_or(|it| it.has_roots).then_some(trust_dir))?;
        let threads = server.map_or(application.roles.len() * THREADS_PER_ROLE, |it| it.threads);
        let needs = Needs {
            size: EnclaveSize::from_mib(enclave_mib.into()).context("`App::ENCLAVE_MIB`")?,
            threads: threads + OTHER_THREADS,
            descriptors: server.map_or(INSTANCE_DESCRIPTORS, |it| it.descriptors),
        };
        fs::write(
            bundle.0.join(MANIFEST),
            bundle.render(&application, (pins, files), needs, options)?,
        )?;
        Ok(bundle)
    }

    /// Also gives the directory of Gramine's glibc.
    fn begin(dir: &Path) -> Result<(Self, PathBuf)> {
        let bundle = Self(std::path::absolute(dir)?);
        let installation = tools::installed_path("gramine.pkglibdir")?;
        bundle.copy(&installation.join("libsysdb.so"), "libsysdb.so")?;
        Ok((bundle, installation.join("runtime/glibc")))
    }

    fn render(
        &self,
        application: &Application,
        (pins, files): (Vec<String>, Vec<String>),
        Needs { size: needed, threads, descriptors }: Needs,
        options: &Options,
    ) -> Result<String> {
        // Noted, since the program may not run outside Gramine on a wrapper's machine.
        fs::write(self.0.join(APPLICATION), serde_json::to_vec(application)?)?;
        let size = options.enclave_size.unwrap_or(needed);
        if size < needed {
            let name = &application.name;
            note!(
                "warning: {name} asks for {needed}, so in {size} a busy instance may run out of memory"
            );
        }
        tools::output(self.tool("gramine-manifest")?.args([
            format!("-Dpins={}", pins.join(" ")),
            format!("-Dfiles={}", files.join(" ")),
            format!("-Denclave_size={size}"),
            format!("-Dthreads={}", threads.max(FEWEST_THREADS)),
            format!("-Ddescriptors={descriptors}"),
            format!("-Dproduct_id={}", options.product_id),
            format!("-Dsecurity_version={}", options.security_version),
            format!("--string={TEMPLATE}"),
        ]))
    }

    /// Adds each file under its name, and returns the stub's arguments for them.
    fn pin(&self, files: impl Iterator<Item = (PathBuf, String)>) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for (source, name) in files {
            self.copy(&source, &name)?;
            arguments
                .extend(Pin::new(format!("/{name}"), &fs::read(self.0.join(name))?).arguments());
        }
        Ok(arguments)
    }

    /// Adds the small files that Gramine checks itself, and returns their names.
    fn add_trusted_files(&self, trust_dir: Option<&Path>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, contents) in RESOLVER_FILES.into_iter().chain([(STUB, standby_stub::PROGRAM)]) {
            fs::write(self.place(name)?, contents)?;
            names.push(name.to_owned());
        }
        // Gramine asks it of an entry point. MRENCLAVE does not depend on modes.
        fs::set_permissions(self.0.join(STUB), fs::Permissions::from_mode(0o755))?;
        let Some(trust_dir) = trust_dir else { return Ok(names) };
        for file in [Purpose::Authority, Purpose::Clients].map(Purpose::roots_file) {
            self.copy(&trust_dir.join(&file), &*names.push_mut(format!("{TRUST}/{file}")))?;
        }
        Ok(names)
    }

    /// One that `standby enclave build` made.
    pub fn open(dir: &Path) -> Result<Self> {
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
    pub fn sign(&self, key: &Path) -> Result<Digest> {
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
    pub fn command(&self, loader: &Path) -> Command {
        let mut command = Command::new(loader);
        command.arg(NAME).current_dir(&self.0);
        command
    }

    /// What the stub expects on standard input. The first release's enclaves have no stub, and
    /// their only argument is their own name.
    pub fn pinned_files(&self) -> Result<Vec<PathBuf>> {
        let arguments: Vec<String> = self.setting("loader", "argv")?;
        let paths = Pin::paths(arguments.get(1..).unwrap_or_default());
        Ok(paths.map(|path| self.0.join(path.trim_start_matches('/'))).collect())
    }

    pub fn enclave_mib(&self) -> Result<u64> {
        Ok(self.setting::<String>("sgx", "enclave_size")?.parse::<EnclaveSize>()?.mib())
    }

    fn setting<T: serde::de::DeserializeOwned>(&self, table: &str, key: &str) -> Result<T> {
        let path = self.0.join(MANIFEST);
        let manifest: toml::Table = standby_pki::files::read_toml(&path)?;
        let value = manifest.get(table).and_then(|table| table.get(key)?.clone().try_into().ok());
        value.with_context(|| format!("{} has no {table}.{key}", path.display()))
    }

    pub fn application(&self) -> Result<Application> {
        let path = self.0.join(APPLICATION);
        match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).with_context(|| path.display().to_string()),
            Err(_) => Application::of(&self.program()),
        }
    }

    pub fn program(&self) -> PathBuf {
        self.0.join(PROGRAM)
    }

    pub fn trust_dir(&self) -> PathBuf {
        self.0.join(TRUST)
    }

    fn tool(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(tools::find(name)?);
        command.current_dir(&self.0);
        Ok(command)
    }

    fn copy(&self, source: &Path, name: impl AsRef<Path>) -> Result<()> {
        let copied = fs::copy(source, self.place(name)?);
        copied.map(drop).with_context(|| format!("cannot copy {}", source.display()))
    }

    fn place(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }
}

fn in_lib(glibc: &Path, library: PathBuf) -> (PathBuf, String) {
    let name = format!("lib/{}", library.file_name().unwrap_or_default().display());
    (libraries::prefer(glibc, library), name)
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
            "sgx.cpu_features.amx = \"disabled\"",
            "sgx.file_check_policy = \"strict\"",
            "fs.root.type = \"tmpfs\"",
            &format!("loader.env.{} = \"/trust\"", standby_proto::instance::TRUST_DIR_VARIABLE),
        ] {
            assert!(TEMPLATE.lines().any(|line| line == setting), "{setting}");
        }
    }
}
