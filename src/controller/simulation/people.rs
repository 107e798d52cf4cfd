//! What people want in the cluster, and the changes that they make to that.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::object::{CONFIG_MAP, Kind, OVERLAY, SET};
use super::store::Store;
use crate::api::PIN;

pub const PRUNE: &str = "lamina.dev/prune";
/// What the names of the ConfigMaps that hold manifests start with.
pub const SOURCE: &str = "source-";

#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray)]
pub enum Change {
    Create,
    Add,
    Edit,
    Remove,
    Move,
    /// A new Overlay takes an object of another.
    Split,
    /// An Overlay is deleted, and another takes its objects.
    Merge,
    Delete,
    /// Or the end of a pin.
    Pin,
    FailHook,
    EditLive,
    DeleteLive,
}

/// Who writes an Overlay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Person,
    Parent,
    Set,
}

/// A ConfigMap of a render.
pub struct Item {
    revision: u32,
    wave: u8,
    is_protected: bool,
    /// It has been in each render of its Overlay.
    is_original: bool,
}

/// An Overlay that renders ConfigMaps, and perhaps a hook.
pub struct App {
    pub name: String,
    pub home: Home,
    pub items: BTreeMap<String, Item>,
    pub hook: Option<&'static str>,
    pub pins: usize,
    pub is_deleted: bool,
    /// The names of all that it has ever rendered.
    pub rendered: BTreeSet<String>,
    is_inline: bool,
    hook_fails: bool,
    revision: u32,
}

pub struct People {
    pub apps: Vec<App>,
    /// The objects that nobody wanted for a moment, which alone may be deleted.
    pub expendable: BTreeSet<String>,
    /// Those that may be released where others are deleted.
    pub keepable: BTreeSet<String>,
    /// A parent or set that was deleted is not made again.
    ended: Vec<Home>,
    items_made: u32,
    has_steps: bool,
    luck: Rng,
}

impl Home {
    pub fn object(self) -> Option<(Kind, &'static str)> {
        match self {
            Self::Person => None,
            Self::Parent => Some((OVERLAY, "parent")),
            Self::Set => Some((SET, "set")),
        }
    }
}

impl Item {
    /// Each revision changes a value, and adds or removes a key.
    pub fn data(&self) -> Value {
        let mut data = json!({"revision": self.revision.to_string()});
        if self.revision % 2 == 1 {
            data["odd"] = "yes".into();
        }
        data
    }
}

impl App {
    pub fn hook_name(&self) -> String {
        format!("hook-{}", self.name)
    }

    /// Another for each change.
    pub fn hook_image(&self) -> String {
        let outcome = if self.hook_fails { "fail" } else { "pass" };
        format!("{outcome}:{}{}", self.name, self.revision)
    }

    fn manifests(&self) -> String {
        let items = self.items.iter().map(|(name, item)| {
            let mut metadata = json!({"name": name});
            if item.wave > 0 {
                metadata["annotations"]["lamina.dev/wave"] = item.wave.to_string().into();
            }
            if item.is_protected {
                metadata["annotations"][PRUNE] = "disabled".into();
            }
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": item.data()})
        });
        let hook = self.hook.map(|phase| {
            let pod = json!({"restartPolicy": "Never", "containers": [{"name": "hook", "image": self.hook_image()}]});
            let metadata = json!({"name": self.hook_name(), "annotations": {"lamina.dev/hook": phase}});
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}})
        });
        documents(items.chain(hook))
    }

    fn overlay(&self) -> Value {
        let spec = match self.is_inline {
            true => spec(json!({"inline": self.manifests()})),
            false => spec_with_source(&self.name),
        };
        json!({"apiVersion": OVERLAY.api_version, "kind": "Overlay", "metadata": {"name": self.name}, "spec": spec})
    }
}

fn documents(all: impl Iterator<Item = Value>) -> String {
    Vec::from_iter(all.map(|it| it.to_string())).join("\n---\n")
}

fn spec(base: Value) -> Value {
    json!({"bases": [base], "pruneLimit": 100})
}

fn spec_with_source(name: &str) -> Value {
    spec(json!({"configMap": {"name": format!("{SOURCE}{name}"), "key": "all.yaml"}}))
}

