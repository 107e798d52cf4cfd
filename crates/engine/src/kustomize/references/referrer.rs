//! Reads and rewrites each form of reference in one object.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::index::{Index, Named, Place};
use crate::doc::{Conflict, Node, Origin, Text, is_plural_of, split_api_version};
use crate::kustomize::id::Gvk;
use crate::kustomize::resource::Resource;
use crate::kustomize::rules::{Form, Reference};

pub struct Referrer<'a> {
    resource: &'a Resource,
    index: &'a Index<'a>,
    reach: OnceCell<Vec<&'a str>>,
    /// The names that have been written. Two rules for one field must not rename it twice.
    written: FxHashSet<(Origin, Text)>,
    /// What set the last name that was followed.
    pub renamed_at: Option<Origin>,
}

impl<'a> Referrer<'a> {
    pub fn new(resource: &'a Resource, index: &'a Index<'a>) -> Self {
        Self {
            resource,
            index,
            reach: OnceCell::new(),
            written: FxHashSet::default(),
            renamed_at: None,
        }
    }

    pub fn update(&mut self, object: &mut Node, reference: &Reference) -> Result<(), Conflict> {
        reference
            .field
            .visit(object, None, &mut |field| match field.as_seq_mut() {
                Some(items) => items
                    .iter_mut()
                    .try_for_each(|item| self.field(item, reference)),
                None => self.field(field, reference),
            })
    }

    fn field(&mut self, field: &mut Node, reference: &Reference) -> Result<(), Conflict> {
        let target = &reference.target;
        let is_target = |gvk: &Gvk| target.selects(gvk);
        match reference.form {
            Form::Name if field.is_scalar() => self.name(field, &is_target),
            // A user or a group may have an account's name.
            Form::Name
                if reference.field.path == "subjects"
                    && text(field, "kind").is_some_and(|it| it != target.kind) =>
            {
                Ok(())
            }
            Form::Name => {
                let place = text(field, "namespace").map_or(Place::ToBeFilled, Place::Near);
                if let Some(found) = self.resolve(field.get("name"), &is_target, place)? {
                    self.set_key(field, "name", found, "name");
                    self.set_key(field, "namespace", found, "namespace");
                }
                Ok(())
            }
            Form::Object => self.keys(field, ("name", "namespace"), &stated_kind(field, target)),
            Form::Keys(..) if field.get("clusterScope").and_then(Node::as_bool) == Some(true) => {
                let kind = Gvk::fixed("argoproj.io", "", "ClusterAnalysisTemplate");
                self.keys(field, ("templateName", ""), &kind)
            }
            Form::Keys(name, namespace) => self.keys(field, (name, namespace), target),
            Form::Parameter => self.keys(
                field,
                ("name", "namespace"),
                &self.parameter_kind().unwrap_or(target.clone()),
            ),
            Form::Qualified => self.qualified(field, &is_target),
            Form::Rule => {
                let rule = field.clone();
                let names = field.get_mut("resourceNames").and_then(Node::as_seq_mut);
                // Where a rule covers several kinds, a generated name is the likeliest to be meant.
                for name in names.into_iter().flatten() {
                    for kind in ["ConfigMap", "Secret", ""] {
                        self.name(name, &|gvk| {
                            (kind.is_empty() || gvk.kind == kind) && covers(&rule, gvk)
                        })?;
                    }
                }
                Ok(())
            }
        }
    }

    fn name(&mut self, field: &mut Node, is_kind: &dyn Fn(&Gvk) -> bool) -> Result<(), Conflict> {
        if let Some(found) = self.resolve(Some(field), is_kind, Place::Unsaid)? {
            self.set(field, found.id.name.clone(), found.place());
        }
        Ok(())
    }

    /// A namespace follows too if the field gives one, and is never added.
    fn keys(
        &mut self,
        field: &mut Node,
        (name, namespace): (&str, &str),
        kind: &Gvk,
    ) -> Result<(), Conflict> {
        // A CSI driver fills in a namespace such as `${pvc.namespace}`.
        let place = text(field, namespace).filter(|it| !it.contains('$'));
        let (has_namespace, place) = (place.is_some(), place.map_or(Place::Unsaid, Place::Far));
        let is_kind = |gvk: &Gvk| !kind.kind.is_empty() && kind.selects(gvk);
        if let Some(found) = self.resolve(field.get(name), &is_kind, place)? {
            self.set_key(field, name, found, "name");
            if has_namespace {
                self.set_key(field, namespace, found, "namespace");
            }
        }
        Ok(())
    }

