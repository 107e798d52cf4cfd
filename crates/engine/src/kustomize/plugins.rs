//! `generators`, `transformers` and `validators`: the built-in plugins, configured by objects.

use super::field_spec::FieldSpec;
use super::fields::{Fields, Word, invalid, scalars_to_text};
use super::generate::{self, Generated};
use super::layer::{Layer, Part, Step};
use super::loader::Loader;
use super::replace::Replacements;
use super::resource::Resource;
use super::transform::{Affix, Images, Namespace, Pairs, Patch, Replicas, Transform, ValueAdd};
use crate::doc::{Origin, Severity, did_you_mean};
use crate::files::Location;

const GENERATORS: [(&str, &[&str]); 4] = [
    ("ConfigMapGenerator", &generate::DATA_FIELDS),
    ("SecretGenerator", &generate::DATA_FIELDS),
    ("HelmChartInflationGenerator", &generate::CHART_FIELDS),
    (
        "IAMPolicyGenerator",
        &["cloud", "kubernetesService", "serviceAccount"],
    ),
];

const TRANSFORMERS: [(&str, &[&str]); 14] = [
    ("AnnotationsTransformer", &["annotations", "fieldSpecs"]),
    ("HashTransformer", &[]),
    ("ImageTagTransformer", &["imageTag", "fieldSpecs"]),
    ("LabelTransformer", &["labels", "fieldSpecs"]),
    (
        "NamespaceTransformer",
        &["fieldSpecs", "unsetOnly", "setRoleBindingSubjects"],
    ),
    ("PatchJson6902Transformer", &["target", "path", "jsonOp"]),
    ("PatchStrategicMergeTransformer", &["paths", "patches"]),
    ("PatchTransformer", &Patch::FIELDS),
    (
        "PrefixSuffixTransformer",
        &["prefix", "suffix", "fieldSpecs"],
    ),
    ("PrefixTransformer", &["prefix", "fieldSpecs"]),
    ("ReplacementTransformer", &["replacements"]),
    ("ReplicaCountTransformer", &["replica", "fieldSpecs"]),
    ("SuffixTransformer", &["suffix", "fieldSpecs"]),
    (
        "ValueAddTransformer",
        &["value", "targets", "targetFilePath"],
    ),
];

