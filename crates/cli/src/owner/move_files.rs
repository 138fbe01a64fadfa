//! `standby user move-files`.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use standby_owner::{Access, move_files::Move};
use standby_proto::Role;

use super::erasure::AccountArgs;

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

pub(super) fn run(access: &Access, args: &Args) -> Result<()> {
    let account = args.account.account(access)?;
    let (user, data) =
        (&account.user, args.data.clone().unwrap_or_else(|| access.dir.join("data")));
    let Args { address, role, replace, .. } = args;
    let order = Move {
        account: &account,
        data: &data,
        address: address.as_deref(),
        role,
        replace: *replace,
    };
    let bytes = order.run(access)?;
    say!(
        "The files of {user} are in their vault, and gone from {}. Size: {}.",
        data.display(),
        ByteSize(bytes)
    );
    Ok(())
}
