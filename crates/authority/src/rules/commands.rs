//! Who may give which command.

use standby_proto::{
    Digest, Secret,
    authority::{Reason, Refusal},
    operator::{
        AppSummary, Command, OperatorCommand, Outcome, OwnerCommand, PAGE, PolicySummary,
        SignedPolicy, Summary,
    },
    orders::Standing,
};

use super::{
    accounts, audit, cap, certificates, changes, context::Context, epochs, first_release, leases,
    pauses, upgrade, users,
};
use crate::{AppPolicy, Platform, Policy, records, state::transact};

const OWNER: &str = "owner";

pub(super) fn obey(context: &Context, command: Command) -> Result<Outcome, Refusal> {
    let who = match &command {
        Command::UploadPolicy(_) => OWNER.to_owned(),
        Command::Owner(_) if context.peer != context.credentials.owner => {
            return Err(Reason::Denied.because("only the owner's key may do that"));
        }
        _ => identify(context)?,
    };
    // The authority does not hear how such an order ends.
    let noted =
        matches!(command, Command::Operator(OperatorCommand::Note { .. })).then_some("begun");
    let enter = |(order, subject): (&str, String)| {
        transact(context.state, |state| {
            audit::enter(context, state, &who, (order, &subject), noted)
        })
    };
    let entry = audit::describe(&command).map(enter).transpose()?;
    let outcome = match command {
        Command::UploadPolicy(signed) => upload(context, &signed).map(|()| Outcome::Done),
        Command::Owner(command) => own(context, command, entry.unwrap_or_default()),
        Command::Operator(command) => operate(context, command),
    };
    // An order that has only begun is concluded when it finishes.
    if let Some(entry) =
        entry.filter(|_| noted.is_none() && !matches!(outcome, Ok(Outcome::Order(_))))
    {
        audit::try_to_conclude(context, entry, outcome.as_ref().err());
    }
    outcome
}

/// An order that the rules do not know. It needs an operator's key or the owner's, and is audited.
pub(super) fn oversee(
    context: &Context,
    order: (&str, &str),
    work: impl FnOnce() -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let who = identify(context)?;
    let entry = transact(context.state, |state| audit::enter(context, state, &who, order, None))?;
    let outcome = work();
    audit::try_to_conclude(context, entry, outcome.as_ref().err());
    outcome
}

fn identify(context: &Context) -> Result<String, Refusal> {
    match Digest::of(context.peer) {
        _ if context.peer == context.credentials.owner => Ok(OWNER.to_owned()),
        key if context.policy()?.operators.contains(&key) => Ok(format!("operator {key}")),
        key => Err(Reason::Denied.because(format!(
            "this key is not an operator's: add \"{key}\" to `operators` in the policy"
        ))),
    }
}

fn upload(context: &Context, signed: &SignedPolicy) -> Result<(), Refusal> {
    let policy = Policy::verify(signed, &context.credentials.owner);
    let policy = policy.map_err(|error| Reason::Denied.because(error))?;
    if let Some(old) = context.policy_if_any()?.filter(|old| old.serial != policy.serial) {
        policy.may_follow(&old).map_err(|cause| Reason::Invalid.because(cause))?;
    }
    if let Some(cause) = context.members.iter().find_map(|it| policy.accept_member(it).err()) {
        return Err(Reason::Invalid.because(format!(
            "a member of the authority's group could not be replaced by one like it: {cause}. Keep \
             its entry until every member has been upgraded"
        )));
    }
    // A replica of the first release could not read it.
    let is_new = |app: &AppPolicy| app.quota.is_some() || app.derives_keys();
    if policy.apps.values().any(is_new)
        || policy.authority.is_some()
        || policy.collateral_since.is_some()
    {
        upgrade::upgrade(context, false)?;
    }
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
        let subject = format!("serial {}", policy.serial);
        audit::enter(context, state, OWNER, ("policy upload", &subject), Some(audit::DONE))
            .map(drop)
    })
}

