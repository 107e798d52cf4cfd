//! Patches: finding their targets, and handing each to the merge.

mod read;

use super::{Run, Transform};
use crate::doc::{Conflict, Node, ObjectId, Reason, Text};
use crate::kustomize::id::Id;
use crate::kustomize::lookup;
use crate::kustomize::resource::{Cause, Resource, set_metadata};
use crate::kustomize::selector::Selector;
use crate::kustomize::set::Resources;
use crate::kustomize::shared::weight;
use crate::merge::{self, Fate};
use crate::upstream::{Applied, Operations};

pub struct Patch {
    step: &'static str,
    /// Each a map to merge, or a list of JSON patch operations.
    documents: Vec<Node>,
    target: Option<Selector>,
    may_rename: bool,
    may_change_kind: bool,
    /// Whether references follow a name that a JSON patch changes. In kustomize that depends on the
    /// field that lists the patch.
    keeps_history: bool,
    /// Matching nothing is no conflict.
    pub optional: bool,
    /// The namespace to look in as well, for a patch that names none.
    pub home: Option<Text>,
}

impl Patch {
    fn targets(
        &self,
        document: &Node,
        resources: &Resources,
        run: &Run,
    ) -> Result<Vec<usize>, Conflict> {
        let Some(selector) = &self.target else {
            let id = Id::of(document);
            let mut found = resources.known_as(&id);
            if let Some(home) = self
                .home
                .clone()
                .filter(|_| found.is_empty() && id.namespace.is_empty())
            {
                found = resources.known_as(&Id {
                    namespace: home,
                    ..id.clone()
                });
            }
            if found.is_empty() && self.optional {
                return Ok(found);
            }
            let at = document
                .at(&["metadata", "name"])
                .unwrap_or(document)
                .origin;
            return Ok(vec![lookup::only(&found, &id, "the patch", at, resources)?]);
        };
        let found = selector.targets(resources);
        if found.is_empty() && !self.optional && !run.patches.is_component {
            let message = format!("the target {selector} matches no object");
            let hint = Some(selector.hint(resources)).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| "correct the target, or remove the patch".into());
            return Err(
                Conflict::warning(Reason::NoMatch, selector.origin, message).with_hint(hint)
            );
        }
        Ok(found)
    }

    fn apply_to(&self, resource: &mut Resource, document: &Node, run: &mut Run) {
        let is_json = document.as_seq().is_some();
        if self.may_rename || self.may_change_kind || is_json && self.keeps_history {
            resource.remember_id();
        }
        let is_for_annotations =
            |operation: &Node| operation.str_at(&["path"]) == Some("/metadata/annotations");
        if document.items().iter().any(is_for_annotations) && resource.has_history() {
            resource.open_annotations(document.origin);
        }
        if resource.id.gvk.kind == "Secret" {
            run.session.secrets.add_secret_data(document);
        }
        // If the render is recorded: which of its patches this is, and the object's id so far.
        let recorded =
            (run.shared.applied.as_ref()).map(|all| (all.len(), ObjectId::of(&resource.node)));
        if is_json {
            resource.tied_labels.clear();
        }
        let reported = run.session.conflicts.len();
        run.patches.follows_merge = resource.is_merged;
        let applied = if is_json {
            let mut found = recorded
                .as_ref()
                .map(|it| Operations::new(it.0, &mut resource.noted));
            let mut watch = |number, operation: &Node, field: &str, object: &Node| {
                found
                    .iter_mut()
                    .for_each(|it| it.follow(number, operation, field, object));
            };
            let (object, layer) = (&mut resource.node, &mut run.patches);
            merge::json_patch(
                object,
                document,
                layer,
                run.schemas,
                run.session,
                &mut watch,
            );
            found
                .zip(recorded)
                .map(|(found, (_, id))| Applied::json(document, id, found, run.schemas))
        } else {
            if recorded.is_some() {
                resource.catch_up(None);
            }
            self.merge(&mut resource.node, document, run);
            let states = [&resource.shadow, &resource.node];
            recorded.map(|(_, id)| Applied::strategic(document, id, states, run.schemas))
        };
        resource.note_edit(Cause::new(self.step, document.origin));
        resource.is_merged = !is_json && !self.may_change_kind;
        if let Some((all, applied)) = run.shared.applied.as_mut().zip(applied) {
            all.push(applied.first_known_as(resource.first_id().object()));
        }
        let is_misfit = |it: &mut Conflict| it.reason == Reason::TypeMismatch;
        let misfits = run.session.conflicts.extract_if(reported.., is_misfit);
        resource.misfits.extend(misfits);
        if resource.is_deleted() {
            let at = document.get("$patch").unwrap_or(document).origin;
            resource.note_dropped("deleted by the patch", at, run.session);
        }
        run.schemas.add_rendered(&resource.node);
    }

    fn merge(&self, object: &mut Node, document: &Node, run: &mut Run) {
        if merge::strategic(object, document, &mut run.patches, run.schemas, run.session)
            == Fate::Deleted
        {
            return *object = Node::default();
        }
        if let Some(name) = document
            .at(&["metadata", "name"])
            .filter(|_| self.may_rename)
        {
            set_metadata(object, "name", name.clone());
        }
        if let (Some(kind), Some(old)) = (
            document.get("kind").filter(|_| self.may_change_kind),
            object.get_mut("kind"),
        ) {
            *old = kind.clone();
        }
    }
}

impl Transform for Patch {
    fn apply(&self, resources: &mut Resources, run: &mut Run) {
        for document in &self.documents {
            if !run.may_search(resources, document.origin) {
                return;
            }
            let targets = self.targets(document, resources, run);
            let targets = run.session.check(targets).unwrap_or_default();
            if !run.may_add(weight(document), targets.len(), document.origin) {
                return;
            }
            for position in targets {
                resources.update(position, |resource| self.apply_to(resource, document, run));
            }
        }
    }
}
