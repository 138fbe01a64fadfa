//! Why a connection is turned away, and what it is told.

use standby_routing_core::dispatch::Refusal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rejection {
    PlainHttp,
    NotTls,
    Malformed,
    TooLarge,
    NoName,
    ForeignName,
    BadProxyHeader,
    HelloDeadline,
    TooManyHellos,
    QueueFull,
    QueueDeadline,
    Crowded,
    Evicted,
    Unreachable,
}

const HTTP_HINT: &[u8] = b"HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\n\
    Content-Length: 46\r\nConnection: close\r\n\r\nThis port speaks TLS: use https://USER.DOMAIN\n";

const UNEXPECTED_MESSAGE: &[u8] = &fatal_alert(10);
const ILLEGAL_PARAMETER: &[u8] = &fatal_alert(47);
const DECODE_ERROR: &[u8] = &fatal_alert(50);
const INTERNAL_ERROR: &[u8] = &fatal_alert(80);
const UNRECOGNIZED_NAME: &[u8] = &fatal_alert(112);

const fn fatal_alert(description: u8) -> [u8; 7] {
    [21, 3, 3, 0, 2, 2, description]
}

impl Rejection {
    /// Each reason, with its label in the metrics.
    pub(crate) const ALL: [(Self, &str); 14] = [
        (Self::PlainHttp, "plain_http"),
        (Self::NotTls, "not_tls"),
        (Self::Malformed, "malformed"),
        (Self::TooLarge, "too_large"),
        (Self::NoName, "no_name"),
        (Self::ForeignName, "foreign_name"),
        (Self::BadProxyHeader, "bad_proxy_header"),
        (Self::HelloDeadline, "hello_deadline"),
        (Self::TooManyHellos, "too_many_hellos"),
        (Self::QueueFull, "queue_full"),
        (Self::QueueDeadline, "queue_deadline"),
        (Self::Crowded, "crowded"),
        (Self::Evicted, "evicted"),
        (Self::Unreachable, "unreachable"),
    ];

    pub(crate) fn reply(self) -> &'static [u8] {
        match self {
            Self::PlainHttp => HTTP_HINT,
            Self::NotTls | Self::BadProxyHeader => UNEXPECTED_MESSAGE,
            Self::Malformed => DECODE_ERROR,
            Self::TooLarge => ILLEGAL_PARAMETER,
            Self::NoName | Self::ForeignName => UNRECOGNIZED_NAME,
            Self::HelloDeadline => &[],
            Self::TooManyHellos
            | Self::QueueFull
            | Self::QueueDeadline
            | Self::Crowded
            | Self::Evicted
            | Self::Unreachable => INTERNAL_ERROR,
        }
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::QueueFull => Self::QueueFull,
            Refusal::QueueDeadline => Self::QueueDeadline,
            Refusal::Crowded => Self::Crowded,
            Refusal::Evicted => Self::Evicted,
            Refusal::Unreachable => Self::Unreachable,
        }
    }
}
