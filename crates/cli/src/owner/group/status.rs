//! `standby group status`.

use anyhow::{Result, bail};
use serde_json::json;
use standby_member_client::{BLANK, STOPPED, Stage, Status, survey};

use crate::output::{self, time};

/// Fails unless some member serves.
pub(super) fn show(addresses: &[String], as_json: bool) -> Result<()> {
    let found = survey(addresses);
    let answers = || found.iter().flat_map(|(_, status)| status);
    let members = found.iter().map(|(address, status)| (*address, status.as_ref().ok()));
    if as_json {
        output::json(&json!({ "members": Vec::from_iter(members.map(as_value)) }));
    } else {
        output::table(
            ["ADDRESS", "MEMBER", "STATE", "GROUP", "VOTERS", "MRENCLAVE"],
            members.map(as_row),
        );
    }
    let Some(life) = answers().filter(|it| it.is_ready()).find_map(|it| it.life) else {
        match found.iter().find_map(|(_, status)| status.as_ref().err()) {
            _ if answers().any(Status::is_stopped) => bail!(STOPPED),
            _ if answers().any(|it| it.standing.is_some()) => {
                bail!("the group has no leader just now")
            }
            Some(error) if answers().next().is_none() => bail!("{error}"),
            _ => bail!(BLANK),
        }
    };
    match life.stage {
        Stage::Open if as_json => {}
        Stage::Open => super::say_time(life),
        Stage::Founded => {
            bail!("the group is not open: run `standby group provision`, or `recover`, again")
        }
        Stage::Recovering => bail!("the group is not open: run `standby group recover` again"),
        Stage::Retired => {
            bail!("the group is retired: to finish that, run `standby group retire` again")
        }
    }
    Ok(())
}

fn state(status: Option<&Status>) -> &'static str {
    match status.map(|it| (it, it.standing.as_ref())) {
        None => "unreachable",
        Some((_, None)) => "blank",
        Some((status, _)) if status.is_stopped() => "stopped",
        Some((status, _)) if status.is_leader() => "leader",
        Some((_, Some(standing))) if standing.is_seated => "voter",
        Some(_) => "learner",
    }
}

/// What its sponsor found it to be.
fn measurement(status: &Status) -> Option<String> {
    let seat = status.standing.as_ref()?.seats.iter().find(|seat| seat.id == status.id)?;
    let genuine: standby_attest::Genuine = serde_json::from_str(&seat.node.note).ok()?;
    Some(genuine.enclave.mrenclave.to_string())
}

fn as_row((address, status): (&str, Option<&Status>)) -> [String; 6] {
    let standing = status.and_then(|it| it.standing.as_ref());
    [
        Some(address.to_owned()),
        status.map(|it| it.id.to_string()),
        Some(state(status).to_owned()),
        standing.map(|it| it.charter.founder.to_string()),
        standing.map(|it| format!("{} of {}", it.voters().count(), it.charter.size)),
        status.and_then(measurement).map(|it| format!("{it:.12}")),
    ]
    .map(|cell| cell.unwrap_or("-".into()))
}

fn as_value((address, status): (&str, Option<&Status>)) -> serde_json::Value {
    let (standing, life) =
        (status.and_then(|it| it.standing.as_ref()), status.and_then(|it| it.life));
    json!({
        "address": address,
        "id": status.map(|it| it.id),
        "state": state(status),
        "group": standing.map(|it| it.charter.founder),
        "voters": standing.map(|it| Vec::from_iter(it.voters().map(|seat| seat.id))),
        "mrenclave": status.and_then(measurement),
        "record_bytes": standing.map(|it| it.record_bytes),
        "stage": life.map(|it| it.stage),
        "time": life.map(|it| time(it.now.as_secs())),
        "clock_limit": life.map(|it| time(it.ceiling.as_secs())),
        "renew_by": life.map(|it| time(it.renew_by.as_secs())),
    })
}
