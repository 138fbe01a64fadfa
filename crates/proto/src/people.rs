//! Who is enrolled, and who gave which order. Times are Unix seconds.

use serde::{Deserialize, Serialize};

use crate::{Role, UserName};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct User {
    pub name: UserName,
    pub certificates: Vec<Certificate>,
}

/// The latest renewal of one enrolment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Certificate {
    pub role: Role,
    pub expires: u64,
    pub revoked: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditEntry {
    /// Counts the orders, from zero.
    pub number: u64,
    pub time: u64,
    /// `owner`, or `operator` and the hash of their key.
    pub who: String,
    /// As the command is spelt, such as `user erase`.
    pub order: String,
    pub subject: String,
    /// `done`, `begun` if the authority hears no more of it, or why it was refused. It is absent while the order is under way, or was cut off.
    pub outcome: Option<String>,
}
