//! Moves a program's plain files into their user's vault. It enrols a client for the user, whose key
//! lasts only for the move.

use std::{fs::File, path::Path};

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

use crate::{Access, Directory, names};

pub struct Move<'a> {
    pub account: &'a Account,
    /// The wrappers' `--data`.
    pub data: &'a Path,
    /// A router's. `None` is that of `standby dev`.
    pub address: Option<&'a str>,
    pub role: &'a Role,
    /// Whether a vault that has been used may be replaced.
    pub replace: bool,
}

#[derive(Deserialize)]
struct Limit {
    max_bytes: u64,
}

impl Move<'_> {
    /// Returns the size of the files, which are then gone from `data`.
    pub fn run(&self, access: &Access) -> Result<u64> {
        let (remote, Self { account, data, .. }) = (access.as_operator()?, self);
        let Account { app, user } = account;
        names::check(access, &remote, std::slice::from_ref(user))?;
        let files = PlainFiles::take(data, app, user, remote.record(account)?.and_then(erased_at));
        let failure = || format!("the files of {user} in {} were not moved", data.display());
        let files = files.with_context(failure)?;
        let bytes = upload(access, self, &remote, &files).with_context(failure)?;
        files.delete().with_context(|| {
            format!("the files are in the vault, but still in {} too", data.display())
        })?;
        Ok(bytes)
    }
}

/// Until it has a vault, only an erasure and a reopening raise a head's version.
fn erased_at(record: Record) -> Option<u64> {
    let head = record.now.head;
    head.root().map_or(Some(head.version), |_| record.erased.map(|stamp| stamp.version))
}

fn upload(access: &Access, order: &Move, remote: &Remote, files: &PlainFiles) -> Result<u64> {
    // Beside the files, which are in the clear there already.
    let scratch = tempfile::tempdir_in(files.dir().parent().context("--data has no users")?)?;
    let database = scratch.path().join("files.db");
    let (bytes, database) =
        (standby_inner_shield::pack(files.dir(), &database)?, File::open(database)?);

    let dev = Directory::at(&access.dir).addresses()?.map(|it| it.router.to_string());
    let address = order
        .address
        .map(str::to_owned)
        .or(dev)
        .context("name a router with --address HOST:PORT")?;
    let domain = remote.summary()?.policy.context("the authority has no policy")?.domain;
    let (key, user, role) = (Key::generate(), order.account.user.clone(), order.role.clone());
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
        match order.replace {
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
