//! Compares the cluster with the model at the end of each round.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::item::KINDS;
use super::model::Model;
use crate::support::{Test, condition};

/// By id.
type Objects = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Judge {
    /// The cluster at the end of the last round.
    before: Objects,
    requests_judged: usize,
    /// The controller's delete requests so far.
    pub deletions: usize,
}

impl Judge {
    /// Waits, with no help to the controller, until the cluster equals the renders.
    pub fn settle(&mut self, t: &Test, model: &Model) {
        let mut last = Vec::new();
        let now = t.wait_until("the cluster to equal the renders", || {
            let (mut found, now) = (unfinished_overlays(t, model), objects(t));
            found.extend(differences(model, &now));
            if found != last {
                println!("  waiting: {}", found.join("; "));
                last = found;
            }
            last.is_empty().then_some(now)
        });
        self.check_deletions(t, model);
        check_hooks(t, model);
        self.check_uids(t, model, &now);
        self.before = now;
    }

    /// The audit log also knows of objects that lived and died within the round.
    fn check_deletions(&mut self, t: &Test, model: &Model) {
        let requests = t.requests();
        let new = &requests[self.requests_judged..];
        let of_objects = new.iter().filter(|each| !each.uri.contains("render-of"));
        for request in of_objects.filter(|each| each.verb.starts_with("delete")) {
            let path = request.uri.split('?').next().unwrap();
            let (_, id) = path.split_once(&format!("/{}/", t.ns)).unwrap();
            if !model.deletable.contains(id) && !id.starts_with("jobs/hook-") {
                t.fail(&format!("the controller deleted {id} for no reason"));
            }
            self.deletions += 1;
        }
        self.requests_judged = requests.len();
    }

    /// UIDs also tell of a deletion that a killed API server did not get to log.
    fn check_uids(&self, t: &Test, model: &Model, now: &Objects) {
        let is_render = |it: &Value| it["type"] == "lamina.dev/render";
        for (id, before) in self.before.iter().filter(|(_, it)| !is_render(it)) {
            let excused = model.deletable.contains(id) || model.deleted_by_hand.contains(id);
            let uid = now.get(id).map(|object| &object["metadata"]["uid"]);
            if !excused && uid != Some(&before["metadata"]["uid"]) {
                t.fail(&format!("{id} was deleted for no reason"));
            }
        }
    }
}

/// The last change has run its hook, and none has run twice.
fn check_hooks(t: &Test, model: &Model) {
    let left = BTreeSet::from_iter(t.list("jobs").iter().map(|it| name(it).to_owned()));
    assert_eq!(
        left,
        model.overlays.iter().filter_map(|it| it.hook()).collect()
    );
    let mut deleted = BTreeSet::new();
    for request in t
        .requests()
        .iter()
        .filter(|it| it.is_write() && it.uri.contains("/jobs/"))
    {
        let path = request.uri.split('?').next().unwrap();
        match request.verb.as_str() {
            "delete" => _ = deleted.insert(path.to_owned()),
            _ => assert!(!deleted.contains(path), "{path} ran again"),
        }
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn owner(object: &Value) -> Option<&str> {
    object["metadata"]["labels"]["lamina.dev/name"].as_str()
}

fn objects(t: &Test) -> Objects {
    let of_kind = |kind| {
        let objects = t
            .list(kind)
            .into_iter()
            .filter(|it| it["type"] != "lamina.dev/render");
        objects.map(move |object| (format!("{kind}/{}", name(&object)), object))
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

fn unfinished_overlays(t: &Test, model: &Model) -> Vec<String> {
    let unfinished = |live: &Value| {
        let (name, ready) = (name(live), condition(live, "Ready"));
        let Some(overlay) = model.overlays.iter().find(|each| each.name == name) else {
            return Some(format!("{name} is not gone"));
        };
        if ready["status"] != "True"
            || ready["observedGeneration"] != live["metadata"]["generation"]
        {
            return Some(format!("{name} is not Ready ({})", ready["reason"]));
        }
        let entries = live["status"]["inventory"]["entries"]
            .as_array()
            .map_or(0, Vec::len);
        (entries != overlay.items.len() + overlay.hook().iter().len())
            .then(|| format!("{name} lists {entries} objects"))
    };
    t.list("overlays").iter().filter_map(unfinished).collect()
}

fn differences(model: &Model, objects: &Objects) -> Vec<String> {
    let (mut found, mut unclaimed) = (Vec::new(), objects.clone());
    for overlay in &model.overlays {
        for (index, item) in overlay.items.iter().enumerate() {
            let problem = match unclaimed.remove(&item.id()) {
                None => "is missing",
                Some(live) if owner(&live) != Some(&overlay.name) => "has the wrong owner",
                Some(live) if !live["metadata"]["labels"]["lamina.dev/leaving"].is_null() => {
                    "is still on offer"
                }
                Some(live) if !item.is_in_place(&live) => "differs",
                Some(live) if index == 0 && live["data"]["patched"] != overlay.name => {
                    "is unpatched"
                }
                Some(_) => continue,
            };
            found.push(format!("{} of {} {problem}", item.id(), overlay.name));
        }
    }
    for (id, live) in unclaimed {
        let mut spared = model.retired.iter().filter(|it| it.protected);
        let may_stay = !name(&live).starts_with("item-") || spared.any(|item| item.id() == id);
        if !may_stay || owner(&live).is_some() {
            let owner = owner(&live).unwrap_or("nobody, so it was released");
            found.push(format!("{id} is left over, and labelled for {owner}"));
        }
    }
    found
}