impl Loader<'_> {
    /// Paths in a plugin's settings start from `dir`, that of the kustomization file `own`.
    pub(super) fn read_plugins(
        &mut self,
        fields: &Fields,
        dir: &Location,
        own: &Location,
        layer: &mut Layer,
    ) {
        for (file, config) in self.plugin_configs(&fields.words("generators"), dir, own) {
            let Some(fields) = self.plugin_fields(&config, &GENERATORS) else {
                continue;
            };
            let id = &config.id;
            let provenance =
                self.provenance
                    .of_generator(&file, &id.gvk.kind, &id.name, &id.namespace);
            let generated = self
                .generator_plugin(&id.gvk.kind, &fields, dir)
                .unwrap_or_default();
            layer.generated.extend(
                generated
                    .into_iter()
                    .map(|it| it.with_provenance(&provenance)),
            );
        }
        let transformers = self.plugin_steps(&fields.words("transformers"), dir, own);
        layer
            .steps
            .extend(transformers.into_iter().map(|(_, step)| step));
        layer.validators = self.plugin_steps(&fields.words("validators"), dir, own);
    }

    fn plugin_steps(
        &mut self,
        entries: &[Word],
        dir: &Location,
        own: &Location,
    ) -> Vec<(Origin, Step)> {
        let mut steps = Vec::new();
        for (file, config) in self.plugin_configs(entries, dir, own) {
            let Some(fields) = self.plugin_fields(&config, &TRANSFORMERS) else {
                continue;
            };
            let id = &config.id;
            let provenance = self
                .provenance
                .of_transformer(&file, &id.gvk.kind, &id.name, &id.namespace)
                .into();
            let transform = self.transformer_plugin(&id.gvk.kind, &fields, dir);
            steps.extend(transform.map(|transform| {
                (
                    fields.origin,
                    Step {
                        transform,
                        provenance,
                    },
                )
            }));
        }
        steps
    }

    /// Each entry is the settings themselves, a file of them, or a kustomization that builds them.
    /// Those written in place come first, as in kustomize.
    fn plugin_configs(
        &mut self,
        entries: &[Word],
        dir: &Location,
        own: &Location,
    ) -> Vec<(Location, Box<Resource>)> {
        let (inline, paths): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| is_inline(entry));
        let mut configs = Vec::new();
        for entry in inline {
            let documents = self.inline_documents(entry).unwrap_or_default();
            configs.extend(
                self.objects(documents, dir)
                    .into_iter()
                    .map(|it| (own.clone(), it)),
            );
        }
        for path in paths {
            let objects = match self.part(dir, path) {
                Some(Part::Objects(objects)) => objects,
                Some(Part::Layer(layer)) if self.settle() => layer
                    .evaluate(&mut self.shared, self.schemas, self.session)
                    .resources
                    .into_vec(),
                _ => continue,
            };
            let file = |config: &Resource| config.file.as_deref().unwrap_or(own).clone();
            configs.extend(objects.into_iter().map(|it| (file(&it), it)));
        }
        configs
            .iter_mut()
            .for_each(|(_, config)| scalars_to_text(&mut config.node, &self.session.sources));
        configs
    }

    fn plugin_fields<'c>(
        &mut self,
        config: &'c Resource,
        known: &[(&str, &[&str])],
    ) -> Option<Fields<'c>> {
        let (gvk, at) = (&config.id.gvk, config.node.origin);
        if !gvk.group.is_empty() || gvk.version != "builtin" {
            let message = format!(
                "{} is an exec or container plugin, and Lamina runs no plugins but the built-in ones",
                gvk.kind
            );
            return self.fail(invalid(at, message).with_hint("run it beforehand and list its output under `resources`; a built-in one has `apiVersion: builtin`"));
        }
        let Some((_, own)) = known.iter().find(|(kind, _)| gvk.kind == *kind) else {
            let kinds = Vec::from_iter(known.iter().map(|(kind, _)| *kind));
            let hint = Some(did_you_mean(&gvk.kind, kinds.iter().copied()))
                .filter(|hint| !hint.is_empty());
            let conflict = invalid(
                at,
                format!("{} is not a built-in plugin that can stand here", gvk.kind),
            );
            return self
                .fail(conflict.with_hint(
                    hint.unwrap_or_else(|| format!("there are: {}", kinds.join(", "))),
                ));
        };
        let fields = self.notes.read(&config.node, Severity::Warning);
        fields.allow(&[&["apiVersion", "kind", "metadata"], *own].concat());
        Some(fields)
    }

    fn generator_plugin(
        &mut self,
        kind: &str,
        fields: &Fields,
        dir: &Location,
    ) -> Option<Vec<Generated>> {
        match kind {
            "HelmChartInflationGenerator" => self.chart(fields, fields, dir),
            "IAMPolicyGenerator" => Some(vec![generate::workload_identity(
                fields,
                self.settings.trace,
            )?]),
            _ => Some(vec![self.data_object(
                kind == "SecretGenerator",
                fields,
                None,
                dir,
            )?]),
        }
    }

    fn transformer_plugin(
        &mut self,
        kind: &str,
        fields: &Fields,
        dir: &Location,
    ) -> Option<Box<dyn Transform>> {
        let specs = FieldSpec::read_list(&fields.get("fieldSpecs"));
        Some(match kind {
            "AnnotationsTransformer" => Box::new(Pairs::plugin(fields, "annotations", specs)),
            "LabelTransformer" => Box::new(Pairs::plugin(fields, "labels", specs)),
            "HashTransformer" => Box::new(generate::HashNames),
            "ImageTagTransformer" => Box::new(Images::read(&[fields.get("imageTag")], Some(specs))),
            "NamespaceTransformer" => Box::new(Namespace::plugin(fields, specs)?),
            "PatchJson6902Transformer" => Box::new(Patch::read_json(fields, "jsonOp", dir, self)?),
            "PatchStrategicMergeTransformer" => {
                let entries = fields
                    .words("paths")
                    .into_iter()
                    .chain(fields.text("patches").given());
                Box::new(Patch::read_strategic(&Vec::from_iter(entries), dir, self))
            }
            "PatchTransformer" => Box::new(Patch::read(fields, "transformers", dir, self)?),
            "ReplacementTransformer" => {
                Box::new(Replacements::read(&fields.get("replacements"), dir, self))
            }
            "ReplicaCountTransformer" => {
                Box::new(Replicas::read(&fields.get("replica"), Some(specs))?)
            }
            "ValueAddTransformer" => Box::new(ValueAdd::read(fields, dir, self)?),
            _ => {
                if specs.is_empty() {
                    fields
                        .fail("`fieldSpecs` is missing; for names it is `[{path: metadata/name}]`");
                }
                let prefix = fields
                    .text("prefix")
                    .given()
                    .map(|it| Affix::prefix(it, Some(specs.clone())));
                let suffix = fields
                    .text("suffix")
                    .given()
                    .map(|it| Affix::suffix(it, Some(specs)));
                Box::new(Vec::from_iter(prefix.into_iter().chain(suffix)))
            }
        })
    }
}

/// Whether an entry that may be a path or a document is the document.
pub fn is_inline(entry: &str) -> bool {
    entry.trim_end().contains('\n') || entry.starts_with('{')
}
