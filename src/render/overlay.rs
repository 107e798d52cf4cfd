//! Reads an Overlay's spec, from the cluster or from a file, into a layer.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::pipeline::{Outage, read_tree_settings};
use super::{Host, Slot, variables};
use crate::doc::{Entry, Node, Origin, Severity, SourceMap, few_names};
use crate::files::Location;
use crate::kustomize::{
    DefaultNamespace, Fields, Layer, Loader, Namespace, Part, Patch, Scan, Word, invalid,
    scalars_to_text,
};
use crate::schema;

const RENDER_FIELDS: [&str; 15] = [
    "bases",
    "patches",
    "mergeKeys",
    "customResourceLists",
    "strict",
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
    "labels",
    "commonAnnotations",
    "images",
    "replicas",
    "components",
    "substitute",
    "decryption",
];

/// These say how the result is applied, and mean nothing here.
const APPLY_FIELDS: [&str; 15] = [
    "serviceAccountName",
    "interval",
    "suspend",
    "mode",
    "prune",
    "pruneLimit",
    "deletionPolicy",
    "drift",
    "fieldConflicts",
    "adoptFrom",
    "recreate",
    "ignore",
    "dependsOn",
    "wait",
    "timeout",
];

const SOURCES: [&str; 7] = [
    "inline",
    "configMap",
    "secret",
    "git",
    "oci",
    "http",
    "flux",
];

/// Everything that has been read for one tree or Overlay.
#[derive(Default)]
pub struct Plan {
    pub layer: Layer,
    pub settings: schema::Settings,
    pub strict: bool,
    pub namespace: Option<String>,
    /// The values of `substitute`, and where that field is.
    pub variables: Option<(BTreeMap<String, String>, Origin)>,
}

pub struct Overlay {
    pub spec: Node,
    pub namespace: Option<Word>,
    /// The API server has checked the fields, perhaps against a newer CRD than this program's.
    pub is_live: bool,
}

enum Content {
    Text(Word),
    Files(Location, Scan),
}

impl Overlay {
    /// A live spec has no lines, so each field and list element is a place of its own.
    pub fn live(namespace: &str, name: &str, spec: &Json, sources: &mut SourceMap) -> Self {
        let mut field = |(key, value): (&String, &Json)| {
            let origin = sources.label(format!("spec.{key}"));
            let item = |(index, item)| {
                Node::from_json(item, sources.label(format!("spec.{key}[{index}]")))
            };
            let node = match value.as_array() {
                Some(items) => Node::seq(items.iter().enumerate().map(item).collect(), origin),
                None => Node::from_json(value, origin),
            };
            Entry::new(key, node)
        };
        let fields = spec
            .as_object()
            .into_iter()
            .flatten()
            .map(&mut field)
            .collect();
        let origin = sources.label(format!("Overlay/{namespace}/{name}"));
        Self {
            spec: Node::map(fields, origin),
            namespace: Word {
                text: namespace.into(),
                origin,
            }
            .given(),
            is_live: true,
        }
    }

    pub(super) fn read(self, host: &dyn Host, outage: &Outage, loader: &mut Loader) -> Plan {
        let mut typed = self.spec.clone();
        scalars_to_text(&mut typed, &loader.session.sources);
        let spec = loader.notes.read(&typed, Severity::Error).exact();
        if !self.is_live {
            spec.allow(&[RENDER_FIELDS, APPLY_FIELDS].concat());
        }
        let target = spec.text("targetNamespace").given();
        let home = target.clone().or(self.namespace.clone());
        loader.chart_namespace = home.clone().unwrap_or_default().text;
        variables::give_keys(&spec.get("decryption"), host, outage, loader);
        let mut plan = Plan {
            strict: spec.flag("strict"),
            namespace: home.as_ref().map(Word::to_string),
            variables: variables::values(&spec.get("substitute"), host, outage, loader.session),
            ..Plan::default()
        };
        let reader = Reader {
            spec: &self.spec,
            host,
            outage,
            is_live: self.is_live,
        };
        plan.layer = reader.bases(&spec, &mut plan.settings, loader);
        loader.check(plan.settings.read(&self.spec));

        if let Some(home) = &home {
            plan.layer.add_step(DefaultNamespace(home.clone()));
        }
        for (index, entry) in spec.list("patches").iter().enumerate() {
            if let Some(mut patch) = reader.patch(index, entry, loader) {
                patch.home = home.as_ref().map(|home| home.text.clone());
                plan.layer.add_step(patch);
            }
        }
        if let Some(target) = target {
            plan.layer.add_step(Namespace::of_overlay(target));
        }
        plan.layer.add_shared_steps(&spec);
        let encrypted = loader.left_encrypted.take().filter(|it| !it.is_empty());
        if let Some((gaps, files)) = host.gaps().zip(encrypted) {
            gaps.go_without(format!("the age key for {}", few_names(&files)));
        }
        plan
    }
}

