//! A bounded cache in which callers who want the same thing share one load.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::TryFutureExt;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::error::Problem;

/// What an entry costs beside its value, so that failures and tiny values are bounded too.
const ENTRY_SIZE: u64 = 1024;

/// A hash, so that no credential is kept in a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 32]);

impl Key {
    pub fn new<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update(part.len().to_be_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// How old a cached value may be.
#[derive(Clone, Copy)]
pub(super) enum Age {
    /// The key names the content, so it cannot go stale.
    Any,
    /// The load must have begun at this time or later.
    Since(Instant),
}

pub(super) struct Cache<V> {
    capacity: u64,
    size_of: fn(&V) -> u64,
    index: Mutex<Index<V>>,
}

struct Index<V> {
    entries: HashMap<Key, Entry<V>>,
    size: u64,
}

struct Entry<V> {
    slot: Arc<tokio::sync::Mutex<Slot<V>>>,
    size: u64,
    used: Instant,
}

struct Slot<V> {
    /// The last value, and when its load began.
    value: Option<(V, Instant)>,
    /// The failure since then, and when it ended.
    failure: Option<(Problem, Instant)>,
}

impl<V: Clone> Cache<V> {
    pub fn new(capacity: u64, size_of: fn(&V) -> u64) -> Self {
        Self {
            capacity,
            size_of,
            index: Mutex::new(Index {
                entries: HashMap::new(),
                size: 0,
            }),
        }
    }

    /// Returns the value under `key`, or calls `load` with the stale one. A failure is shared with
    /// those who waited for it, and no one later.
    pub async fn get<F>(
        &self,
        key: Key,
        age: Age,
        load: impl FnOnce(Option<V>) -> F,
    ) -> Result<V, Problem>
    where
        F: Future<Output = Result<V, Problem>>,
    {
        let asked = Instant::now();
        let shared = self.slot(key);
        let mut slot = shared.lock().await;
        match (&slot.value, &slot.failure, age) {
            (_, Some((problem, ended)), _) if *ended > asked => return Err(problem.clone()),
            (Some((value, _)), _, Age::Any) => {
                // A commit grows as its files are read.
                self.index()
                    .resize(key, ENTRY_SIZE + (self.size_of)(value), self.capacity);
                return Ok(value.clone());
            }
            (Some((value, began)), None, Age::Since(oldest)) if *began >= oldest => {
                return Ok(value.clone());
            }
            _ => {}
        }
        let began = Instant::now();
        // Boxed, so that the many who wait for one load stay small.
        let result = Box::pin(load(slot.value.as_ref().map(|(stale, _)| stale.clone()))).await;
        match &result {
            Ok(value) => {
                *slot = Slot {
                    value: Some((value.clone(), began)),
                    failure: None,
                };
                self.index()
                    .resize(key, ENTRY_SIZE + (self.size_of)(value), self.capacity);
            }
            Err(problem) => slot.failure = Some((problem.clone(), Instant::now())),
        }
        result
    }

    fn slot(&self, key: Key) -> Arc<tokio::sync::Mutex<Slot<V>>> {
        let mut index = self.index();
        let entry = index.entries.entry(key).or_insert_with(|| Entry {
            slot: Arc::new(tokio::sync::Mutex::new(Slot {
                value: None,
                failure: None,
            })),
            size: 0,
            used: Instant::now(),
        });
        entry.used = Instant::now();
        let (slot, size) = (entry.slot.clone(), entry.size.max(ENTRY_SIZE));
        index.resize(key, size, self.capacity);
        slot
    }

    /// Drops a value that a newer one has replaced, rather than wait for the cache to fill.
    pub fn forget(&self, key: Key) {
        self.index().remove(key);
    }

    fn index(&self) -> MutexGuard<'_, Index<V>> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What was downloaded. All kinds share one cache, and so one limit.
pub(super) trait Content: Any + Send + Sync {
    fn size(&self) -> u64;
}

#[derive(Clone)]
pub(super) struct AnyContent(pub Arc<dyn Content>);

impl Cache<AnyContent> {
    /// `get` for one kind of content, which `key` must name.
    pub async fn content<T: Content, F>(
        &self,
        key: Key,
        age: Age,
        load: impl FnOnce(Option<Arc<T>>) -> F,
    ) -> Result<Arc<T>, Problem>
    where
        F: Future<Output = Result<Arc<T>, Problem>>,
    {
        let load = |stale: Option<_>| load(stale.and_then(downcast)).map_ok(upcast);
        let found = downcast(self.get(key, age, load).await?);
        found.ok_or_else(|| Problem::local("read the cache", "two kinds of content share a key"))
    }
}

fn upcast<T: Content>(content: Arc<T>) -> AnyContent {
    AnyContent(content)
}

fn downcast<T: Content>(content: AnyContent) -> Option<Arc<T>> {
    (content.0 as Arc<dyn Any + Send + Sync>).downcast().ok()
}

impl<V> Index<V> {
    /// Records an entry's size, then evicts the least recently used of those that no one awaits.
    fn resize(&mut self, key: Key, size: u64, capacity: u64) {
        if let Some(entry) = self.entries.get_mut(&key) {
            self.size = self.size - entry.size + size;
            entry.size = size;
        }
        while self.size > capacity {
            let idle = self
                .entries
                .iter()
                .filter(|(_, entry)| Arc::strong_count(&entry.slot) == 1);
            let Some((&oldest, _)) = idle.min_by_key(|(_, entry)| entry.used) else {
                break;
            };
            self.remove(oldest);
        }
    }

    fn remove(&mut self, key: Key) {
        self.size -= self.entries.remove(&key).map_or(0, |entry| entry.size);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::Duration;

    use futures::future::join_all;

    use super::*;

    /// A cache whose values count the loads so far.
    struct Counting(Cache<u64>, AtomicU64);

    impl Counting {
        fn holding(entries: u64) -> Self {
            Self(
                Cache::new(entries * (ENTRY_SIZE + 10), |_| 10),
                AtomicU64::new(0),
            )
        }

        async fn get(&self, name: &str, age: Age) -> Result<u64, Problem> {
            let load = |_| async {
                tokio::time::sleep(Duration::from_millis(2)).await;
                let count = self.1.fetch_add(1, Ordering::Relaxed) + 1;
                if name == "broken" {
                    Err(Problem::Git(count.to_string()))
                } else {
                    Ok(count)
                }
            };
            self.0.get(Key::new([name.as_bytes()]), age, load).await
        }
    }

    #[tokio::test]
    async fn callers_share_one_load_until_it_is_too_old() {
        let cache = Counting::holding(4);
        let age = Age::Since(Instant::now());
        assert_eq!(
            join_all((0..100).map(|_| cache.get("a", age))).await,
            vec![Ok(1); 100]
        );
        assert_eq!(cache.get("a", Age::Since(Instant::now())).await, Ok(2));
    }

    #[tokio::test]
    async fn a_failure_is_shared_with_waiters_only() {
        let cache = Counting::holding(4);
        let failure = |count: &str| Err(Problem::Git(count.into()));
        assert_eq!(
            join_all((0..9).map(|_| cache.get("broken", Age::Any))).await,
            vec![failure("1"); 9]
        );
        assert_eq!(cache.get("broken", Age::Any).await, failure("2"));
    }

    #[tokio::test]
    async fn the_least_recently_used_entry_is_evicted() {
        let cache = Counting::holding(2);
        for (name, load) in [("a", 1), ("b", 2), ("a", 1), ("c", 3), ("a", 1), ("b", 4)] {
            assert_eq!(cache.get(name, Age::Any).await, Ok(load), "{name}");
            assert!(cache.0.index().size <= cache.0.capacity);
        }
    }
}
