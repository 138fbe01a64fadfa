//! `standby user request` and `standby user enrol`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use standby_client::Settings;
use standby_launch::BuiltIn;
use standby_owner::{Access, enrolment};
use standby_pki::files;
use standby_proto::{Domain, Role, Secret, UserName};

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
            let settings =
                Settings::new(user.clone(), role.clone(), args.domain.clone(), address.clone());
            let path = args.out.join(format!("{user}.{role}.csr"));
            enrolment::request(&dir(user, role), settings, &data_key, &path)?;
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
    enrolment::issue(access, &args.requests, &args.out, |dir| say!("{}", dir.display()))
}
