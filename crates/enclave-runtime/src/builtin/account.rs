//! A user's certificate, and their data as a whole.

use std::io::Read;

use serde::Deserialize;
use standby_instance::unexpected;
use standby_proto::{
    api::{ApiError, ErrorCode, Usage},
    authority::{Call, Reply as AuthorityReply},
};
use standby_vault::rusqlite::Connection;

use crate::{bus::shares, download, error::Error, reply::Reply, request::Request};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renewal {
    request: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoParameters {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Upload {
    #[serde(default)]
    only_if_empty: bool,
}

pub(super) fn renew_certificate(request: &mut Request) -> Result<Reply, Error> {
    let renewal: Renewal = request.json()?;
    let call =
        Call::RenewCertificate { chain: request.peer.chain.clone(), request: renewal.request };
    match request.access.instance.lease.call(call)? {
        AuthorityReply::Certificate(renewed) => Ok(Reply::json(&renewed)),
        _ => Err(unexpected().into()),
    }
}

pub(super) fn download(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    download::begin(&request.access)
}

/// It keeps the vault until the file has arrived. So another client's write is refused or comes
/// after it, and is never acknowledged only to be replaced.
pub(super) fn upload(request: &mut Request) -> Result<Reply, Error> {
    let Upload { only_if_empty } = request.query()?;
    let access = request.access.clone();
    let mut body = request.body();
    let next = |page: &mut [u8; 4096]| {
        let len = std::io::copy(&mut body.by_ref().take(4096), &mut &mut page[..]);
        match len.map_err(|error| {
            error.downcast::<ApiError>().unwrap_or_else(|it| ErrorCode::Internal.because(it))
        })? {
            0 => Ok(false),
            4096 => Ok(true),
            _ => Err(Error::from(
                ErrorCode::BadRequest.because("the file is not a SQLite database, or is cut short"),
            )),
        }
    };
    let instance = &access.instance;
    let receipt = access.with_vault(|vault, _| {
        if only_if_empty && vault.read(has_rows)? {
            return Err(ErrorCode::BadRequest.because("the account has data already").into());
        }
        let has_bus = !instance.app.kinds.is_empty();
        let shared = if has_bus { vault.peek(shares::all)? } else { Vec::new() };
        let mut receipt = vault.replace(instance.app.migrations, next)?;
        if !shared.is_empty() {
            // If this fails they are gone, which is as safe.
            match vault.write(|db| shares::carry_over(db, &shared)) {
                Ok(((), later)) => receipt = later,
                Err(error) => instance.heed(&error),
            }
        }
        // Before the vault is free: a program has the old data in memory, and would commit it.
        if instance.app.is_keyless {
            instance.end();
        }
        Ok(receipt)
    })?;
    drop(body);
    request.committed.set(Some(receipt));
    access.instance.sessions.news.send_replace(());
    Ok(Reply::no_content())
}

fn has_rows(db: &Connection) -> Result<bool, Error> {
    let own = "SELECT name FROM main.sqlite_schema
               WHERE type = 'table' AND name NOT GLOB '_standby*' AND name NOT GLOB 'sqlite_*'";
    for table in db.prepare(own)?.query_map([], |row| row.get::<_, String>(0))? {
        let any = format!("SELECT 1 FROM main.\"{}\"", table?.replace('"', "\"\""));
        if db.prepare(&any)?.exists([])? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn usage(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    let usage = request.access.with_vault(|vault, _| Ok(vault.usage()?))?;
    Ok(Reply::json(&Usage::new(usage.bytes, usage.quota)))
}

pub(super) fn erase(request: &mut Request) -> Result<Reply, Error> {
    // A parameter could only be meant to erase less than everything.
    let NoParameters {} = request.query()?;
    request.access.with_vault(|vault, _| Ok(vault.erase()?))?;
    request.access.instance.end();
    Ok(Reply::no_content())
}