impl People {
    pub fn new(mut luck: Rng) -> Self {
        Self {
            apps: Vec::new(),
            expendable: BTreeSet::new(),
            keepable: BTreeSet::new(),
            ended: Vec::new(),
            items_made: 0,
            has_steps: luck.bool(),
            luck,
        }
    }

    pub fn living(&self) -> impl Iterator<Item = &App> {
        self.apps.iter().filter(|it| !it.is_deleted)
    }

    /// Says what was done. `None`, with nothing done, if the change does not fit.
    pub fn make(&mut self, change: Change, store: &mut Store) -> Option<String> {
        if change == Change::Create {
            let at = self.new_app();
            (0..self.luck.usize(1..3).max(2_usize.saturating_sub(at))).for_each(|_| self.add(at));
            return Some(self.publish(&[at], store));
        }
        let mut living =
            Vec::from_iter((0..self.apps.len()).filter(|it| !self.apps[*it].is_deleted));
        self.luck.shuffle(&mut living);
        let (at, other) = (*living.first()?, living.get(1).copied());
        let (app, luck) = (&mut self.apps[at], &mut self.luck);
        // Often the newest, whose change may still be under way.
        let skipped = if luck.bool() {
            0
        } else {
            luck.usize(..app.items.len())
        };
        let item = app.items.keys().rev().nth(skipped)?.clone();
        let mut changed = vec![at];
        match change {
            Change::Remove | Change::Move | Change::Split if app.items.len() == 1 => return None,
            Change::Create | Change::Add => self.add(at),
            Change::Edit => app.items.get_mut(&item)?.revision += 1,
            Change::FailHook => app.hook_fails = app.hook.map(|_| true)?,
            Change::Remove => {
                app.items.remove(&item);
                self.expendable.insert(item);
            }
            Change::Move | Change::Split => {
                let to = if change == Change::Split {
                    self.new_app()
                } else {
                    other?
                };
                let moved = self.apps[at].items.remove_entry(&item)?;
                self.give(to, moved);
                changed.push(to);
            }
            Change::Merge | Change::Delete => {
                let heir = if change == Change::Merge {
                    Some(other?)
                } else {
                    None
                };
                for item in self.retire(at, store)? {
                    match heir {
                        Some(to) => self.give(to, item),
                        None => drop(self.expendable.insert(item.0)),
                    }
                }
                changed.extend(heir);
            }
            Change::Pin if unpin(&app.name, store) => return Some(format!("{} no more", app.name)),
            Change::Pin => {
                let status = &store.get(OVERLAY, &app.name)?.status;
                let mut stored = status["storedRenders"]
                    .as_array()?
                    .iter()
                    .map(|it| &it["revision"]);
                let revision = stored
                    .find(|it| **it != status["lastAppliedRevision"])?
                    .clone();
                store.edit(OVERLAY, &app.name, |it| {
                    it["metadata"]["annotations"][PIN] = revision
                });
                app.pins += 1;
                let newer = app.items.iter().filter(|it| !it.1.is_original);
                self.expendable.extend(newer.map(|it| it.0.clone()));
                return Some(app.name.clone());
            }
            Change::EditLive => {
                store.get(CONFIG_MAP, &item)?;
                store.edit(CONFIG_MAP, &item, |it| {
                    it["data"]["revision"] = "edited".into()
                });
                self.keepable.insert(item.clone());
                return Some(item);
            }
            Change::DeleteLive => {
                store.get(CONFIG_MAP, &item)?;
                store.delete(CONFIG_MAP, &item);
                return Some(item);
            }
        }
        self.luck.shuffle(&mut changed);
        Some(self.publish(&changed, store))
    }

    /// Takes away what only people can: pins, and hooks that fail.
    pub fn mend(&mut self, store: &mut Store) {
        for at in 0..self.apps.len() {
            unpin(&self.apps[at].name, store);
            if std::mem::take(&mut self.apps[at].hook_fails) && !self.apps[at].is_deleted {
                self.publish(&[at], store);
            }
        }
    }

