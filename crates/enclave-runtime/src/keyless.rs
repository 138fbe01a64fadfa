//! The runtime for a shield, whose user brings no key and whose program is no [`App`](crate::App).

use std::{sync::Arc, thread::sleep, time::Duration};

use standby_instance::{Authenticated, Failure, Peer};
use standby_proto::{
    AppName,
    api::ErrorCode,
    authority::{Call, Terms},
    instance::Boot,
};
use standby_vault::Vault;
use tokio::task::spawn_blocking;

use crate::{
    app::{Guests, Route},
    builtin,
    dispatch::Switchboard,
    error::Error,
    instance::Definition,
    login, start,
};

/// Its budget is only for the account's routes.
const BUDGET_AS_FOR_MIB: u32 = 32;
const NO_KEYS: &str = "this account has no keys of its user's: your certificate alone opens it";
const POLL: Duration = Duration::from_micros(100);

/// An admitted instance with the account's routes, and a vault that the authority's key opens.
#[derive(Clone)]
pub struct Keyless(Arc<Switchboard>);

impl Keyless {
    pub async fn admit(
        boot: Boot,
        (name, roles): (AppName, &'static [&'static str]),
        migrations: &'static [&'static str],
        mut routes: Vec<Route>,
    ) -> Result<Self, Failure> {
        routes.extend(builtin::account_routes(roles).ok_or("the application has no role")?);
        let handler = |_: &mut _| Err(ErrorCode::BadRequest.because(NO_KEYS).into());
        routes.extend(
            builtin::key_routes(roles).map(|it| Route { handler: Arc::new(handler), ..it }),
        );
        let roles = roles.iter().map(|role| role.parse()).collect::<Result<_, _>>()?;
        let definition = Definition {
            name,
            roles,
            migrations,
            enclave_mib: BUDGET_AS_FOR_MIB,
            is_keyless: true,
            guests: Guests::None,
            kinds: Vec::new(),
        };
        let switchboard = start::admit(definition, routes, boot).await?;
        // So that a policy which does not allow it fails the start, and not a login.
        let lease = switchboard.instance.lease.clone();
        spawn_blocking(move || lease.call(Call::AccountKeys)).await??;
        Ok(Self(switchboard))
    }

    /// What answers the account's routes.
    pub fn occupant(
        &self,
    ) -> &Arc<impl standby_instance::Occupant<Client = Authenticated> + use<>> {
        &self.0
    }

    /// Has the authority check the peer, and opens the vault unless it is open. It blocks.
    pub fn enter(&self, peer: &Peer) -> Result<Terms, Error> {
        let instance = &self.0.instance;
        instance.allowance(&peer.client.role)?;
        let entered = login::enter(instance, &mut *instance.vault()?, peer, None, None);
        Ok(entered.inspect_err(|error| instance.heed(error))?.terms)
    }

    /// `None` if the vault is not open, or the instance is ending. It blocks, and uses nothing
    /// thread-local, so any thread may call it: even one of the program's that is exiting.
    pub fn with_vault<T>(&self, work: impl FnOnce(&mut Vault) -> T) -> Option<T> {
        let instance = &self.0.instance;
        loop {
            match instance.vault_if_free() {
                _ if instance.is_ending() => return None,
                Some(mut place) => return place.as_mut().map(work),
                None => sleep(POLL),
            }
        }
    }
}
