//! `standby user move-files`. It enrols a client for the user, whose key lasts only for this command.

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use standby_authority_client::Remote;
use standby_client::{Client, Profile, Settings};
use standby_pki::{Key, issue};
use standby_proto::{
    Role, Secret,
    operator::{Account, Enrolment, Revocation, Scope},
    orders::Record,
};
use standby_shield::PlainFiles;
use standby_terminal::session::in_session;

use super::{access::Access, erasure::AccountArgs, names};
use crate::dev_directory::Directory;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    account: AccountArgs,
    /// The --data of the wrappers that ran the program with plain files [default: DIR/data]
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
    /// HOST:PORT of a router whose wrappers now run it with `files = "vault"` [default: that of `standby dev` in DIR]
    #[arg(long, value_name = "ADDR")]
    address: Option<String>,
    /// The first of the program's roles
    #[arg(long, default_value = "customer")]
    role: Role,
    /// Replace what their vault holds, if they have used it already
    #[arg(long)]
    replace: bool,
}

#[derive(Deserialize)]
struct Limit {
    max_bytes: u64,
}

pub(super) fn run(access: &Access, args: &Args) -> Result<()> {
    let (remote, account) = (access.as_operator()?, args.account.account(access)?);
    let Account { app, user } = &account;
    names::check(access, &remote, std::slice::from_ref(user))?;
    let data = args.data.clone().unwrap_or_else(|| access.dir.join("data"));
    let files = PlainFiles::take(&data, app, user, remote.record(&account)?.and_then(erased_at));
    let failure = || format!("the files of {user} in {} were not moved", data.display());
    let files = files.with_context(failure)?;
    let bytes = upload(access, args, (&remote, &account), &files).with_context(failure)?;
    files.delete().with_context(|| {
        format!("the files are in the vault, but still in {} too", data.display())
    })?;
    say!(
        "The files of {user} are in their vault, and gone from {}. Size: {}.",
        data.display(),
        ByteSize(bytes)
    );
    Ok(())
}

/// Until it has a vault, only an erasure and a reopening raise a head's version.
fn erased_at(record: Record) -> Option<u64> {
    let head = record.now.head;
    head.root().map_or(Some(head.version), |_| record.erased.map(|stamp| stamp.version))
}

fn upload(
    access: &Access,
    args: &Args,
    (remote, account): (&Remote, &Account),
    files: &PlainFiles,
) -> Result<u64> {
    // Beside the files, which are in the clear there already.
    let scratch = tempfile::tempdir_in(files.dir().parent().context("--data has no users")?)?;
    let database = scratch.path().join("files.db");
    let (bytes, database) =
        (standby_inner_shield::pack(files.dir(), &database)?, File::open(database)?);

    let dev = Directory::at(&access.dir).addresses()?.map(|it| it.router.to_string());
    let address = args.address.clone().or(dev).context("name a router with --address HOST:PORT")?;
    let domain = remote.summary()?.policy.context("the authority has no policy")?.domain;
    let (key, user, role) = (Key::generate(), account.user.clone(), args.role.clone());
    let settings = Settings::new(user.clone(), role.clone(), domain, address);
    let profile =
        Profile::create(&scratch.path().join("profile"), settings, &key, &Secret::random())?;
    let request = issue::request(&key, &user, &role)?;
    let (mut certs, roots) = remote.enrol(&[Enrolment { user: user.clone(), role, request }])?;
    profile.add_file(Profile::CERTIFICATE, certs.remove(0).map_err(anyhow::Error::msg)?)?;
    profile.add_file(Profile::ROOTS, roots)?;
    let enrolled = standby_pki::Client::named_by(
        &standby_pki::read_chain(&profile.file(Profile::CERTIFICATE))?[0],
    )?;

    let client = Client::new(profile)?;
    let moving = in_session(&client, async |session| {
        let limit = session.get(standby_inner_shield::FILES_ROUTE).await;
        let Limit { max_bytes } =
            limit.context("the router's program must have `files = \"vault\"`")?;
        ensure!(
            bytes <= max_bytes,
            "they take {}, which is over the program's `max_data`",
            ByteSize(bytes)
        );
        match args.replace {
            true => Ok(session.upload_database(&database).await?),
            false => {
                session.upload_first_database(&database).await.map_err(|error| match error.code() {
                    Some(standby_client::ErrorCode::BadRequest) => {
                        anyhow::anyhow!("{error}: --replace would discard that")
                    }
                    _ => error.into(),
                })
            }
        }
    });
    let moved =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(moving);
    let revoked =
        access.revoke(remote, &[Revocation { user, scope: Scope::Enrolment(enrolled.enrolment) }]);
    moved.and(Ok(revoked.map(|()| bytes)?))
}
