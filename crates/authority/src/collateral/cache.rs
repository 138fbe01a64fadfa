//! Intel's collateral for each platform that asks for admission, cached and refreshed.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use standby_attest::{Collateral, PlatformId};

use super::{Collaterals, Pccs, expiry, explain_expired};
use crate::Error;

/// Collateral lasts about 30 days, but a revocation should be heard of long before that.
const REFRESH_AFTER: Duration = Duration::from_secs(3600);
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// Instances show fresh evidence every hour, so a platform that is quiet for this long has none.
const IN_USE_FOR: Duration = Duration::from_secs(3 * 3600);
/// A stranger can name any platform, so the cache is bounded. A fleet has a handful.
const MAX_PLATFORMS: usize = 256;

pub enum CollateralSource {
    /// A directory of `.json` files, in the form that `standby quote verify` takes.
    Files(PathBuf),
    /// A provisioning certificate caching service, and its HTTPS certificate or that one's roots,
    /// if they are not public ones.
    Pccs { url: String, roots: Option<PathBuf> },
}

pub struct Cache {
    source: Source,
    entries: Mutex<HashMap<PlatformId, Arc<Entry>>>,
}

enum Source {
    Files(PathBuf),
    Pccs(Pccs),
}

#[derive(Default)]
struct Entry {
    /// Held while fetching. When to fetch next, and why the last fetch failed.
    due: Mutex<(Duration, String)>,
    kept: Mutex<Option<Kept>>,
    asked_for: Mutex<Duration>,
}

#[derive(Clone)]
struct Kept {
    collateral: Arc<Collateral>,
    expires: Duration,
}

impl Entry {
    /// What has expired is a failure, and never replaces what still verifies.
    fn keep(&self, fresh: Collateral, now: Duration) -> Result<(), String> {
        let (expires, mut kept) = (expiry(&fresh).unwrap_or(Duration::MAX), lock(&self.kept));
        if now < expires || kept.as_ref().is_none_or(|kept| kept.expires <= expires) {
            *kept = Some(Kept { collateral: Arc::new(fresh), expires });
        }
        if now < expires { Ok(()) } else { Err(explain_expired(expires)) }
    }
}

impl Cache {
    pub fn new(source: CollateralSource) -> Result<Self, Error> {
        let source = match source {
            CollateralSource::Files(dir) => {
                fs::read_dir(&dir).map_err(standby_pki::Error::in_file(&dir))?;
                Source::Files(dir)
            }
            CollateralSource::Pccs { url, roots } => {
                Source::Pccs(Pccs::new(&url, roots.as_deref())?)
            }
        };
        Ok(Self { source, entries: Mutex::default() })
    }

    fn entry(&self, platform: &PlatformId) -> Result<Arc<Entry>, String> {
        let mut entries = lock(&self.entries);
        if entries.len() >= MAX_PLATFORMS && !entries.contains_key(platform) {
            entries.retain(|_, entry| lock(&entry.kept).is_some());
            if entries.len() >= MAX_PLATFORMS {
                return Err(format!("more than {MAX_PLATFORMS} kinds of platform are in use"));
            }
        }
        Ok(entries.entry(platform.clone()).or_default().clone())
    }

    fn fetch(&self, platform: &PlatformId) -> Result<Collateral, String> {
        match &self.source {
            Source::Files(dir) => newest_file(dir, platform),
            Source::Pccs(pccs) => pccs.fetch(platform),
        }
    }

    fn refresh_after(&self) -> Duration {
        match self.source {
            Source::Files(_) => RETRY_AFTER,
            Source::Pccs(_) => REFRESH_AFTER,
        }
    }
}

impl Collaterals for Cache {
    /// The latest collateral to be had. While the source is away that is the last one fetched,
    /// until it expires.
    fn get(&self, platform: &PlatformId, now: Duration) -> Result<Arc<Collateral>, String> {
        let entry = self.entry(platform)?;
        *lock(&entry.asked_for) = now;
        let known = lock(&entry.kept).clone();
        let mut due = match (entry.due.try_lock(), known) {
            (Ok(due), _) => due,
            // Somebody else is refreshing it.
            (Err(_), Some(known)) => return Ok(known.collateral),
            (Err(_), None) => lock(&entry.due),
        };
        // A time that is far off was set by a clock that has gone back since.
        if now >= due.0 || due.0 > now + 2 * self.refresh_after() {
            *due = match self.fetch(platform).and_then(|fresh| entry.keep(fresh, now)) {
                Ok(()) => (now + self.refresh_after(), String::new()),
                Err(cause) => {
                    let cause = format!("no collateral for platform {}: {cause}", platform.fmspc);
                    tracing::warn!("{cause}");
                    (now + RETRY_AFTER, cause)
                }
            };
        }
        let kept = lock(&entry.kept).clone().filter(|kept| now < kept.expires || due.1.is_empty());
        kept.map(|kept| kept.collateral).ok_or_else(|| due.1.clone())
    }

    /// When the collateral of each platform in use expires. That of any other is never refreshed.
    fn expiries(&self, now: Duration) -> Vec<(String, Duration)> {
        let entries = lock(&self.entries).clone().into_iter();
        let in_use = entries.filter(|(_, entry)| now < *lock(&entry.asked_for) + IN_USE_FOR);
        let expiries = in_use.filter_map(|(PlatformId { fmspc, ca }, entry)| {
            Some((format!("{fmspc}/{ca}"), lock(&entry.kept).as_ref()?.expires))
        });
        expiries.collect()
    }
}

fn newest_file(dir: &Path, platform: &PlatformId) -> Result<Collateral, String> {
    let read = |path: PathBuf| {
        let text = standby_pki::files::read_text(&path).map_err(|error| error.to_string());
        let collateral =
            text.and_then(|text| Collateral::from_json(&text).map_err(|e| e.to_string()));
        collateral.inspect_err(|cause| tracing::warn!("skipping {}: {cause}", path.display())).ok()
    };
    fs::read_dir(dir)
        .map_err(|error| format!("{}: {error}", dir.display()))?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .filter_map(read)
        .filter(|collateral| collateral.covers(platform))
        .max_by_key(Collateral::next_update)
        .ok_or_else(|| {
            let (dir, PlatformId { fmspc, ca }) = (dir.display(), platform);
            format!(
                "no file in {dir} covers it: write one with `standby collateral fetch --fmspc \
                 {fmspc} --ca {ca}`"
            )
        })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
