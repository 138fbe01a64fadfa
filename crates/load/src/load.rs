//! Many users at once.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tokio::{
    sync::{Mutex, Semaphore, watch},
    task::JoinSet,
    time::Instant,
};

use crate::{
    Error, Report, Visit,
    user::{Clock, User},
};

/// Some users of a deployment, and what has been written for each.
pub struct Load {
    users: Vec<Arc<Mutex<User>>>,
    control: Control,
}

/// Watches or stops a load from outside.
#[derive(Clone, Default)]
pub struct Control {
    sessions: Arc<AtomicU64>,
    stop: watch::Sender<bool>,
}

#[derive(Clone, Copy)]
enum Job {
    Prepare,
    Visit(usize, Visit),
    Verify,
}

impl Load {
    /// Each directory holds a user's `customer` profile, and perhaps a `meter` one to push with.
    pub fn new(users: &[PathBuf]) -> Result<Self, Error> {
        let users = users.iter().map(|dir| Ok(Arc::new(Mutex::new(User::load(dir)?))));
        Ok(Self { users: users.collect::<Result<_, Error>>()?, control: Control::default() })
    }

    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Gives these users an hour of readings each, so many `at_once`. It ends at the first failure.
    ///
    /// # Panics
    /// If an index is not a user's.
    pub async fn prepare(&self, users: impl IntoIterator<Item = usize>, at_once: usize) -> Report {
        self.play(users.into_iter().map(|user| (user, vec![Job::Prepare])).collect(), at_once).await
    }

    /// Plays a timetable. A request waits only for the same user's earlier ones, and is timed from
    /// when it was due.
    ///
    /// # Panics
    /// If a visit's index is not a user's.
    pub async fn run(&self, visits: &[Visit]) -> Report {
        let mut order: Vec<_> = visits.iter().enumerate().collect();
        order.sort_by_key(|(_, visit)| visit.at);
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for (index, visit) in order {
            jobs.entry(visit.user).or_default().push(Job::Visit(index, *visit));
        }
        self.play(jobs, self.users.len()).await
    }

    /// Checks, in a new session of each user, that every acknowledged write is there, and removes
    /// the alarms.
    pub async fn verify(&self, at_once: usize) -> Report {
        let mut jobs = BTreeMap::new();
        for (index, user) in self.users.iter().enumerate() {
            if user.lock().await.has_written() {
                jobs.insert(index, vec![Job::Verify]);
            }
        }
        self.play(jobs, at_once).await
    }

    async fn play(&self, jobs: BTreeMap<usize, Vec<Job>>, at_once: usize) -> Report {
        let (start, places) = (Instant::now(), Arc::new(Semaphore::new(at_once.max(1))));
        let mut tasks = JoinSet::new();
        for (user, jobs) in jobs {
            let (user, places, control) =
                (self.users[user].clone(), places.clone(), self.control());
            tasks.spawn(async move {
                let Ok(_place) = places.acquire().await else { return Report::default() };
                let mut user = user.lock().await;
                let (report, stopped) = (Report::default(), control.stop.subscribe());
                let mut clock = Clock { report, start, visit: 0, user: user.name(), stopped };
                for job in jobs.into_iter().take_while(|_| !*control.stop.borrow()) {
                    match job {
                        Job::Prepare => user.prepare(&mut clock).await,
                        Job::Verify => user.verify(&mut clock).await,
                        Job::Visit(index, visit) => {
                            clock.visit = index;
                            user.visit(&mut clock, visit).await;
                        }
                    }
                    control.sessions.fetch_add(1, Relaxed);
                    if matches!(job, Job::Prepare) && !clock.report.is_clean() {
                        places.close();
                    }
                }
                clock.report
            });
        }
        let mut report = Report::default();
        tasks.join_all().await.into_iter().for_each(|part| report.merge(part));
        report
    }
}

impl Control {
    /// How many sessions have ended.
    pub fn sessions(&self) -> u64 {
        self.sessions.load(Relaxed)
    }

    /// Requests under way finish, every session logs out, and nothing more begins.
    pub fn stop(&self) {
        self.stop.send_replace(true);
    }
}
