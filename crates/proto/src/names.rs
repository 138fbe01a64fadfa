//! Names that are safe in a host name, a path, a certificate and a log, because they are parsed.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// Why some text is not a name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {kind}: {rule}")]
pub struct InvalidName {
    text: String,
    kind: &'static str,
    rule: &'static str,
}

const LABEL_RULE: &str = "use 1 to 63 ASCII letters, digits or hyphens, with no hyphen at an end";
const DOMAIN_RULE: &str = "use two or more DNS labels, 189 characters at most";

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// A wildcard certificate needs two labels under it, and the longest user must still fit in 253.
fn is_domain(text: &str) -> bool {
    text.len() <= 189 && text.contains('.') && text.split('.').all(is_label)
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $valid:ident, $rule:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                if !$valid(text) {
                    let text = text.chars().take(80).collect();
                    return Err(InvalidName { text, kind: $kind, rule: $rule });
                }
                let mut name = Arc::<str>::from(text);
                Arc::get_mut(&mut name).expect("not shared yet").make_ascii_lowercase();
                Ok(Self(name))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> String {
                name.as_str().to_owned()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name!(
    /// A user: one DNS label, in lower case.
    UserName, "user name", is_label, LABEL_RULE
);
name!(
    /// An application, such as `meter`.
    AppName, "application name", is_label, LABEL_RULE
);
name!(
    /// What a client certificate may do, such as `customer`. Each application names its own.
    Role, "role", is_label, LABEL_RULE
);
name!(
    /// The DNS name under which every user of a deployment has a label.
    Domain, "domain", is_domain, DOMAIN_RULE
);

impl Domain {
    /// The user whom `host` names, whatever its letter case and with or without a trailing dot.
    #[doc(hidden)]
    pub fn user_of(&self, host: &str) -> Option<UserName> {
        let (label, domain) = host.strip_suffix('.').unwrap_or(host).split_once('.')?;
        domain.eq_ignore_ascii_case(&self.0).then(|| label.parse().ok())?
    }

    /// The host name that reaches `user`.
    pub fn host_of(&self, user: &UserName) -> String {
        format!("{user}.{self}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_a_trailing_dot_name_the_same_user() {
        let domain: Domain = "standby.localhost".parse().unwrap();
        for host in
            ["alice.standby.localhost", "ALICE.Standby.LOCALHOST", "alice.standby.localhost."]
        {
            assert_eq!(domain.user_of(host).unwrap().as_str(), "alice");
        }
    }

    #[test]
    fn a_host_outside_the_domain_names_nobody() {
        let domain: Domain = "standby.localhost".parse().unwrap();
        for host in
            ["standby.localhost", "a.b.standby.localhost", ".standby.localhost", "a.example"]
        {
            assert_eq!(domain.user_of(host), None, "{host}");
        }
    }

    #[test]
    fn text_that_could_escape_a_path_or_a_log_is_no_name() {
        for text in ["", "..", "a/b", "a.b", "-a", "a-", "a\n", "é", "a b", &"a".repeat(64)] {
            assert!(text.parse::<UserName>().is_err(), "{text:?}");
            assert!(serde_json::from_value::<UserName>(text.into()).is_err(), "{text:?}");
        }
    }
}
