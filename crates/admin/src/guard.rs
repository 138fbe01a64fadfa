//! Who may ask.

use std::net::IpAddr;

use axum::{
    extract::Request,
    http::{HeaderValue, StatusCode, header, uri::Authority},
    response::Response,
};
use standby_proto::Secret;

use crate::replies::problem;

pub struct Guard {
    pub token: Option<Secret>,
    pub loopback: bool,
    /// Health probes need no token.
    pub has_probes: bool,
}

impl Guard {
    pub fn refusal(&self, request: &Request) -> Option<Response> {
        let forbidden = |why| Some(problem(StatusCode::FORBIDDEN, "forbidden", why));
        if self.loopback && !names_this_machine(request) {
            return forbidden("the Host header must be localhost or an IP address");
        }
        if is_cross_site(request) {
            return forbidden("pages of other sites may not call this endpoint");
        }
        let is_probe = self.has_probes && matches!(request.uri().path(), "/healthz" | "/readyz");
        if is_probe || self.token.is_none() || bearer(request) == self.token {
            return None;
        }
        let message = "send the token as Authorization: Bearer TOKEN";
        let mut refusal = problem(StatusCode::UNAUTHORIZED, "unauthorized", message);
        refusal.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        Some(refusal)
    }
}

/// Any other name could be one that a stranger's DNS server has pointed at loopback.
fn names_this_machine(request: &Request) -> bool {
    // No browser leaves the header out.
    let Some(host) = text(request, "host") else { return true };
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let host = authority.host().to_ascii_lowercase();
    host == "localhost"
        || host.ends_with(".localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

fn is_cross_site(request: &Request) -> bool {
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(request, "host"))
    };
    text(request, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"))
        || text(request, "origin").is_some_and(|origin| !is_own(origin))
}

fn bearer(request: &Request) -> Option<Secret> {
    let (scheme, token) = text(request, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().parse().ok())?
}

/// A header that is not text counts as present and empty, which no check accepts.
fn text<'r>(request: &'r Request, name: &str) -> Option<&'r str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or(""))
}
