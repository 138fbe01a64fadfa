//! Whether a wrapper has the right store. The store or the authority may be away when it starts, so
//! it goes on asking until it knows.

use std::{future::pending, thread, time::Duration};

use standby_authority_client::ForWrapper;
use standby_backup::{Error, claim_for_wrapper, places};
use standby_proto::AppName;
use standby_store::Location;
use tokio::{sync::mpsc, time::timeout};

/// How long a start waits for the first look.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(500);

/// Hears the outcome of each look.
pub(crate) struct StoreWatch(mpsc::UnboundedReceiver<Result<(), Error>>);

impl StoreWatch {
    pub(crate) fn start(store: Location, app: AppName, authority: ForWrapper) -> Self {
        let (tell, looks) = mpsc::unbounded_channel();
        let look = move || match authority.store(app.clone())? {
            (Some(deployment), is_used) => {
                let place = if is_used { places::peek(&store) } else { places::create(&store) };
                claim_for_wrapper(&*place?, deployment, is_used)
            }
            (None, _) => Ok(()),
        };
        thread::spawn(move || {
            loop {
                match look() {
                    Err(Error::Authority(_) | Error::Store(_) | Error::CannotOpen(_)) => {
                        _ = tell.send(Ok(()))
                    }
                    known => return drop(tell.send(known)),
                }
                thread::sleep(PAUSE);
            }
        });
        Self(looks)
    }

    pub(crate) async fn first_look(&mut self) -> Result<(), Error> {
        timeout(PATIENCE, self.0.recv()).await.ok().flatten().unwrap_or(Ok(()))
    }

    /// Returns only if the store turns out to be the wrong one.
    pub(crate) async fn wrong(&mut self) -> Error {
        while let Some(look) = self.0.recv().await {
            if let Err(wrong) = look {
                return wrong;
            }
        }
        pending().await
    }
}
