//! From a bare process to a ready instance.

use std::sync::Arc;

use standby_instance::{Failure, Lease};
use standby_proto::instance::{Boot, DESCRIBE_VARIABLE, Description, THREADS_PER_ROLE};
use tokio::task::spawn_blocking;

use crate::{
    app::{App, Guests, Route},
    blobs::WrapperLink,
    builtin,
    bus::{self, UTILITY},
    dispatch::Switchboard,
    instance::{Definition, Instance},
};

/// Serves `app` as an instance, and exits the process when that is over. A wrapper must have
/// started the process. With `STANDBY_DESCRIBE` set, it only describes the application.
pub fn run<A: App>(app: A) -> ! {
    if std::env::var_os(DESCRIBE_VARIABLE).is_some() {
        println!("\n{}", serde_json::json!(describe(&app)));
        std::process::exit(0)
    }
    standby_instance::run(A::ROLES.len() * THREADS_PER_ROLE, async |boot| prepare(app, boot).await)
}

pub fn describe<A: App>(app: &A) -> Description {
    let service_kinds = app.service_kinds().iter().map(|kind| kind.name().to_owned()).collect();
    Description { service_kinds, ..Description::new(A::NAME, A::ROLES, A::ENCLAVE_MIB) }
}

async fn prepare<A: App>(app: A, boot: Boot) -> Result<Arc<Switchboard>, Failure> {
    let kinds = app.service_kinds();
    let mut routes = app.routes();
    for kind in &kinds {
        routes.extend(kind.routes().into_iter().map(|it| Route { kind: Some(kind.name()), ..it }));
    }
    routes.iter().try_for_each(Route::check_unreserved)?;
    let guests = routes.iter().map(|route| route.guests).max().unwrap_or(Guests::None);
    routes.extend(builtin::account_routes(A::ROLES).ok_or("the application has no role")?);
    routes.extend(builtin::key_routes(A::ROLES));
    if guests != Guests::None {
        routes.extend(builtin::guest_routes(A::ROLES));
    }
    if !kinds.is_empty() {
        if A::ROLES.contains(&UTILITY[0]) {
            return Err("an application with services may not have a role named utility".into());
        }
        routes.extend(builtin::share_routes(A::ROLES));
        routes.extend(kinds.iter().flat_map(|kind| builtin::service_routes(kind.name())));
    }
    let definition = Definition {
        name: A::NAME.parse()?,
        roles: A::ROLES.iter().map(|role| role.parse()).collect::<Result<_, _>>()?,
        migrations: A::MIGRATIONS,
        enclave_mib: A::ENCLAVE_MIB,
        is_keyless: false,
        guests,
        kinds,
    };
    let switchboard = admit(definition, routes, boot).await?;
    if !switchboard.instance.app.kinds.is_empty() {
        tokio::spawn(bus::run_errands(switchboard.instance.clone()));
    }
    Ok(switchboard)
}

pub(crate) async fn admit(
    definition: Definition,
    routes: Vec<Route>,
    boot: Boot,
) -> Result<Arc<Switchboard>, Failure> {
    // Otherwise its commits would sweep away another application's blobs as strays.
    if definition.name != boot.app {
        let (own, served) = (definition.name, boot.app);
        return Err(format!("this program is {own}, but its wrapper runs {served}").into());
    }
    let instance = spawn_blocking(move || {
        let lease = Lease::obtain(&boot, definition.name.clone())?;
        let blobs = WrapperLink::connect(boot.wrapper, boot.token.clone())?;
        Ok::<_, Failure>(Instance::new(definition, &boot, lease, blobs))
    });
    Ok(Arc::new(Switchboard::new(instance.await??, routes)?))
}
