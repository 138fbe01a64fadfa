//! The routes that every application has.

mod account;
mod guests;
mod keys;
mod shares;

use crate::{app::Route, bus::UTILITY};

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

pub(crate) fn guest_routes(roles: &'static [&'static str]) -> [Route; 3] {
    let (path, owner) = ("/v1/standby/guests", &roles[..1]);
    let routes = [
        Route::get(path, owner, guests::list),
        Route::post(path, owner, guests::invite).max_body(16 << 10),
        Route::delete(path, owner, guests::revoke),
    ];
    routes.map(|route| route.max_value(MAX_VALUE))
}

pub(crate) fn share_routes(roles: &'static [&'static str]) -> [Route; 5] {
    let (path, owner) = ("/v1/standby/shares", &roles[..1]);
    let routes = [
        Route::get("/v1/standby/offer", owner, shares::offer),
        Route::get(path, owner, shares::list),
        Route::post(path, owner, shares::add).max_body(16 << 10),
        Route::delete(path, owner, shares::revoke),
        Route::get("/v1/standby/sent", owner, shares::sent),
    ];
    routes.map(|route| route.max_value(MAX_VALUE))
}

/// None of them shows what the service holds, or lets anybody else in.
pub(crate) fn service_routes(kind: &'static str) -> [Route; 3] {
    let routes = [
        Route::get("/v1/standby/service", UTILITY, shares::own_offer),
        Route::post("/v1/certificate", UTILITY, account::renew_certificate).max_body(16 << 10),
        Route::get("/v1/standby/usage", UTILITY, account::usage),
    ];
    routes.map(|route| Route { kind: Some(kind), ..route.max_value(MAX_VALUE) })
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