struct Reader<'a> {
    /// With its numbers and booleans as they are, for the host.
    spec: &'a Node,
    host: &'a dyn Host,
    outage: &'a Outage,
    is_live: bool,
}

impl Reader<'_> {
    fn bases(&self, spec: &Fields, settings: &mut schema::Settings, loader: &mut Loader) -> Layer {
        let entries = spec.list("bases");
        if entries.is_empty() {
            spec.fail("an Overlay needs at least one entry in `bases`");
        }
        let (mut parts, mut first_directory, mut all_found) = (Vec::new(), None, true);
        for (index, entry) in entries.iter().enumerate() {
            match self.content(Slot::Base(index), entry) {
                Some(Content::Text(text)) => {
                    let documents = loader.inline_documents(&text).unwrap_or_default();
                    parts.push(Part::Objects(
                        loader.objects_from(documents, Default::default()),
                    ));
                }
                Some(Content::Files(location, scan)) => {
                    read_tree_settings(&location, settings, loader);
                    parts.extend(loader.source(&location, scan, entry.origin));
                    first_directory = first_directory.or(location.is_dir().then_some(location));
                }
                None => all_found = false,
            }
        }
        let mut layer = Layer::around(parts);
        for path in spec.words("components").iter().filter(|_| all_found) {
            layer.components.extend(match &first_directory {
                Some(dir) => loader.component(dir, path),
                None => loader.fail(invalid(path.origin, "a component's path starts from the first base that is a directory, and none is")),
            });
        }
        layer
    }

    fn patch(&self, index: usize, entry: &Fields, loader: &mut Loader) -> Option<Patch> {
        let documents = match self.content(Slot::Patch(index), entry)? {
            Content::Text(text) => loader.inline_documents(&text),
            Content::Files(location, scan) => loader.documents_below(&location, scan, entry.origin),
        };
        let mut patch = Patch::new(documents?, entry, "patches", loader);
        patch.optional = entry.flag("optional");
        Some(patch)
    }

    fn content(&self, slot: Slot, entry: &Fields) -> Option<Content> {
        let (list, index, more): (_, _, &[&str]) = match slot {
            Slot::Base(index) => ("bases", index, &[]),
            Slot::Patch(index) => ("patches", index, &["patch", "target", "optional"]),
        };
        if !self.is_live {
            entry.allow(&[&SOURCES, more].concat());
        }
        let kinds = Vec::from_iter(more.iter().take(1).chain(&SOURCES).copied());
        let given = Vec::from_iter(
            kinds
                .iter()
                .copied()
                .filter(|kind| entry.get(kind).is_given()),
        );
        let [kind] = given[..] else {
            entry.fail(format!("{slot} needs exactly one of: {}", kinds.join(", ")));
            return None;
        };
        if matches!(kind, "inline" | "patch") {
            return Some(Content::Text(entry.text(kind)));
        }
        let has_keys = matches!(kind, "configMap" | "secret");
        if has_keys && !self.is_live {
            entry.get(kind).allow(&["name", "key"]).required("name")?;
        }
        let reference = self.spec.get(list)?.items().get(index)?.to_json();
        let location = self.outage.note(self.host.source(slot, &reference))?;
        Some(Content::Files(
            location,
            if has_keys {
                Scan::Everything
            } else {
                Scan::ByExtension
            },
        ))
    }
}
