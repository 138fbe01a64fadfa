//! What an application provides.

use std::sync::Arc;

use http::Method;

use crate::{bus::ServiceKind, error::Error, reply::Reply, request::Request};

/// The largest body that a route takes unless it says otherwise.
const DEFAULT_MAX_BODY: u64 = 1 << 20;
pub(crate) const DEFAULT_MAX_VALUE: usize = 1 << 20;
const RESERVED_PREFIX: &str = "/v1/standby/";

pub trait App {
    /// Its name in the policy and in the store: one DNS label.
    const NAME: &'static str;
    /// The roles that a client's certificate may have. The first is the user's own: it alone
    /// manages keys, downloads the database and erases the account.
    const ROLES: &'static [&'static str];
    /// SQL scripts. Each database gets each of them once, in order, so only ever add to the end.
    const MIGRATIONS: &'static [&'static str];
    /// The size of its enclave, unless `--enclave-size` gives another: a power of two, from 32. An
    /// eighth of it and 8 MiB more are the budget for connections, bodies and replies.
    const ENCLAVE_MIB: u32 = standby_proto::instance::default_enclave_mib();

    fn routes(self) -> Vec<Route>;

    /// The kinds of service that its owner may make, and its users may share with.
    fn service_kinds(&self) -> Vec<Box<dyn ServiceKind>> {
        Vec::new()
    }
}

type Handler = dyn Fn(&mut Request) -> Result<Reply, Error> + Send + Sync;

/// One method on one exact path. Its handler runs on a thread that may block, and only for a
/// logged-in client with one of its roles. Each role has two such threads.
///
/// An instance refuses to start if a route is built in already, or if its path begins with
/// `/v1/standby/`. All future built-in routes go there, so none will clash with an application's.
#[derive(Clone)]
pub struct Route {
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) roles: &'static [&'static str],
    pub(crate) max_body: u64,
    pub(crate) max_value: usize,
    pub(crate) handler: Arc<Handler>,
    pub(crate) guests: Guests,
    /// The kind of service that has it, unless it is a user's.
    pub(crate) kind: Option<&'static str>,
}

/// Which guests a route takes. Each includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Guests {
    None,
    Unscoped,
    Scoped,
}

macro_rules! methods {
    ($($name:ident $method:ident),*) => {$(
        pub fn $name(
            path: &'static str,
            roles: &'static [&'static str],
            handler: impl Fn(&mut Request) -> Result<Reply, Error> + Send + Sync + 'static,
        ) -> Self {
            let (method, handler) = (Method::$method, Arc::new(handler));
            let (max_body, max_value) = (DEFAULT_MAX_BODY, DEFAULT_MAX_VALUE);
            Self { method, path, roles, max_body, max_value, handler, guests: Guests::None, kind: None }
        }
    )*};
}

impl Route {
    methods!(get GET, post POST, put PUT, delete DELETE);

    /// Takes bodies of up to `bytes`, instead of 1 MiB.
    pub fn max_body(self, bytes: u64) -> Self {
        Self { max_body: bytes, ..self }
    }

    /// Takes JSON strings and numbers of up to `bytes`, instead of 1 MiB. Reading one, or refusing
    /// it, can take a dozen times its length in memory.
    pub fn max_value(self, bytes: usize) -> Self {
        Self { max_value: bytes, ..self }
    }

    /// Also takes the guests whom a user has invited to read everything. Whatever its handler does,
    /// they commit nothing. An application has guests only if some route takes them.
    pub fn for_guests(self) -> Self {
        Self { guests: Guests::Unscoped, ..self }
    }

    /// Also takes every guest. Its handler must hold each to their [`Request::guest_scope`].
    pub fn for_scoped_guests(self) -> Self {
        Self { guests: Guests::Scoped, ..self }
    }

    pub(crate) fn check_unreserved(&self) -> Result<(), String> {
        let Self { method, path, .. } = self;
        if path.starts_with(RESERVED_PREFIX) {
            return Err(format!(
                "the application defines {method} {path}, but {RESERVED_PREFIX} is reserved"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_under_the_reserved_prefix_is_refused() {
        let check = |path| Route::get(path, &[], |_| Ok(Reply::no_content())).check_unreserved();
        assert!(check("/v1/standby/notes").unwrap_err().ends_with("is reserved"));
        assert_eq!(check("/v1/standby-notes"), Ok(()));
    }
}
