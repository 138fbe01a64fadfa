//! Who may give which command.

use standby_proto::{
    Digest, Secret,
    authority::{Reason, Refusal},
    operator::{
        AppSummary, Command, OperatorCommand, Outcome, OwnerCommand, PAGE, PolicySummary,
        SignedPolicy, Summary,
    },
};

use super::{cap, certificates, context::Context, epochs, heads, leases};
use crate::{Platform, Policy, records, state::transact};

pub(super) fn obey(context: &Context, command: Command) -> Result<Outcome, Refusal> {
    let is_owner = context.peer == context.credentials.owner;
    let key = Digest::of(context.peer);
    match command {
        Command::UploadPolicy(signed) => upload(context, &signed).map(|()| Outcome::Done),
        Command::Owner(command) if is_owner => own(context, command),
        Command::Owner(_) => Err(Reason::Denied.because("only the owner's key may do that")),
        Command::Operator(command) if is_owner || context.policy()?.operators.contains(&key) => {
            operate(context, command)
        }
        Command::Operator(_) => Err(Reason::Denied.because(format!(
            "this key is not an operator's: add \"{key}\" to `operators` in the policy"
        ))),
    }
}

fn upload(context: &Context, signed: &SignedPolicy) -> Result<(), Refusal> {
    let policy = Policy::verify(signed, &context.credentials.owner);
    let policy = policy.map_err(|error| Reason::Denied.because(error))?;
    transact(context.state, |state| {
        match state.get::<String>(records::POLICY)? {
            Some(old) if old == signed.text => return Ok(()),
            Some(old) => {
                let old = Policy::parse(&old).map_err(|error| Reason::Failed.because(error))?;
                policy.may_follow(&old).map_err(|cause| Reason::Invalid.because(cause))?;
            }
            None => {}
        }
        state.put(records::POLICY, &signed.text);
        Ok(())
    })
}

fn operate(context: &Context, command: OperatorCommand) -> Result<Outcome, Refusal> {
    match command {
        OperatorCommand::Summary => return summary(context).map(Outcome::Summary),
        OperatorCommand::Leases { after } => {
            return leases::list(context, after).map(Outcome::Leases);
        }
        OperatorCommand::Heads { after } => {
            return heads::list(context, after.as_ref()).map(Outcome::Heads);
        }
        OperatorCommand::Enrol(enrolments) => {
            return certificates::enrol(context, one_page(enrolments)?);
        }
        OperatorCommand::Revoke(revocations) => {
            certificates::revoke(context, &one_page(revocations)?)?
        }
        OperatorCommand::ChangeLease { lease, change } => leases::change(context, lease, change)?,
        OperatorCommand::PauseDeletion { backup, seconds } => {
            heads::pause_deletion(context, backup, seconds)?
        }
    }
    Ok(Outcome::Done)
}

fn own(context: &Context, command: OwnerCommand) -> Result<Outcome, Refusal> {
    match command {
        OwnerCommand::Freeze { epoch } => {
            return epochs::freeze(context, epoch).map(Outcome::Epoch);
        }
        OwnerCommand::Thaw { epoch } => epochs::thaw(context, epoch)?,
        OwnerCommand::StageHeads { epoch, heads } => {
            epochs::stage(context, epoch, &one_page(heads)?)?
        }
        OwnerCommand::BeginEpoch { epoch, replaces } => epochs::begin(context, epoch, replaces)?,
        OwnerCommand::Reopen(account) => heads::set_erased(context, &account, false).map(drop)?,
        OwnerCommand::Erase(account) => {
            let tombstone = heads::set_erased(context, &account, true)?;
            return Ok(Outcome::Heads(vec![(account, tombstone)]));
        }
    }
    Ok(Outcome::Done)
}

pub(super) fn summary(context: &Context) -> Result<Summary, Refusal> {
    let policy = context.policy_if_any()?;
    transact(context.state, |state| {
        let mut apps = Vec::new();
        for (name, app) in policy.iter().flat_map(|policy| &policy.apps) {
            let leases = cap::in_use(state, name)?;
            let vault_secrets = app.vault_secrets.values().map(Secret::digest).collect();
            apps.push(AppSummary {
                name: name.clone(),
                leases,
                max_leases: app.max_leases,
                vault_secrets,
            });
        }
        Ok(Summary {
            policy: policy.as_ref().map(|policy| PolicySummary {
                serial: policy.serial,
                domain: policy.domain.clone(),
                simulated: policy.platform == Platform::Simulated,
                apps,
            }),
            epoch: state.get(records::EPOCH)?,
            deletion_paused: heads::is_deletion_paused(context, state)?,
        })
    })
}

fn one_page<T>(entries: Vec<T>) -> Result<Vec<T>, Refusal> {
    if entries.len() > PAGE {
        return Err(Reason::Invalid.because(format!("a command takes at most {PAGE} entries")));
    }
    Ok(entries)
}
