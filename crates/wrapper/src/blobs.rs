//! Serves an instance the blobs of its own user.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use standby_channel::Visitor;
use standby_proto::{
    AppName, Secret, UserName,
    blobs::{BlobProtocol, BlobRange, BlobReply, BlobRequest, MAX_LISTED, MAX_RANGES},
    operator::Account,
    pool::InstanceId,
    storage::{BlobId, Generation, MAX_BLOB_BYTES, ends_in_root},
};
use standby_store::{Failure, Store};
use tokio::{net::TcpStream, sync::Semaphore, task::spawn_blocking, time::timeout};

use crate::{
    calls::{Calls, Failures},
    config::Leases,
    garbage::Garbage,
    home::Home,
    keeper::Keeper,
    scratch::{Room, Scratch},
    spill::Spill,
};

const STORE_DEADLINE: Duration = Duration::from_secs(15);
/// An instance's next request waits while its garbage is handed over. What is refused is left to a sweep.
const GARBAGE_DEADLINE: Duration = Duration::from_millis(100);
/// An instance needs two. Those that it has given up on stay until the store answers or times out.
const MAX_CONNECTIONS: u32 = 16;

pub(crate) struct Blobs {
    store: Store,
    app: AppName,
    leases: Arc<dyn Leases>,
    calls: Calls,
    garbage: Garbage,
    failures: Failures,
    room: Room,
}

/// What all the blob connections of one instance share.
pub(crate) struct Tenant {
    token: Secret,
    connections: Semaphore,
    has_connected: AtomicBool,
    spill: Mutex<Spill>,
}

impl Tenant {
    pub(crate) fn new(token: Secret) -> Arc<Self> {
        let (has_connected, spill) = Default::default();
        Arc::new(Self {
            token,
            connections: Semaphore::new(MAX_CONNECTIONS as usize),
            has_connected,
            spill,
        })
    }

