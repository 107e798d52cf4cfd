//! Objects from documents, files and directories that have no kustomization.

use std::collections::VecDeque;

use super::fields::invalid;
use super::id::Id;
use super::kustomization::Role;
use super::layer::Part;
use super::loader::Loader;
use super::locate::file_conflict;
use super::resource::{Cause, Objects, Resource};
use crate::doc::{Conflict, Node, Origin, Reason, Severity, Text, cut};
use crate::files::{FileError, Location};

pub const SETTINGS_NAME: &str = "lamina.yaml";
const KUSTOMIZATION_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Which files of a directory hold manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// Those named `*.yaml`, `*.yml` and `*.json`, unless hidden.
    ByExtension,
    /// All, as with the keys of a ConfigMap.
    Everything,
}

/// Whether a file has one of the three names of a kustomization.
pub fn is_kustomization(name: &str) -> bool {
    KUSTOMIZATION_NAMES.contains(&name)
}

/// Whether a name is one of those but for its case or a slip, such as `kustomisation.yaml`.
pub fn is_misnamed_kustomization(name: &str) -> bool {
    const WORD: &str = "kustomization";
    let (stem, ending) = cut(name, b'.').unwrap_or((name, "yaml"));
    let is_foreign = |it: &u8| it.is_ascii() && !WORD.as_bytes().contains(&it.to_ascii_lowercase());
    stem.len().abs_diff(WORD.len()) <= 2
        && ["yaml", "yml"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(ending))
        // No edit brings in more than one other letter, and counting those is far quicker.
        && stem.bytes().filter(is_foreign).count() <= 2
        && strsim::osa_distance(&stem.to_lowercase(), WORD) <= 2
        && !is_kustomization(name)
}

pub(super) fn rename_hint(name: &str) -> String {
    format!("if {name} is meant as the directory's kustomization, rename it to kustomization.yaml")
}

/// Whether a document holds a tree's merge settings. A manifest can have that file name too.
pub fn is_settings(file: &Location, document: &Node) -> bool {
    file.name() == SETTINGS_NAME && document.get("metadata").is_none()
}

/// The kustomization files in a directory. More than one is a mistake.
pub fn kustomization_in(dir: &Location) -> Vec<Location> {
    let found = KUSTOMIZATION_NAMES.iter().filter_map(|name| dir.find(name));
    found
        .filter(|file| dir.is_dir() && !file.is_dir())
        .collect()
}

/// Replaces each `List` by its items, which kustomize puts after the file's other documents.
pub fn unlisted(documents: Vec<Node>) -> Vec<Node> {
    let mut queue = VecDeque::from(documents);
    let mut found = Vec::with_capacity(queue.len());
    while let Some(document) = queue.pop_front() {
        let is_list = document
            .str_at(&["kind"])
            .is_some_and(|kind| kind.ends_with("List"));
        match document
            .get("items")
            .filter(|items| is_list && items.as_map().is_none())
        {
            Some(items) => queue.extend(items.items().iter().cloned()),
            None if document.is_null() || document.as_map().is_some_and(|map| map.is_empty()) => {}
            None => found.push(document),
        }
    }
    found
}

