//! A SQLite connection, and the rules that keep an application's SQL inside its transaction.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rusqlite::{
    Connection,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
};

use crate::{
    error::Error,
    pages::SharedPages,
    vfs::{self, Vfs},
};

/// The journal's layout depends on `synchronous`, `journal_mode` and `page_size`.
const SETTINGS: &str = "
    PRAGMA page_size = 4096;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA temp_store = FILE;
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA cache_size = -2048;
";

const RESERVED_PREFIX: &str = "_standby";
/// For what an application keeps apart from its user's own tables.
pub(crate) const APPLICATIONS_PREFIX: &str = "_standby_app_";

/// Pragmas that only report, whatever their argument.
const REPORTS: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that only report when they have no argument.
const READABLE: &[&str] = &[
    "application_id",
    "collation_list",
    "compile_options",
    "data_version",
    "database_list",
    "encoding",
    "foreign_keys",
    "freelist_count",
    "function_list",
    "module_list",
    "page_count",
    "page_size",
    "schema_version",
    "user_version",
];

pub(crate) struct Sql {
    connection: Connection,
    /// After the connection, so that it is dropped later.
    _vfs: Vfs,
    flags: Arc<Flags>,
    read_only: bool,
}

#[derive(Default)]
struct Flags {
    /// The application's code is running, and not the vault's.
    confined: AtomicBool,
    rolled_back: AtomicBool,
    /// `user_version` counts no migrations, so the application may set it.
    lends_version: AtomicBool,
}

impl Sql {
    pub(crate) fn connect(pages: &SharedPages) -> rusqlite::Result<Self> {
        let (connection, _vfs) = vfs::connect(pages)?;
        let mut sql = Self { connection, _vfs, flags: Arc::default(), read_only: false };
        let Self { connection, flags, .. } = &mut sql;
        connection.execute_batch(SETTINGS)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let [on_prepare, on_commit, on_rollback] = [(); 3].map(|()| Arc::clone(flags));
        connection.authorizer(Some(move |context: AuthContext<'_>| {
            if !on_prepare.confined.load(Relaxed) || is_allowed(context.action, &on_prepare) {
                Authorization::Allow
            } else {
                Authorization::Deny
            }
        }))?;
        connection.commit_hook(Some(move || on_commit.confined.load(Relaxed)))?;
        connection.rollback_hook(Some(move || on_rollback.rolled_back.store(true, Relaxed)))?;
        Ok(sql)
    }

    /// For the vault's own statements. They must not be cached: a cached one skips the authorizer.
    pub(crate) fn unconfined(&self) -> &Connection {
        &self.connection
    }

    /// Runs the application's code.
    pub(crate) fn confined<T>(&self, f: impl FnOnce(&Connection) -> T) -> T {
        self.flags.confined.store(true, Relaxed);
        let result = f(&self.connection);
        self.flags.confined.store(false, Relaxed);
        result
    }

    /// Runs the application's `pending` migrations, after which it has had `total`.
    pub(crate) fn migrate(&self, pending: &[&str], total: u32) -> Result<(), Error> {
        self.confined(|sql| pending.iter().try_for_each(|script| sql.execute_batch(script)))?;
        Ok(self.connection.pragma_update(None, "user_version", total)?)
    }

    /// Outside a transaction. It attaches a temporary database for the copy.
    pub(crate) fn vacuum(&self) -> rusqlite::Result<()> {
        self.connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 1)?;
        let result = self.connection.execute_batch("VACUUM");
        self.connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0).and(result)
    }

    pub(crate) fn set_read_only(&mut self, read_only: bool) -> rusqlite::Result<()> {
        // The pragma expires every prepared statement, so it is not repeated.
        if self.read_only != read_only {
            self.connection.pragma_update(None, "query_only", read_only)?;
            self.read_only = read_only;
        }
        Ok(())
    }

    pub(crate) fn lend_version(&self, lends: bool) {
        self.flags.lends_version.store(lends, Relaxed);
    }

    /// Whether the one that `begin` began is still open.
    pub(crate) fn is_in_transaction(&self) -> bool {
        !self.connection.is_autocommit() && !self.flags.rolled_back.load(Relaxed)
    }

    pub(crate) fn begin(&mut self) -> rusqlite::Result<()> {
        self.set_read_only(false)?;
        self.flags.rolled_back.store(false, Relaxed);
        self.connection.execute_batch("BEGIN")
    }

    /// Flushes the transaction's pages to the draft.
    pub(crate) fn commit(&self) -> Result<(), Error> {
        // After `OR ROLLBACK`, a savepoint could have begun a transaction with only the later half.
        if self.flags.rolled_back.load(Relaxed) {
            return Err(Error::Refused("a statement rolled the transaction back".into()));
        }
        self.connection.execute_batch("COMMIT").map_err(|error| match error.sqlite_error() {
            Some(cause) if cause.extended_code == rusqlite::ffi::SQLITE_CONSTRAINT_FOREIGNKEY => {
                Error::Refused("a deferred FOREIGN KEY constraint failed at the commit".into())
            }
            _ => error.into(),
        })
    }
}

