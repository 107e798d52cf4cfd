//! All that outlives a crash of the controller, and the course of one history: changes among
//! faults, then calm until the controller rests.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use http::Method;
use lamina_plan::ObjectKey;
use serde_json::{Value, json};

use super::object::{CONFIG_MAP, JOB, KINDS, SECRET};
use super::people::{Change, PRUNE, People};
use super::promises::{self, Breach, Harm};
use super::server::{self, Answer, Call};
use super::store::{Store, Write};
use super::{Guard, story};
use crate::clock::simulated::passed;

/// The controller rests if it makes no request for so long, which is more than a watch lags.
const REST: Duration = Duration::from_secs(35);
/// Longer than `timeout` and a backoff, and over before the periodic check could hide a missed event.
const RECOVERY: Duration = Duration::from_secs(420);

/// How often each thing has happened.
#[derive(Debug, Default)]
pub struct Tally(pub BTreeMap<String, usize>);

impl Tally {
    pub fn count(&mut self, what: String) {
        *self.0.entry(what).or_default() += 1;
    }
}

pub struct World {
    pub seed: u64,
    pub without: Option<Guard>,
    pub store: Store,
    /// The controller has crashed, and no request of it arrives any more.
    pub is_down: bool,
    pub verdict: Option<Result<(), Breach>>,
    pub tally: Tally,
    pub luck: Rng,
    people: People,
    menu: &'static [Change],
    trouble: f64,
    changes_left: u64,
    /// The next change comes at this time, or just before the request with this number.
    due: (Duration, usize),
    requests: usize,
    last_request: Duration,
    calm_since: Option<Duration>,
    /// When each Job ends, with its name and uid.
    jobs: Vec<(Duration, String, String)>,
    notes: Vec<(Duration, String)>,
}

impl World {
    pub fn new(seed: u64, menu: &'static [Change], without: Option<Guard>) -> Self {
        let mut luck = Rng::with_seed(seed);
        let mut world = Self {
            seed,
            without,
            store: Store::default(),
            is_down: false,
            verdict: None,
            tally: Tally::default(),
            people: People::new(luck.fork()),
            menu,
            trouble: [0.01, 0.03, 0.06, 0.12][luck.usize(..4)],
            // CI has time only for short histories, so the first seeds give those.
            changes_left: (2 + seed / 100).min(6),
            due: (Duration::from_millis(luck.u64(..4000)), usize::MAX),
            requests: 0,
            last_request: Duration::ZERO,
            calm_since: None,
            jobs: Vec::new(),
            notes: Vec::new(),
            luck,
        };
        for _ in 0..world.luck.u8(1..3) {
            world.make(Change::Create);
        }
        world
    }

    /// The chance of a fault at each step.
    pub fn trouble(&self) -> f64 {
        self.calm_since.map_or(self.trouble, |_| 0.0)
    }

    pub fn note(&mut self, text: String) {
        self.notes.push((passed(), text));
    }

    pub fn story(&self) -> String {
        story::tell(&self.notes, &self.store.log)
    }

    /// Does what is due.
    pub fn tick(&mut self) {
        let now = passed();
        for (_, name, uid) in self.jobs.extract_if(.., |it| it.0 <= now) {
            if let Some(mut job) = self
                .store
                .get(JOB, &name)
                .filter(|it| it.uid == uid)
                .cloned()
            {
                let fails = promises::image(&job).starts_with("fail");
                let outcome = if fails { "Failed" } else { "Complete" };
                job.status = json!({"conditions": [{"type": outcome, "status": "True"}]});
                self.store.put(job);
            }
        }
        match self.calm_since {
            None if now >= self.due.0 || self.requests >= self.due.1 => self.next_change(),
            Some(since) if now > since.max(self.last_request) + REST => {
                let end = promises::judge_end(&self.store, &self.people);
                if end.is_ok() || now > since + RECOVERY {
                    self.verdict.get_or_insert(end);
                }
            }
            Some(since) if now > since + RECOVERY => {
                let end = promises::judge_end(&self.store, &self.people);
                self.verdict
                    .get_or_insert(end.and(Err((Harm::Restless, String::new()))));
            }
            _ => {}
        }
    }