impl Loader<'_> {
    /// Whatever is at `location`: a kustomization, a directory of manifests, or one file of them.
    pub fn source(&mut self, location: &Location, scan: Scan, at: Origin) -> Option<Part> {
        let part = self.base(location, scan, at)?;
        // Rendering nothing for a wrong path would have everything pruned.
        if scan == Scan::ByExtension && part.is_bare_directory() && self.settle() {
            let conflict = invalid(
                at,
                format!("{location} holds no kustomization and no manifests"),
            );
            return self
                .fail(conflict.with_hint(
                    "name a directory with a kustomization.yaml, or with *.yaml files",
                ));
        }
        Some(part)
    }

    fn base(&mut self, location: &Location, scan: Scan, at: Origin) -> Option<Part> {
        if !location.is_dir() {
            let beside = location
                .parent()
                .filter(|_| is_kustomization(location.name()));
            return match beside {
                Some(dir) => self.base(&dir, scan, at),
                None => self.file_of_objects(location, at).map(Part::Objects),
            };
        }
        let files = kustomization_in(location);
        if !files.is_empty() {
            return self
                .layer_of(&files, location, Role::Any, at)
                .map(Part::from);
        }
        if location.find("Chart.yaml").is_some() {
            let conflict = invalid(
                at,
                format!("{location} is a Helm chart, not a directory of manifests"),
            );
            return self.fail(conflict.with_hint(
                "add `chart: {}` to this base, or name it under `helmCharts` in a kustomization",
            ));
        }
        self.enter(location, at, |loader| {
            let mut layer = super::Layer {
                is_scanned: true,
                ..Default::default()
            };
            for entry in loader.entries(location, scan, at)? {
                let part = match entry.is_dir() {
                    // A component is nothing by itself, only what a kustomization makes of it.
                    true => loader
                        .base(&entry, scan, at)
                        .filter(|part| !part.is_component()),
                    false => loader
                        .scanned(&entry, at)
                        .map(|found| Part::Objects(loader.objects(found, &entry))),
                };
                layer.parts.extend(part);
            }
            Some(layer.into())
        })
    }

    /// The documents of a file, or of all the files below a directory.
    pub fn documents_below(
        &mut self,
        location: &Location,
        scan: Scan,
        at: Origin,
    ) -> Option<Vec<Node>> {
        if !location.is_dir() {
            return self.documents(location, at);
        }
        self.enter(location, at, |loader| {
            let mut documents = Vec::new();
            for entry in loader.entries(location, scan, at)? {
                let found = loader
                    .documents_below(&entry, scan, at)
                    .into_iter()
                    .flatten();
                documents.extend(found.filter(|document| !is_settings(&entry, document)));
            }
            Some(documents)
        })
    }

    /// Takes the CRDs in a file or directory as schemas, and returns how many there were.
    pub fn add_crds(&mut self, location: &Location) -> Option<usize> {
        let documents =
            unlisted(self.documents_below(location, Scan::ByExtension, Origin::NONE)?);
        Some(
            documents
                .iter()
                .filter(|document| self.schemas.add_given(document))
                .count(),
        )
    }

    fn entries(&mut self, dir: &Location, scan: Scan, at: Origin) -> Option<Vec<Location>> {
        let names = self.check(dir.list().map_err(|error| file_conflict(&error, at)))?;
        let mut entries = Vec::new();
        for name in &names {
            let by_name = scan == Scan::Everything
                || is_misnamed_kustomization(name)
                || [".yaml", ".yml", ".json"]
                    .iter()
                    .any(|it| name.to_ascii_lowercase().ends_with(it));
            match dir.join(name) {
                _ if scan == Scan::ByExtension && name.starts_with('.') => {}
                Ok(entry) if by_name || entry.is_dir() => entries.push(entry),
                Err(error) if by_name => self.notes.add(file_conflict(&error, at)),
                // It may be a link to a directory of manifests, which would then be pruned.
                Err(error) if !is_other_file(name) => {
                    let message = format!("the link `{name}` in {dir} can't be followed: {error}");
                    let mut conflict = invalid(at, message).with_hint("mend or remove the link");
                    if matches!(error, FileError::Outside(_)) {
                        conflict.severity = Severity::Warning;
                    }
                    self.notes.add(conflict);
                }
                _ => {}
            }
        }
        Some(entries)
    }

    /// Repositories hold JSON for many tools, so JSON that claims no kind is passed over.
    fn scanned(&mut self, file: &Location, at: Origin) -> Option<Vec<Node>> {
        let mut documents = self.documents(file, at)?;
        documents.retain(|document| !is_settings(file, document));
        if file.name().to_ascii_lowercase().ends_with(".json") {
            let is_manifest = |it: &Node| it.get("kind").and(it.get("apiVersion")).is_some();
            documents.retain(|it| {
                it.get("kind").or(it.get("apiVersion")).is_some()
                    || it.items().iter().any(is_manifest)
            });
        }
        Some(documents)
    }

    pub(super) fn file_of_objects(&mut self, file: &Location, at: Origin) -> Option<Objects> {
        let documents = self.documents(file, at)?;
        Some(self.objects(documents, file))
    }

    pub fn objects(&mut self, documents: Vec<Node>, file: &Location) -> Objects {
        if is_misnamed_kustomization(file.name()) {
            let fault = |node: &Node| require_identity(node, &Id::of(node)).err();
            if let Some(conflict) = unlisted(documents.clone()).iter().find_map(fault) {
                self.notes.add(conflict.with_hint(rename_hint(file.name())));
                return Vec::new();
            }
        }
        let provenance = self.provenance.of_file(file);
        let mut objects = self.objects_from(documents, provenance);
        for object in objects.iter_mut().filter(|_| self.provenance.is_wanted()) {
            object.file = Some(Box::new(file.clone()));
        }
        objects
    }

    pub fn objects_from(&mut self, documents: Vec<Node>, provenance: Text) -> Objects {
        let documents = unlisted(documents);
        let mut resources = Vec::with_capacity(documents.len());
        for mut node in documents {
            name_hook(&mut node);
            let cause = Cause::new("resource", node.origin);
            let mut resource = Resource::new(node, cause, self.settings.trace);
            if self
                .check(require_identity(&resource.node, &resource.id))
                .is_none()
            {
                continue;
            }
            if resource.id.gvk.kind == "Secret" {
                self.session.secrets.add_secret_data(&resource.node);
            }
            self.schemas.add_rendered(&resource.node);
            resource.provenance = provenance.clone();
            resources.push(resource);
        }
        resources
    }
}