impl Drop for Sql {
    fn drop(&mut self) {
        // Closing frees rusqlite 0.43's hooks first, and only then rolls back an open transaction,
        // which would call one that is freed.
        _ = self.connection.rollback_hook(None::<fn()>);
        _ = self.connection.commit_hook(None::<fn() -> bool>);
        _ = self.connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>);
    }
}

fn is_allowed(action: AuthAction<'_>, flags: &Flags) -> bool {
    use AuthAction::*;
    let is_reserved = |name: &str| is_reserved(name) && !name.starts_with(APPLICATIONS_PREFIX);
    match action {
        Select | Recursive | Savepoint { .. } | Reindex { .. } | Analyze { .. } => true,
        Function { function_name } => !function_name.eq_ignore_ascii_case("load_extension"),
        Pragma { pragma_name, pragma_value } => {
            let among = |names: &[&str]| names.iter().any(|n| n.eq_ignore_ascii_case(pragma_name));
            match pragma_value {
                // It lasts until the commit. Turning it off would forget the violations so far.
                Some(value) if among(&["defer_foreign_keys"]) => {
                    ["1", "on", "true", "yes"].iter().any(|on| on.eq_ignore_ascii_case(value))
                }
                Some(_) if among(&["user_version"]) => flags.lends_version.load(Relaxed),
                Some(_) if among(&["application_id"]) => true,
                // It only reads the schema again.
                Some("RESET") if among(&["writable_schema"]) => true,
                Some(value) => among(REPORTS) && !is_reserved(value),
                None => among(REPORTS) || among(READABLE),
            }
        }
        Read { table_name: name, .. }
        | Insert { table_name: name }
        | Update { table_name: name, .. }
        | Delete { table_name: name }
        | AlterTable { table_name: name, .. }
        | CreateTable { table_name: name }
        | CreateTempTable { table_name: name }
        | CreateVtable { table_name: name, .. }
        | CreateView { view_name: name }
        | CreateTempView { view_name: name }
        | DropTable { table_name: name }
        | DropTempTable { table_name: name }
        | DropVtable { table_name: name, .. }
        | DropView { view_name: name }
        | DropTempView { view_name: name }
        | DropIndex { table_name: name, .. }
        | DropTempIndex { table_name: name, .. }
        | DropTrigger { table_name: name, .. }
        | DropTempTrigger { table_name: name, .. } => !is_reserved(name),
        CreateIndex { index_name: name, table_name }
        | CreateTempIndex { index_name: name, table_name }
        | CreateTrigger { trigger_name: name, table_name }
        | CreateTempTrigger { trigger_name: name, table_name } => {
            !is_reserved(name) && !is_reserved(table_name)
        }
        // Transactions, ATTACH (which VACUUM uses), and whatever SQLite adds later.
        _ => false,
    }
}

pub(crate) fn is_reserved(name: &str) -> bool {
    name.get(..RESERVED_PREFIX.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(RESERVED_PREFIX))
}
