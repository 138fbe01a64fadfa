//! Enrolment in a real deployment. Only signing requests and certificates change hands.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use standby_client::{Profile, Settings};
use standby_pki::{Key, files, issue};
use standby_proto::{Domain, Role, Secret, UserName, operator::Enrolment};

use super::access::Access;
use crate::{built_in::BuiltIn, gitignore};

#[derive(clap::Args)]
pub(super) struct RequestArgs {
    #[arg(required = true, value_name = "NAME")]
    users: Vec<UserName>,
    /// The service's domain
    #[arg(long)]
    domain: Domain,
    /// HOST:PORT of its router [default: NAME.DOMAIN:443]
    #[arg(long, value_name = "ADDR")]
    address: Option<String>,
    /// The roles to make profiles for [default: the smart meter's, customer,meter]
    #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
    roles: Vec<Role>,
    /// Use the data key in this file, and not a new one: for a user who has data already
    #[arg(long, value_name = "FILE")]
    data_key: Option<PathBuf>,
    /// Profiles go to OUT/NAME/ROLE, and requests to OUT/NAME.ROLE.csr
    #[arg(long, value_name = "OUT", default_value = ".")]
    out: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct EnrolArgs {
    /// Files named USER.ROLE.csr, or directories of them. By the name, you vouch for who sent it
    #[arg(required = true, value_name = "REQUEST")]
    requests: Vec<PathBuf>,
    /// cert.pem and ca.pem go to OUT/USER/ROLE, for each user to copy into their profile
    #[arg(long, value_name = "OUT")]
    out: PathBuf,
}

pub(super) fn request(args: &RequestArgs) -> Result<()> {
    let meters = BuiltIn::Meter.application().roles;
    let roles = if args.roles.is_empty() { &meters } else { &args.roles };
    let dir = |user: &UserName, role: &Role| args.out.join(user.as_str()).join(role.as_str());
    let mut dirs = args.users.iter().flat_map(|user| roles.iter().map(|role| dir(user, role)));
    if let Some(used) = dirs.find(|dir| dir.exists()) {
        bail!("{} exists already, and may hold keys: choose another --out", used.display());
    }
    let read_key = |path: &PathBuf| {
        files::read_text(path)?.trim().parse::<Secret>().with_context(|| path.display().to_string())
    };
    let given_key = args.data_key.as_ref().map(read_key).transpose()?;
    ensure!(given_key.is_none() || args.users.len() == 1, "--data-key is for one user at a time");
    for user in &args.users {
        let data_key = given_key.clone().unwrap_or_else(Secret::random);
        let address =
            args.address.clone().unwrap_or_else(|| format!("{}:443", args.domain.host_of(user)));
        for role in roles {
            let key = Key::generate();
            let settings =
                Settings::new(user.clone(), role.clone(), args.domain.clone(), address.clone());
            Profile::create(&dir(user, role), settings, &key, &data_key)?
                .add_file(gitignore::FILE, gitignore::EVERYTHING)?;
            let path = args.out.join(format!("{user}.{role}.csr"));
            files::write_public(&path, issue::request(&key, user, role)?)?;
            say!("{}", path.display());
        }
    }
    if args.roles.is_empty() {
        note!(
            "These are the smart meter's roles. For another application, name its own, such as \
             --role customer, with a new --out."
        );
    }
    note!(
        "Send the .csr files to an operator. The rest is yours alone: without data.key, nobody can open your data."
    );
    Ok(())
}

pub(super) fn enrol(access: &Access, args: &EnrolArgs) -> Result<()> {
    let mut enrolments = Vec::new();
    for path in request_files(&args.requests)? {
        enrolments.push(
            read_request(&path)
                .with_context(|| format!("nobody was enrolled: {}", path.display()))?,
        );
    }
    ensure!(!enrolments.is_empty(), "there is no .csr file there");
    let (certs, ca) = access.as_operator()?.enrol(&enrolments)?;
    let simulated_root = std::fs::read(access.deployment().simulated_root_file()).ok();
    for (Enrolment { user, role, .. }, cert) in enrolments.iter().zip(certs) {
        let cert = cert.map_err(anyhow::Error::msg).with_context(|| format!("{user} as {role}"))?;
        let dir = args.out.join(user.as_str()).join(role.as_str());
        std::fs::create_dir_all(&dir)
            .with_context(|| format!("cannot create {}", dir.display()))?;
        files::write_public(&dir.join(Profile::CERTIFICATE), cert)?;
        files::write_public(&dir.join(Profile::ROOTS), &ca)?;
        if let Some(root) = &simulated_root {
            files::write_public(&dir.join(Profile::SIMULATED_ROOT), root)?;
        }
        say!("{}", dir.display());
    }
    Ok(())
}

fn request_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        for entry in path.read_dir().with_context(|| format!("cannot read {}", path.display()))? {
            files.extend(
                Some(entry?.path()).filter(|file| file.extension().is_some_and(|end| end == "csr")),
            );
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// A sender chooses the subject, so it must be what the operator sees: the file's name.
fn read_request(path: &Path) -> Result<Enrolment> {
    let request = files::read_text(path)?.to_string();
    let (user, role) = issue::requested_by(&request)?;
    let expected = format!("{user}.{role}.csr");
    ensure!(
        path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(&expected)),
        "it asks to be {user} as {role}: if that is who sent it, name it {expected}"
    );
    Ok(Enrolment { user, role, request })
}
