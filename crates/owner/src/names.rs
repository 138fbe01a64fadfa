//! Whether the names in an order are those of enrolled users.

use anyhow::{Result, ensure};
use standby_authority_client::Remote;
use standby_proto::{UserName, operator::Account};

use crate::access::Access;
use crate::{Directory, registrar};

/// How many names a message shows.
const SHOWN: usize = 10;

/// Fails if one was never enrolled. Where the list is younger than the deployment, it only warns.
pub fn check(access: &Access, remote: &Remote, names: &[UserName]) -> Result<()> {
    registrar::introduce(&Directory::at(&access.dir), remote, names)?;
    let known = remote.find(names)?;
    let (mut unknown, apps) =
        (Vec::new(), remote.summary()?.policy.map_or(Vec::new(), |it| it.apps));
    let knows_everyone = remote.standing()?.knows_everyone;
    for user in names.iter().filter(|name| !known.contains_key(name)) {
        let mut records = apps
            .iter()
            .map(|app| remote.record(&Account { app: app.name.clone(), user: user.clone() }));
        if knows_everyone || records.find_map(Result::transpose).transpose()?.is_none() {
            unknown.push(user.as_str());
        }
    }
    let more = unknown.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1));
    let shown = unknown[..unknown.len().min(SHOWN)].join(", ") + &more.unwrap_or_default();
    let (was, is) = if unknown.len() == 1 { ("was", "is") } else { ("were", "are") };
    ensure!(
        unknown.is_empty() || !knows_everyone,
        "{shown} {was} never enrolled, so nothing was done: see `standby user list`"
    );
    if !unknown.is_empty() {
        note!(
            "warning: {shown} {is} not known to have been enrolled, so check the spelling. The order \
             stands, since this deployment's list of users may be incomplete."
        );
    }
    Ok(())
}
