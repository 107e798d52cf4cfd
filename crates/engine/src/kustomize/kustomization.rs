//! Reads a kustomization file into a layer.

use super::build_metadata::BuildMetadata;
use super::fields::{Fields, Word, invalid};
use super::layer::{Layer, Part};
use super::loader::Loader;
use super::manifests::{is_misnamed_kustomization, kustomization_in, rename_hint, unlisted};
use super::order::Order;
use super::vars::Var;
use crate::doc::{Node, Origin, Severity};
use crate::files::Location;

const FIELDS: [&str; 34] = [
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "openapi",
    "configMapGenerator",
    "secretGenerator",
    "generatorOptions",
    "helmGlobals",
    "helmCharts",
    "helmChartInflationGenerator",
    "generators",
    "patchesStrategicMerge",
    "patches",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "labels",
    "commonLabels",
    "commonAnnotations",
    "patchesJson6902",
    "replicas",
    "images",
    "imageTags",
    "replacements",
    "transformers",
    "validators",
    "vars",
    "sortOptions",
    "buildMetadata",
];

/// What a directory is included as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Resource,
    Component,
    Any,
}

impl Loader<'_> {
    /// The kustomization in `dir`. `at` is what includes it.
    pub fn layer(&mut self, dir: &Location, role: Role, at: Origin) -> Option<Layer> {
        self.layer_of(&kustomization_in(dir), dir, role, at)
    }

    /// As [`Self::layer`], once the directory's kustomization `files` have been found.
    pub(super) fn layer_of(
        &mut self,
        files: &[Location],
        dir: &Location,
        role: Role,
        at: Origin,
    ) -> Option<Layer> {
        let file = match files {
            [file] => file,
            [] if !dir.is_dir() => {
                return self.fail(invalid(
                    at,
                    format!("{dir} is a file, and a component is a directory"),
                ));
            }
            [] => {
                let conflict = invalid(at, format!("{dir} has no kustomization.yaml"));
                let names = dir.list().unwrap_or_default();
                let hint = match names.iter().find(|it| is_misnamed_kustomization(it)) {
                    Some(name) => rename_hint(name),
                    None => "add one that lists its files, or name the files here".to_owned(),
                };
                return self.fail(conflict.with_hint(hint));
            }
            [first, second, ..] => {
                let conflict = invalid(at, format!("{first} and {second} are both kustomizations"));
                return self.fail(conflict.with_hint("keep one of them"));
            }
        };
        self.enter(dir, at, |loader| {
            let node = loader.configuration(file, at)?;
            let says_something = |(key, value): (&str, &Node)| {
                !matches!(key, "apiVersion" | "kind") && !value.is_null()
            };
            if !node.fields().any(says_something) && (node.is_null() || node.as_map().is_some()) {
                let at = match node.is_null() {
                    true => loader.session.sources.label(file.to_string()),
                    false => node.origin,
                };
                return loader.fail(
                    invalid(at, format!("{file} is empty"))
                        .with_hint("if that is meant, write `resources: []`"),
                );
            }
            let fields = loader.notes.read(&node, Severity::Error);
            let is_component = read_kind(fields.allow(&FIELDS), role, dir, at);
            let outer_namespace = loader.chart_namespace.clone();
            if let Some(namespace) = fields.text("namespace").given() {
                loader.chart_namespace = namespace.text;
            }
            let layer = loader.read_layer(&fields, dir, file);
            loader.chart_namespace = outer_namespace;
            Some(Layer {
                is_component,
                ..layer
            })
        })
    }

    /// An entry of `resources`.
    pub(super) fn part(&mut self, dir: &Location, path: &Word) -> Option<Part> {
        let found = self.locate(dir, path)?;
        self.provenance.note_remote(path, &found);
        if found.is_dir() {
            self.layer(&found, Role::Resource, path.origin)
                .map(Part::from)
        } else {
            self.file_of_objects(&found, path.origin).map(Part::Objects)
        }
    }

    pub fn component(&mut self, dir: &Location, path: &Word) -> Option<Layer> {
        let found = self.locate(dir, path)?;
        self.provenance.note_remote(path, &found);
        self.layer(&found, Role::Component, path.origin)
    }

    fn read_layer(&mut self, fields: &Fields, dir: &Location, file: &Location) -> Layer {
        let mut layer = Layer::default();
        layer.output.order = Order::read(&fields.get("sortOptions"));
        layer.output.metadata = BuildMetadata::read(&fields.get("buildMetadata"));
        if self.is_outermost() {
            self.provenance.start(layer.output.metadata, dir);
        }
        self.read_openapi(&fields.get("openapi"), dir);
        for path in ["resources", "bases"]
            .map(|key| fields.words(key))
            .iter()
            .flatten()
        {
            layer.parts.extend(self.part(dir, path));
        }
        self.read_schemas(fields, dir, &mut layer);
        self.read_generators(fields, dir, file, &mut layer.generated);
        for path in fields.words("components") {
            layer.components.extend(self.component(dir, &path));
        }
        self.read_transformers(fields, dir, file, &mut layer);
        self.read_plugins(fields, dir, file, &mut layer);
        layer.vars = fields.list("vars").iter().filter_map(Var::read).collect();
        layer
    }

    fn read_schemas(&mut self, fields: &Fields, dir: &Location, layer: &mut Layer) {
        for path in fields.words("configurations") {
            let file = self.locate_file(dir, &path);
            if let Some(node) = file.and_then(|file| self.configuration(&file, path.origin)) {
                layer.rules.read(&self.notes.read(&node, Severity::Error));
            }
        }
        for path in fields.words("crds") {
            for document in unlisted(self.documents_at(dir, &path).unwrap_or_default()) {
                if !self.schemas.add_given(&document) && !layer.rules.read_definitions(&document) {
                    fields.fail_at(
                        path.origin,
                        format!("the definitions in {path} have too many fields"),
                    );
                }
            }
        }
    }

    /// As in kustomize only the first counts, so an overlay's takes the place of its bases'.
    fn read_openapi(&mut self, openapi: &Fields, dir: &Location) {
        // `version` picks one of kustomize's built-in schemas, and there is only one here.
        let path = openapi.allow(&["path", "version"]).text("path").given();
        let is_first = !self.has_openapi;
        self.has_openapi |= path.is_some() || !openapi.text("version").is_empty();
        let documents = path.and_then(|path| self.documents_at(dir, &path));
        for document in documents.iter().flatten().filter(|_| is_first) {
            self.schemas.add_openapi(document);
            self.shared.read_scopes(document);
        }
    }
}

/// Checks `kind` and `apiVersion`, and returns whether this is a component.
fn read_kind(fields: &Fields, role: Role, dir: &Location, at: Origin) -> bool {
    let is_component = fields.choice("kind", &["Kustomization", "Component"]) == Some("Component");
    let version = if is_component {
        "kustomize.config.k8s.io/v1alpha1"
    } else {
        "kustomize.config.k8s.io/v1beta1"
    };
    if let Some(given) = fields
        .text("apiVersion")
        .given()
        .filter(|given| given.text != version)
    {
        let conflict = invalid(
            given.origin,
            format!("`{given}` is not the apiVersion of this kind"),
        );
        fields.note(conflict.with_hint(format!("write `apiVersion: {version}`")));
    }
    let misplaced = match (role, is_component) {
        (Role::Resource, true) => Some(("is", "list it under `components`")),
        (Role::Component, false) => Some((
            "is not",
            "list it under `resources`, or give it `kind: Component`",
        )),
        _ => None,
    };
    if let Some((verb, hint)) = misplaced {
        fields.note(
            invalid(at, format!("{dir} {verb} a Component"))
                .against(fields.origin)
                .with_hint(hint),
        );
    }
    is_component
}