    fn spill(&self) -> MutexGuard<'_, Spill> {
        self.spill.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Blobs {
    pub(crate) fn new(
        store: Store,
        app: AppName,
        leases: Arc<dyn Leases>,
        scratch_bytes: u64,
    ) -> Self {
        let (failures, room) = (Failures::default(), Room::new(scratch_bytes));
        let garbage = Garbage::new(store.clone(), failures.clone());
        Self { store, app, leases, calls: Calls::new(), garbage, failures, room }
    }

    /// How many requests the store has failed, or not answered in time.
    pub(crate) fn failures(&self) -> u64 {
        self.failures.count()
    }

    pub(crate) async fn serve(&self, keeper: &Keeper, id: InstanceId, visitor: Visitor<TcpStream>) {
        let Some(tenant) = keeper.tenant(id) else { return };
        let Ok(_place) = tenant.connections.try_acquire() else {
            visitor.refuse("the instance has too many blob connections").await;
            return;
        };
        tenant.has_connected.store(true, Relaxed);
        // An instance of the first release knows nothing of generations, so the wrapper asks for it.
        if visitor.version() == 1
            && let Err(cause) =
                self.ask_authority(&tenant, |leases, token| leases.vouch(token)).await
        {
            visitor.refuse(cause.chars().take(200).collect::<String>()).await;
            return;
        }
        let Ok((mut replies, mut requests)) = visitor.welcome::<BlobProtocol>().await else {
            return;
        };
        let (mut generation, mut ahead) = (None, None);
        let mut scratch = Scratch::new(self.room.clone());
        while let Ok(request) = requests.recv().await {
            let request = match request {
                BlobRequest::Enter(entered) => {
                    (generation, ahead) = (Some(entered), None);
                    continue;
                }
                BlobRequest::Scratch(request) => {
                    if replies.send(&scratch.answer(request).await).await.is_err() {
                        return;
                    }
                    continue;
                }
                other => other,
            };
            // Asked each time, since a released instance goes on to another user.
            let user = keeper.read(|pool| pool.instance(id)?.1.cloned());
            let answers = match (self.home(&tenant, user, &mut generation).await, request) {
                (Ok(home), BlobRequest::Expect(ranges)) => {
                    let found = self.get_all(home, ranges.clone()).await;
                    let is_whole = found.iter().all(|it| matches!(it, BlobReply::Bytes(_)));
                    ahead = is_whole.then_some((ranges, found));
                    continue;
                }
                (Ok(home), BlobRequest::GetAll(ranges)) => {
                    match ahead.take_if(|(expected, _)| *expected == ranges) {
                        Some((_, found)) => found,
                        None => self.get_all(home, ranges).await,
                    }
                }
                (Ok(home), request) => vec![self.answer(&tenant, home, request).await],
                (Err(_), BlobRequest::Expect(_)) => continue,
                (Err(cause), BlobRequest::GetAll(ranges)) => refuse_all(&ranges, &cause),
                (Err(cause), _) => vec![BlobReply::Unavailable(cause)],
            };
            for answer in answers {
                if replies.send(&answer).await.is_err() {
                    return;
                }
            }
        }
    }

    /// A program's instance has no blobs, so any generation suits it, whatever its release.
    pub(crate) async fn vouch_if_unheard(&self, tenant: &Tenant) {
        if !tenant.has_connected.load(Relaxed) {
            _ = self.ask_authority(tenant, |leases, token| leases.vouch(token)).await;
        }
    }

    /// Deletes what an instance that has exited stored for a transaction which never got its root.
    pub(crate) async fn clear_up_after(&self, tenant: &Tenant) {
        // Its last requests may still be on their way to the store.
        let _idle = tenant.connections.acquire_many(MAX_CONNECTIONS).await;
        tenant.connections.close();
        let abandoned = std::mem::take(&mut *tenant.spill()).abandoned();
        if !abandoned.is_empty() {
            self.garbage.add(abandoned, STORE_DEADLINE).await;
        }
    }

    /// Waits a while for the background deletes. Those that are cut off only leave garbage.
    pub(crate) async fn finish_deleting(&self) {
        let _ = timeout(STORE_DEADLINE, self.garbage.hold_all()).await;
    }

    async fn home(
        &self,
        tenant: &Tenant,
        user: Option<UserName>,
        known: &mut Option<Generation>,
    ) -> Result<Home, String> {
        let account =
            Account { app: self.app.clone(), user: user.ok_or("the instance has no user")? };
        if known.is_none() {
            *known =
                self.ask_authority(tenant, |leases, token| leases.locate(token)).await?.generation;
        }
        Ok(Home {
            store: self.store.clone(),
            account,
            generation: known.ok_or("nobody has logged in")?,
        })
    }

    async fn ask_authority<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        question: fn(&dyn Leases, Secret) -> Result<T, String>,
    ) -> Result<T, String> {
        let (leases, token) = (self.leases.clone(), tenant.token.clone());
        let answer =
            self.calls.make(STORE_DEADLINE, spawn_later(move || question(&*leases, token)));
        answer.await.map_err(|_| "the authority did not answer in time")?
    }

    async fn get_all(&self, home: Home, ranges: Vec<BlobRange>) -> Vec<BlobReply> {
        let bytes: u64 = ranges.iter().map(|range| u64::from(range.len)).sum();
        if ranges.len() > MAX_RANGES || bytes > MAX_BLOB_BYTES as u64 {
            return refuse_all(&ranges, "that is too much at once");
        }
        join_all(ranges.into_iter().map(|range| self.call(home.clone().get(range)))).await
    }

