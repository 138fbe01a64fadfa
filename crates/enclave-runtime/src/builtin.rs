//! The routes that every application has.

mod account;
mod keys;

use crate::app::Route;

const MAX_VALUE: usize = 16 << 10;

pub(crate) fn key_routes(roles: &'static [&'static str]) -> [Route; 4] {
    let owner = &roles[..1];
    let routes = [
        Route::get("/v1/keys", owner, keys::list),
        Route::post("/v1/keys", owner, keys::add),
        Route::delete("/v1/keys", owner, keys::revoke),
        Route::post("/v1/keys/rotate", roles, keys::rotate),
    ];
    routes.map(|route| route.max_value(MAX_VALUE))
}

/// `None` if there is no role to own the account.
pub(crate) fn account_routes(roles: &'static [&'static str]) -> Option<Vec<Route>> {
    let owner = roles.get(..1)?;
    let routes = [
        Route::post("/v1/certificate", roles, account::renew_certificate).max_body(16 << 10),
        Route::get("/v1/database", owner, account::download),
        Route::put("/v1/standby/database", owner, account::upload).max_body(4 << 30),
        Route::get("/v1/standby/usage", owner, account::usage),
        Route::delete("/v1/account", owner, account::erase),
    ];
    Some(routes.map(|route| route.max_value(MAX_VALUE)).into())
}
