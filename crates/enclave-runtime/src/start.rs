//! From a bare process to a ready instance.

use std::sync::Arc;

use standby_instance::{Failure, Lease};
use standby_proto::instance::{Boot, DESCRIBE_VARIABLE, Description, THREADS_PER_ROLE};
use tokio::task::spawn_blocking;

use crate::{
    app::App,
    blobs::WrapperLink,
    builtin,
    dispatch::Service,
    instance::{Definition, Instance},
};

/// Serves `app` as an instance, and exits the process when that is over. A wrapper must have
/// started the process. With `STANDBY_DESCRIBE` set, it only describes the application.
pub fn run<A: App>(app: A) -> ! {
    if std::env::var_os(DESCRIBE_VARIABLE).is_some() {
        println!("\n{}", serde_json::json!(Description::new(A::NAME, A::ROLES, A::ENCLAVE_MIB)));
        std::process::exit(0)
    }
    standby_instance::run(A::ROLES.len() * THREADS_PER_ROLE, async |boot| prepare(app, boot).await)
}

async fn prepare<A: App>(app: A, boot: Boot) -> Result<Arc<Service>, Failure> {
    let definition = Definition {
        name: A::NAME.parse()?,
        roles: A::ROLES.iter().map(|role| role.parse()).collect::<Result<_, _>>()?,
        migrations: A::MIGRATIONS,
        enclave_mib: A::ENCLAVE_MIB,
    };
    // Otherwise its commits would sweep away another application's blobs as strays.
    if definition.name != boot.app {
        return Err(
            format!("this program is {}, but its wrapper runs {}", A::NAME, boot.app).into()
        );
    }
    let mut routes = builtin::routes(A::ROLES).ok_or("the application has no role")?;
    for route in app.routes() {
        route.check_unreserved()?;
        routes.push(route);
    }

    let instance = spawn_blocking(move || {
        let lease = Lease::obtain(&boot, definition.name.clone())?;
        let blobs = WrapperLink::connect(boot.wrapper, boot.token.clone())?;
        Ok::<_, Failure>(Instance::new(definition, &boot, lease, blobs))
    });
    Ok(Arc::new(Service::new(instance.await??, routes)?))
}
