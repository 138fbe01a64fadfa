//! `standby-enclave-runtime`.

use std::{io::Read, ops::Range};

use serde::{Serialize, de::DeserializeOwned};
use standby_enclave_runtime::{
    ApiError, App, Bus, Error, Event, Message, Receipt, Reply, Request, Role, Route, Service,
    ServiceKind, Share, Terms, UTILITY, UserName, run,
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

const _: [fn(Route) -> Route; 2] = [Route::for_guests, Route::for_scoped_guests];
const _: fn(&Request) -> bool = Request::is_guest;
const _: fn(&Request) -> Option<&str> = Request::guest_scope;
const _: fn(&Request) -> i64 = Request::now;
const _: for<'a> fn(&'a Request, &'a Connection) -> Bus<'a> = Request::bus;
const _: fn(&Minimal) -> Vec<Box<dyn ServiceKind>> = Minimal::service_kinds;
const _: [usize; 2] = [Bus::MAX_MESSAGE_BYTES, Bus::MAX_PUBLICATION_BYTES];
const _: &[&str] = UTILITY;
implements!(Service, Share, Terms => Clone + std::fmt::Debug + Send + Sync + 'static);

impl ServiceKind for Minimal {
    fn name(&self) -> &'static str {
        "minimal"
    }

    fn terms(&self, service: &Service) -> Result<Terms, Error> {
        let _: (&UserName, u32, Option<&str>) =
            (service.name(), service.at_least(), service.setting("name"));
        Ok(Terms::new(service.kind(), String::new()))
    }

    fn migrations(&self) -> &'static [&'static str] {
        &[]
    }

    fn routes(&self) -> Vec<Route> {
        Vec::new()
    }

    fn receive(&self, _: &Bus, _: &UserName, message: &Message) -> Result<(), Error> {
        message.json()
    }
}

fn _bus(
    bus: &Bus,
    kind: &dyn ServiceKind,
    heard: &Message,
    message: &impl Serialize,
) -> Result<(), Error> {
    let _: (&Connection, i64, &Service) = (bus.db(), bus.now(), bus.service()?);
    let share: &Share = &bus.shares()?[0];
    let _: (&Service, Range<i64>, usize) = (share.service(), share.span(), bus.room(share)?);
    bus.send(share, message).and(bus.send_latest(share, "key", message))?;
    let _: bool = kind.owes(bus, share)?;
    bus.publish("topic", message).and(bus.publish_latest("topic", message))?;
    kind.restored(bus).and(kind.begin(bus, share)).and(kind.go_on(bus, share))?;
    bus.subscribe(share, "topic").and(kind.hear(bus, share, "topic", heard))
}