    async fn answer(&self, tenant: &Tenant, home: Home, request: BlobRequest) -> BlobReply {
        let over = |limit, what| BlobReply::Unavailable(format!("over {limit} {what} at once"));
        match request {
            BlobRequest::Get { blob, offset, len } => {
                self.call(home.get(BlobRange { blob, offset, len })).await
            }
            BlobRequest::Put { bytes, .. } if bytes.len() > MAX_BLOB_BYTES => {
                over(MAX_BLOB_BYTES, "bytes")
            }
            BlobRequest::Put { blob, bytes } => {
                tenant.spill().note((&home.account, home.generation), blob, ends_in_root(&bytes));
                let reply = self.call(home.put(blob, bytes)).await;
                if matches!(reply, BlobReply::Done) {
                    tenant.spill().acknowledge(blob);
                }
                reply
            }
            BlobRequest::List => self.call(home.list()).await,
            BlobRequest::Delete(blobs) | BlobRequest::Erase(blobs) if blobs.len() > MAX_LISTED => {
                over(MAX_LISTED, "deletes")
            }
            BlobRequest::Delete(mut blobs) => {
                blobs.retain(|blob| tenant.spill().may_delete(blob));
                let paths = blobs.into_iter().map(|blob| home.path(blob)).collect();
                self.garbage.add(paths, GARBAGE_DEADLINE).await
            }
            BlobRequest::Erase(blobs) => {
                self.erase(tenant, home, blobs).await.unwrap_or_else(BlobReply::Unavailable)
            }
            BlobRequest::Enter(_)
            | BlobRequest::GetAll(_)
            | BlobRequest::Expect(_)
            | BlobRequest::Scratch(_) => {
                unreachable!("served by the caller")
            }
        }
    }

    /// If the authority still knows of the erasure once its gravestone is stored, then any recovery
    /// of lost heads is later, and takes nothing that is about to be deleted.
    async fn erase(
        &self,
        tenant: &Tenant,
        home: Home,
        blobs: Vec<BlobId>,
    ) -> Result<BlobReply, String> {
        let locate = || self.ask_authority(tenant, |leases, token| leases.locate(token));
        let found = locate().await?;
        let doomed = self.try_call(home.clone().bury(blobs, found)).await?;
        if locate().await?.erased < found.erased {
            return Err("the authority has forgotten the erasure".into());
        }
        self.try_call(async move { home.store.delete(doomed).await }).await?;
        Ok(BlobReply::Done)
    }

    async fn call(
        &self,
        call: impl Future<Output = Result<BlobReply, Failure>> + Send + 'static,
    ) -> BlobReply {
        self.try_call(call).await.unwrap_or_else(BlobReply::Unavailable)
    }

    async fn try_call<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, String> {
        let reason = match self.calls.make(STORE_DEADLINE, call).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(Failure(reason))) => reason,
            Err(reason) => reason.to_owned(),
        };
        self.failures.note(&reason);
        Err(reason)
    }
}

/// Takes its thread only once it is awaited.
async fn spawn_later<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    spawn_blocking(work).await.map_err(|error| error.to_string())?
}

fn refuse_all(ranges: &[BlobRange], cause: &str) -> Vec<BlobReply> {
    ranges.iter().map(|_| BlobReply::Unavailable(cause.into())).collect()
}

#[cfg(test)]
mod tests {
    use standby_proto::authority::Whereabouts;

    use super::*;

    const BLOB: BlobId = BlobId { epoch: 1, version: 2, writer: [3; 16], part: 4 };

    struct NotUpgraded;

    impl Leases for NotUpgraded {
        fn release(&self, _: Secret) {}

        fn vouch(&self, _: Secret) -> Result<(), String> {
            Ok(())
        }

        fn locate(&self, _: Secret) -> Result<Whereabouts, String> {
            Ok(Whereabouts {
                generation: Some(Generation::FIRST),
                erased_below: None,
                erased: None,
            })
        }
    }

    #[tokio::test]
    async fn while_deletion_is_behind_garbage_is_refused_uncounted_and_an_erasure_still_works() {
        let blobs =
            Blobs::new(Store::in_memory(), "meter".parse().unwrap(), Arc::new(NotUpgraded), 0);
        let tenant = Tenant::new(Secret::random());
        let home = blobs.home(&tenant, "alice".parse().ok(), &mut None).await.unwrap();
        let ask = |request| blobs.answer(&tenant, home.clone(), request);
        ask(BlobRequest::Put { blob: BLOB, bytes: vec![1] }).await;
        let _behind = blobs.garbage.hold_all().await;
        assert!(matches!(ask(BlobRequest::Delete(vec![BLOB])).await, BlobReply::Unavailable(_)));
        assert_eq!(blobs.failures(), 0);
        assert!(matches!(ask(BlobRequest::Erase(vec![BLOB])).await, BlobReply::Done));
        assert!(matches!(ask(BlobRequest::List).await, BlobReply::Listed(it) if it.is_empty()));
    }
}