    fn qualified(
        &mut self,
        field: &mut Node,
        is_kind: &dyn Fn(&Gvk) -> bool,
    ) -> Result<(), Conflict> {
        let Some((namespace, name)) = field.as_str().and_then(|it| it.split_once('/')) else {
            return Ok(());
        };
        let name = Node::string(name, field.origin);
        if let Some(found) = self.resolve(Some(&name), is_kind, Place::Far(namespace))? {
            let whole = format!("{}/{}", found.id.scope(), found.id.name);
            self.set(field, whole.into(), found.place());
        }
        Ok(())
    }

    fn parameter_kind(&self) -> Option<Gvk> {
        let name = self.resource.node.str_at(&["spec", "policyName"])?;
        let mut policies = self.index.resources.named(name);
        let kind = policies.find_map(|(_, it)| it.node.at(&["spec", "paramKind"]))?;
        Some(stated_kind(kind, &Gvk::default()))
    }

    fn resolve(
        &self,
        name: Option<&Node>,
        is_kind: &dyn Fn(&Gvk) -> bool,
        place: Place,
    ) -> Result<Option<&'a Resource>, Conflict> {
        let Some((name, at)) = name.and_then(|it| Some((it.as_str()?, it.origin))) else {
            return Ok(None);
        };
        if !self.written.is_empty() && self.written.contains(&(at, name.into())) {
            return Ok(None);
        }
        let named = Named {
            name,
            at,
            is_kind,
            place,
        };
        let reach = self.reach.get_or_init(|| self.index.reach(self.resource));
        self.index.resolve(self.resource, reach, &named)
    }

    /// Sets `key` to the object's `name` or `namespace`, if it has one.
    fn set_key(&mut self, field: &mut Node, key: &str, found: &Resource, what: &str) -> Option<()> {
        let new = found.node.at(&["metadata", what])?;
        let text = new.scalar_text().filter(|it| !it.is_empty())?;
        let mut value = field.get(key).cloned().unwrap_or_default();
        self.set(&mut value, text.into(), new.origin);
        field.as_map_mut()?.insert(key, value);
        Some(())
    }

    fn set(&mut self, field: &mut Node, text: Text, origin: Origin) {
        if field.as_str() != Some(&text) {
            *field = Node::string(text.clone(), origin);
            self.written.insert((origin, text));
            self.renamed_at = Some(origin);
        }
    }
}

fn text<'n>(map: &'n Node, key: &str) -> Option<&'n str> {
    map.str_at(&[key]).filter(|it| !it.is_empty())
}

/// The kind that a reference gives, with `default` for what it leaves out.
fn stated_kind(reference: &Node, default: &Gvk) -> Gvk {
    let kind = text(reference, "kind").unwrap_or(&default.kind);
    let of_version = text(reference, "apiVersion").map(|it| split_api_version(it).0);
    // `extensions` was the first home of kinds that have since moved.
    let stated = text(reference, "group")
        .or(text(reference, "apiGroup"))
        .or(of_version.filter(|it| *it != "extensions"));
    let usual = if kind == default.kind {
        &*default.group
    } else {
        ""
    };
    Gvk {
        group: stated.unwrap_or(usual).into(),
        version: Text::default(),
        kind: kind.into(),
    }
}

/// Whether a role's rule is about this kind. One that doesn't say is about those that kustomize follows.
fn covers(rule: &Node, gvk: &Gvk) -> bool {
    let words = |key| {
        rule.get(key)
            .into_iter()
            .flat_map(Node::items)
            .filter_map(Node::as_str)
    };
    if words("resources").all(|it| it == "*") {
        return matches!(&*gvk.kind, "ConfigMap" | "Secret" | "PersistentVolume");
    }
    let is_plural = |it: &str| is_plural_of(it.split('/').next().unwrap_or(it), &gvk.kind);
    words("resources").any(is_plural)
        && (gvk.group.is_empty() || words("apiGroups").any(|it| it == "*" || it == gvk.group))
}
