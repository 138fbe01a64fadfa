//! `standby user list`.

use anyhow::Result;
use bytesize::ByteSize;
use standby_owner::{
    Access, Directory,
    roster::{self, Row},
};
use standby_proto::Role;

use super::store_arg::StoreArg;
use crate::output;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The order of the rows
    #[arg(long, value_enum, default_value = "name")]
    sort: Sort,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Name,
    /// Soonest first
    Expiry,
    /// Largest first
    Size,
}

pub(super) fn run(access: &Access, args: &Args) -> Result<()> {
    let (remote, directory) = (access.as_operator()?, Directory::at(&access.dir));
    let mut rows = roster::read(&directory, &remote, args.store.if_known(access))?;
    match args.sort {
        Sort::Name => {}
        Sort::Expiry => rows.sort_by_key(|row| (row.expires.is_none(), row.expires.clone())),
        Sort::Size => rows.sort_by_key(|row| std::cmp::Reverse(row.bytes)),
    }
    if !remote.standing()?.knows_everyone {
        note!(
            "warning: after an upgrade from the first release or a recovery, this list lacks some users or \
             their certificates. They appear as they log in."
        );
    }
    if args.json {
        output::json(&serde_json::json!({ "users": rows }));
        return Ok(());
    }
    let cells = |row: Row| {
        let roles = Vec::from_iter(row.roles.iter().map(Role::as_str)).join(",");
        let size = row.bytes.map_or("?".into(), |bytes| ByteSize(bytes).to_string());
        [row.name.into(), row.state.into(), roles, row.expires.unwrap_or_default(), size]
    };
    output::table(["USER", "STATE", "ROLES", "EXPIRES", "SIZE"], rows.into_iter().map(cells));
    Ok(())
}