fn operate(context: &Context, command: OperatorCommand) -> Result<Outcome, Refusal> {
    use OperatorCommand::*;
    let done = |()| Outcome::Done;
    match command {
        Summary => summary(context).map(Outcome::Summary),
        Standing => standing(context).map(Outcome::Standing),
        Leases { after } => leases::list(context, after).map(Outcome::Leases),
        ChangeLease { lease, change } => leases::change(context, lease, change).map(done),
        Heads { after } => {
            transact(context.state, epochs::latest)?.ok_or_else(accounts::no_heads)?;
            let page = accounts::page(context, after.as_ref())?.into_iter();
            Ok(Outcome::Heads(page.map(|(account, record)| (account, record.now.head)).collect()))
        }
        Records { after } => accounts::page(context, after.as_ref()).map(Outcome::Records),
        Record(account) => accounts::one(context, account).map(Outcome::Records),
        PauseDeletion { backup, seconds } => pauses::pause(context, backup, seconds).map(done),
        Enrol(enrolments) => certificates::enrol(context, one_page(enrolments)?),
        Revoke(revocations) => {
            certificates::revoke(context, &one_page(revocations)?, None).map(|_| Outcome::Done)
        }
        RevokeAt { revocations, at } => {
            certificates::revoke(context, &one_page(revocations)?, at).map(Outcome::Moment)
        }
        Users { after } => users::page(context, after).map(Outcome::Users),
        Find(names) => users::find(context, &one_page(names)?).map(Outcome::Users),
        Introduce(chains) => users::introduce(context, one_page(chains)?).map(done),
        Audit { after } => audit::page(context, after).map(Outcome::Audit),
        Note { .. } => Ok(Outcome::Done),
        Unfinished => epochs::unfinished(context).map(Outcome::Audit),
    }
}

/// `entry` is the command's number in the audit log.
fn own(context: &Context, command: OwnerCommand, entry: u64) -> Result<Outcome, Refusal> {
    use OwnerCommand::*;
    let done = |()| Outcome::Done;
    match command {
        Start => epochs::start(context).map(done),
        Upgrade { force } => upgrade::upgrade(context, force).map(done),
        Begin { name, subject, undoes, above } => {
            let digest = Digest::of(format!("{name}\n{subject}").as_bytes());
            epochs::begin(context, (digest, entry), undoes, above).map(Outcome::Order)
        }
        Finish { order, settles } => epochs::finish(context, order, settles).map(done),
        Change { account, over, change } => changes::apply(context, &account, over, change),
        DropOldHeads { after } => upgrade::drop_old_heads(context, &after),

        Freeze { epoch } => first_release::freeze(context, epoch).map(Outcome::Epoch),
        Thaw { epoch } => first_release::thaw(context, epoch).map(done),
        StageHeads { epoch, heads } => {
            first_release::stage(context, epoch, &one_page(heads)?).map(done)
        }
        BeginEpoch { epoch, replaces } => first_release::begin(context, epoch, replaces).map(done),
        Reopen(account) => changes::set_erased(context, &account, false).map(|_| Outcome::Done),
        Erase(account) => {
            let tombstone = changes::set_erased(context, &account, true)?;
            Ok(Outcome::Heads(vec![(account, tombstone)]))
        }
    }
}

fn standing(context: &Context) -> Result<Standing, Refusal> {
    transact(context.state, |state| {
        Ok(Standing {
            deployment: context.credentials.deployment,
            is_upgraded: state.is_upgraded()?,
            is_settled: epochs::latest(state)?.is_some(),
            knows_everyone: state.get::<bool>(records::KNOWS_EVERYONE)?.is_some(),
            is_group: !context.members.is_empty(),
        })
    })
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
            epoch: epochs::latest(state)?,
            deletion_paused: pauses::is_paused(context, state)?,
        })
    })
}

fn one_page<T>(entries: Vec<T>) -> Result<Vec<T>, Refusal> {
    if entries.len() > PAGE {
        return Err(Reason::Invalid.because(format!("a command takes at most {PAGE} entries")));
    }
    Ok(entries)
}
