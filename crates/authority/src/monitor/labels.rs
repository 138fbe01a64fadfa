//! The few classes into which requests and their answers fall.

use standby_proto::authority::{Call, Reason, Refusal, Reply, Request};

#[derive(Clone, Copy)]
pub enum Kind {
    Admit,
    Reattest,
    Renew,
    Release,
    Login,
    ReadHead,
    SwapHead,
    RenewCertificate,
    Collateral,
    Locate,
    Pass,
    Command,
}

#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Ok,
    Moved,
    Invalid,
    Denied,
    NoLease,
    NotNow,
    Failed,
}

impl Kind {
    pub(super) const ALL: [(Self, &str); 12] = [
        (Self::Admit, "admit"),
        (Self::Reattest, "reattest"),
        (Self::Renew, "renew"),
        (Self::Release, "release"),
        (Self::Login, "login"),
        (Self::ReadHead, "read_head"),
        (Self::SwapHead, "swap_head"),
        (Self::RenewCertificate, "renew_certificate"),
        (Self::Collateral, "collateral"),
        (Self::Locate, "locate"),
        (Self::Pass, "pass"),
        (Self::Command, "command"),
    ];

    pub(crate) fn of(request: &Request) -> Self {
        match request {
            Request::Admit { .. } | Request::Join { .. } => Self::Admit,
            Request::Vouch(_) | Request::Locate(_) | Request::Store(_) => Self::Locate,
            Request::Release(_) => Self::Release,
            Request::Leased { call, .. } => match call {
                Call::Renew => Self::Renew,
                Call::Reattest { .. } => Self::Reattest,
                Call::Login { .. } | Call::Open { .. } | Call::AccountKeys => Self::Login,
                Call::ReadHead => Self::ReadHead,
                Call::Swap { .. } | Call::Commit { .. } => Self::SwapHead,
                Call::RenewCertificate { .. } | Call::Invite { .. } => Self::RenewCertificate,
                Call::Pass { .. } => Self::Pass,
                Call::Collateral { .. } => Self::Collateral,
            },
        }
    }
}

impl Verdict {
    pub(super) const ALL: [(Self, &str); 7] = [
        (Self::Ok, "ok"),
        (Self::Moved, "moved"),
        (Self::Invalid, "invalid"),
        (Self::Denied, "denied"),
        (Self::NoLease, "no_lease"),
        (Self::NotNow, "not_now"),
        (Self::Failed, "failed"),
    ];

    pub(crate) fn of_reply(reply: &Reply) -> Self {
        if matches!(reply, Reply::Moved) { Self::Moved } else { Self::Ok }
    }

    pub(crate) fn of_refusal(refusal: &Refusal) -> Self {
        match refusal.reason {
            Reason::Invalid => Self::Invalid,
            Reason::Denied => Self::Denied,
            Reason::NoLease => Self::NoLease,
            Reason::NotNow => Self::NotNow,
            Reason::Failed => Self::Failed,
        }
    }
}
