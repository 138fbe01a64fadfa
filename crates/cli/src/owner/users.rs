//! `standby user`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use standby_owner::{Access, Directory, directory::DEFAULT_DIR, names, registrar};
use standby_proto::{
    Role, UserName,
    operator::{Revocation, Scope},
    people::User,
};

use super::{enrolment, erasure, move_files, user_list};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Enrol users of a `dev` directory, running or not, and write their profiles
    Add {
        #[arg(required = true, value_name = "NAME")]
        users: Vec<UserName>,
        /// The directory of `standby dev`
        #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR)]
        dir: PathBuf,
    },
    /// As an operator: show who is enrolled, when their certificates expire, and how large they are
    List(WithAccess<user_list::Args>),
    /// As a user: make your own keys, and signing requests for an operator
    Request(enrolment::RequestArgs),
    /// As an operator: issue certificates for signing requests
    Enrol(WithAccess<enrolment::EnrolArgs>),
    /// As an operator: revoke the certificates issued so far, and all renewals of them
    Revoke(WithAccess<RevokeArgs>),
    /// As the owner: erase a user's data for good, without their key
    Erase(WithAccess<erasure::EraseArgs>),
    /// As the owner: let an erased user start again, with an empty database
    Reopen(WithAccess<erasure::AccountArgs>),
    /// As an operator: move a program's plain files into their user's vault
    MoveFiles(WithAccess<move_files::Args>),
}

// Not for the whole group: `request --dir` would seem to say where the new keys go.
#[derive(clap::Args)]
struct WithAccess<T: clap::Args> {
    #[command(flatten)]
    args: T,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
struct RevokeArgs {
    #[arg(value_name = "NAME", required_unless_present_any = ["from", "cert"])]
    users: Vec<UserName>,
    /// Also the users in this file, one on each line
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Only their certificates of this role
    #[arg(long)]
    role: Option<Role>,
    /// Only the enrolment that this cert.pem came from. May be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["users", "from", "role"])]
    cert: Vec<PathBuf>,
}

pub(super) fn run(Args { action }: Args) -> Result<()> {
    match action {
        Action::Add { users, dir } => {
            let directory = Directory::at(&dir);
            if !directory.deployment().policy_file().exists() {
                note!("Making a new `dev` directory, {}.", dir.display());
            }
            registrar::enrol(&directory, &users)?;
            // Otherwise the authority hears of them from the first command that needs to know.
            let access = Access::to(dir);
            if access.is_given() {
                _ = access
                    .as_operator()
                    .and_then(|remote| registrar::introduce(&directory, &remote, &users));
            }
            let app = directory.application()?;
            for user in &users {
                say!("{}", directory.profile_dir(user, app.own_role()).display());
            }
            Ok(())
        }
        Action::List(WithAccess { args, access }) => user_list::run(&access, &args),
        Action::Request(args) => enrolment::request(&args),
        Action::Enrol(WithAccess { args, access }) => enrolment::enrol(&access, &args),
        Action::Revoke(WithAccess { args, access }) => revoke(&access, args),
        Action::Erase(WithAccess { args, access }) => erasure::erase(&access, &args),
        Action::Reopen(WithAccess { args, access }) => erasure::reopen(&access, &args),
        Action::MoveFiles(WithAccess { args, access }) => move_files::run(&access, &args),
    }
}

fn revoke(access: &Access, RevokeArgs { mut users, from, role, cert }: RevokeArgs) -> Result<()> {
    if let Some(path) = from {
        let text = standby_pki::files::read_text(&path)?;
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let place = || format!("nothing was revoked: {}, line {}", path.display(), index + 1);
            users.push(line.trim().parse().with_context(place)?);
        }
    }
    let remote = access.as_operator()?;
    names::check(access, &remote, &users)?;
    if let Some(role) = &role
        && remote.standing()?.knows_everyone
    {
        let has_it = |user: &User| user.certificates.iter().any(|it| it.role == *role);
        ensure!(
            remote.find(&users)?.values().any(has_it),
            "nobody named was ever enrolled as a {role}, so nothing was done"
        );
    }
    let scope = role.map_or(Scope::All, Scope::Role);
    let mut revocations: Vec<_> =
        users.into_iter().map(|user| Revocation { user, scope: scope.clone() }).collect();
    for path in cert {
        let client = standby_pki::Client::named_by(&standby_pki::read_chain(&path)?[0]);
        let client = client
            .ok()
            .with_context(|| format!("{} is not a client's certificate", path.display()))?;
        revocations
            .push(Revocation { user: client.user, scope: Scope::Enrolment(client.enrolment) });
    }
    access.revoke(&remote, &revocations)?;
    say!(
        "Revocations made: {}. Sessions already open last until they expire, or `standby lease terminate`.",
        revocations.len()
    );
    Ok(())
}
