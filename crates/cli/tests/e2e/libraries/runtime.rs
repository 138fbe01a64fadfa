//! `standby-enclave-runtime`.

use std::io::Read;

use serde::{Serialize, de::DeserializeOwned};
use standby_enclave_runtime::{
    ApiError, App, Error, Event, Receipt, Reply, Request, Role, Route, UserName, run,
    rusqlite::{self, Connection},
};

implements!(Error, Event, Reply, Request, Route => Send + 'static);
implements!(Error => std::error::Error + Sync + From<ApiError> + From<rusqlite::Error>);
implements!(Route => Clone + Sync);

struct Minimal;

impl App for Minimal {
    const NAME: &'static str = "minimal";
    const ROLES: &'static [&'static str] = &[];
    const MIGRATIONS: &'static [&'static str] = &[];

    fn routes(self) -> Vec<Route> {
        Vec::new()
    }
}

const _: fn(Minimal) -> ! = run;

fn _routes(
    (path, roles): (&'static str, &'static [&'static str]),
    handler: impl Fn(&mut Request) -> Result<Reply, Error> + Copy + Send + Sync + 'static,
) -> [Route; 4] {
    [
        Route::get(path, roles, handler),
        Route::post(path, roles, handler),
        Route::put(path, roles, handler),
        Route::delete(path, roles, handler),
    ]
}

const _: fn(Route, u64) -> Route = Route::max_body;
const _: fn(Route, usize) -> Route = Route::max_value;
const _: u32 = Minimal::ENCLAVE_MIB;

const _: fn(&Request) -> &UserName = Request::user;
const _: fn(&Request) -> &Role = Request::role;
const _: for<'a> fn(&'a Request, &str) -> Option<&'a str> = Request::header;
const _: fn(&Request, &str) -> Option<String> = Request::secret;
const _: fn(&Request) -> Result<Option<&str>, Error> = Request::idempotency_key;

fn _input<T: DeserializeOwned>(request: &mut Request, each: impl FnMut(T)) -> impl Read {
    let _: fn(&Request) -> Result<T, Error> = Request::query::<T>;
    let _: Result<T, Error> = request.json::<T>();
    let _: Result<usize, Error> = request.json_list(1_usize, each);
    request.body()
}

fn _database<T>(
    request: &Request,
    query: impl FnOnce(&Connection) -> Result<T, Error>,
    change: impl FnOnce(&Connection) -> Result<T, Error>,
    (asked, once): (&impl Serialize, impl FnOnce(&Connection) -> Result<Vec<u8>, Error>),
    after: impl Fn(&Connection, u64) -> Result<Vec<Event>, Error> + Send + Sync + 'static,
) {
    let _: Result<T, Error> = request.read(query);
    let _: Result<(T, Receipt), Error> = request.write(change);
    let _: Result<(Vec<u8>, Receipt), Error> = request.write_once(asked, once);
    let _: Result<Reply, Error> = request.events(after);
}

fn _output(value: &impl Serialize, content: impl Into<Vec<u8>>) -> ([Reply; 3], Event) {
    let replies = [Reply::json(value), Reply::bytes("text/plain", content), Reply::no_content()];
    (replies, Event::json(1_u64, "name", value))
}