/// A hook may have only a `generateName`. Patches and prefixes need a name, which that gives.
fn name_hook(node: &mut Node) {
    let Some(prefix) = node
        .at(&["metadata", "generateName"])
        .filter(|_| node.at(&["metadata", "name"]).is_none())
    else {
        return;
    };
    let marks = node
        .at(&["metadata", "annotations"])
        .into_iter()
        .flat_map(Node::fields);
    let name = Node::string(
        prefix
            .as_str()
            .unwrap_or_default()
            .trim_end_matches(['-', '.']),
        prefix.origin,
    );
    if marks.filter(|(key, _)| key.ends_with("/hook")).count() > 0
        && let Some(metadata) = node.get_mut("metadata").and_then(Node::as_map_mut)
    {
        metadata.insert("name", name);
    }
}

/// Whether a name ends as a file's does, such as `README.md`, and unlike `v1.2` or `conf.d`.
fn is_other_file(name: &str) -> bool {
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    (2..=4).contains(&ending.len()) && ending.chars().all(char::is_alphabetic)
}

pub fn require_identity(node: &Node, id: &Id) -> Result<(), Conflict> {
    let missing = if node.as_map().is_none() {
        format!("it is {}", node.type_name())
    } else if id.gvk.kind.is_empty() {
        "it has no `kind`".to_owned()
    } else if id.name.is_empty() && id.gvk.group == "kustomize.config.k8s.io" {
        let conflict = invalid(node.origin, "a kustomization can't be read as a manifest");
        return Err(conflict.with_hint("name its directory instead"));
    } else if id.name.is_empty() && !id.gvk.kind.ends_with("List") {
        "it has no `metadata.name`".to_owned()
    } else {
        return Ok(());
    };
    let conflict = Conflict::error(
        Reason::InvalidYaml,
        node.origin,
        format!("this is not a manifest: {missing}"),
    );
    Err(conflict.with_hint("a manifest is a map with `apiVersion`, `kind` and `metadata.name`"))
}