    fn new_app(&mut self) -> usize {
        let (at, luck) = (self.apps.len(), &mut self.luck);
        let home = [Home::Person, Home::Person, Home::Parent, Home::Set][luck.usize(..4)];
        let home = if self.ended.contains(&home) {
            Home::Person
        } else {
            home
        };
        self.apps.push(App {
            name: char::from(b'a' + at as u8).into(),
            home,
            items: BTreeMap::new(),
            hook: [None, None, Some("pre-apply"), Some("post-apply")][luck.usize(..4)],
            pins: 0,
            is_deleted: false,
            rendered: BTreeSet::new(),
            is_inline: home != Home::Set && luck.bool(),
            hook_fails: false,
            revision: 0,
        });
        at
    }

    fn add(&mut self, at: usize) {
        self.items_made += 1;
        let name = format!("item{:02}", self.items_made);
        let item = Item {
            revision: 0,
            wave: u8::from(self.luck.u8(..6) == 0),
            is_protected: self.luck.u8(..10) == 0,
            is_original: false,
        };
        self.keepable
            .extend(item.is_protected.then(|| name.clone()));
        self.give(at, (name, item));
    }

    fn give(&mut self, at: usize, (name, mut item): (String, Item)) {
        let app = &mut self.apps[at];
        item.is_original = app.revision == 0;
        // A pinned render lacks it.
        self.expendable.extend((app.pins > 0).then(|| name.clone()));
        app.rendered.insert(name.clone());
        app.items.insert(name, item);
    }

    /// Gives its items. The last Overlay of a parent or set goes with that.
    fn retire(&mut self, at: usize, store: &Store) -> Option<BTreeMap<String, Item>> {
        let home = self.apps[at].home;
        let is_last = self.living().filter(|it| it.home == home).count() == 1;
        if let Some((kind, name)) = home.object().filter(|_| is_last) {
            // Without a stored render, it may orphan its Overlays.
            store.get(kind, name)?.status.get("storedRenders")?;
            self.ended.push(home);
        }
        let app = &mut self.apps[at];
        app.is_deleted = true;
        self.expendable.insert(app.name.clone());
        Some(std::mem::take(&mut app.items))
    }

    fn publish(&mut self, changed: &[usize], store: &mut Store) -> String {
        changed.iter().for_each(|it| self.apps[*it].revision += 1);
        Vec::from_iter(changed.iter().map(|it| self.write(*it, store))).join(" and ")
    }

    fn write(&self, at: usize, store: &mut Store) -> String {
        let app = &self.apps[at];
        if !app.is_inline && !app.is_deleted {
            let source = json!({"data": {"all.yaml": app.manifests()}});
            store.apply(CONFIG_MAP, &format!("{SOURCE}{}", app.name), &source);
        }
        let children = || self.living().filter(|it| it.home == app.home);
        match app.home.object() {
            None if app.is_deleted => store.delete(OVERLAY, &app.name),
            None => store.apply(OVERLAY, &app.name, &app.overlay()),
            Some((kind, name)) if self.ended.contains(&app.home) => store.delete(kind, name),
            Some((OVERLAY, name)) => {
                let base = json!({"inline": documents(children().map(App::overlay))});
                store.apply(OVERLAY, name, &json!({"spec": spec(base)}));
            }
            Some((kind, name)) => {
                let list = Vec::from_iter(children().map(|it| json!({"name": it.name})));
                let template = json!({"metadata": {"name": "{{ name }}"}, "spec": spec_with_source("{{ name }}")});
                let steps = Vec::from_iter(self.has_steps.then(|| json!({"maxParallel": 1})));
                let spec = json!({"inputs": [{"list": list}], "template": template, "steps": steps, "pruneLimit": 100});
                store.apply(kind, name, &json!({"spec": spec}));
            }
        }
        format!("{} by {:?} has {:?}", app.name, app.home, app.items.keys())
    }
}

/// Says whether it was pinned.
fn unpin(name: &str, store: &mut Store) -> bool {
    let is_pinned = store
        .get(OVERLAY, name)
        .is_some_and(|it| it.annotation(PIN).is_some());
    if is_pinned {
        store.edit(OVERLAY, name, |it| {
            it["metadata"]["annotations"][PIN] = Value::Null
        });
    }
    is_pinned
}