    fn next_change(&mut self) {
        if self.changes_left == 0 {
            self.note("calm".into());
            self.calm_since = Some(passed());
            return self.people.mend(&mut self.store);
        }
        self.changes_left -= 1;
        for _ in 0..20 {
            let change = self.menu[self.luck.usize(..self.menu.len())];
            if self.make(change) {
                break;
            }
        }
        let pause = Duration::from_millis(self.luck.u64(..12_000));
        let requests = if self.luck.bool() {
            self.luck.usize(1..20)
        } else {
            1000
        };
        self.due = (passed() + pause, self.requests + requests);
    }

    fn make(&mut self, change: Change) -> bool {
        let Some(done) = self.people.make(change, &mut self.store) else {
            return false;
        };
        self.note(format!("{change:?}: {done}"));
        self.tally.count(format!("{change:?}"));
        true
    }

    /// A request of the controller arrives.
    pub fn serve(&mut self, mut call: Call) -> Answer {
        (self.requests, self.last_request) = (self.requests + 1, passed());
        self.tally.count("Request".into());
        self.tick();
        self.protect_at_the_last_moment(&call);
        if let Some(guard) = self.without {
            take_out(guard, &mut call.body, &self.store);
        }
        let known = self.store.log.len();
        let answer = server::answer(&mut self.store, &call);
        if answer.0 == server::UNKNOWN
            || call.body["reason"] == "InternalError"
            || self.requests > 5000
        {
            let what = format!("request {} is {} {}", self.requests, call.method, call.path);
            self.verdict.get_or_insert(Err((Harm::Unexpected, what)));
        }
        for at in known..self.store.log.len() {
            self.follow(&self.store.log[at].clone());
        }
        answer
    }

    /// Judges a write of the controller, and sets going what comes of it.
    fn follow(&mut self, write: &Write) {
        if let Err(breach) = promises::judge_write(write, &self.store, &self.people) {
            self.verdict.get_or_insert(Err(breach));
        }
        let (made, is_new) = (&write.after, write.before.is_none());
        if is_new && made.kind == JOB {
            let end = passed() + Duration::from_millis(self.luck.u64(..2000));
            self.jobs.push((end, made.name.clone(), made.uid.clone()));
        }
        // This is when a crash forgets the most.
        if is_new && made.kind != SECRET && self.luck.f64() < self.trouble() {
            self.note(format!("Crash after making {}", made.name));
            self.tally.count("Crash".into());
            (self.is_down, self.due.0) = (true, passed());
        }
    }

    /// Somebody marks an object to be kept, between the controller's look at it and the deletion.
    fn protect_at_the_last_moment(&mut self, call: &Call) {
        if let Some((CONFIG_MAP, name, _)) = call.target()
            && call.method == Method::DELETE
            && call.writes()
            && self.people.expendable.contains(name)
            && self.luck.u8(..6) == 0
        {
            self.note(format!("Protect: {name}"));
            self.store.edit(CONFIG_MAP, name, |it| {
                it["metadata"]["annotations"][PRUNE] = "disabled".into()
            });
            self.people.keepable.insert(name.into());
        }
    }
}

/// Makes a request's body what a controller without the guard would have sent.
fn take_out(guard: Guard, body: &mut Value, store: &Store) {
    let (above, key) = match guard {
        Guard::DeletePreconditions => ("", "preconditions"),
        Guard::Claims => ("/1/value", "claims"),
        Guard::RecordedRollout => ("/1/value", "rollout"),
        Guard::InventoryFirst => {
            if let Some(Value::Array(entries)) = body.pointer_mut("/1/value/inventory/entries") {
                entries.retain(|entry| {
                    let id = entry["id"].as_str().and_then(ObjectKey::from_inventory_id);
                    id.is_some_and(|id| KINDS.iter().any(|it| store.get(*it, &id.name).is_some()))
                });
            }
            return;
        }
        Guard::Watches => return,
    };
    if let Some(Value::Object(map)) = body.pointer_mut(above) {
        map.remove(key);
    }
}
