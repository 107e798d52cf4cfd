//! Generators: objects made from literals, files and charts, and how they join the others.

mod data;
mod env_file;
mod hash;
mod helm;
mod helm_dependencies;
mod helm_made_up;
mod helm_process;
mod helm_release;
mod helm_values;

use super::fields::Fields;
use super::loader::Loader;
use super::lookup;
use super::resource::{Cause, Resource};
use super::set::Resources;
use super::shared::Shared;
use crate::doc::{Conflict, Entry, Map, Node, Origin, Reason, Session, Text, Value};
use crate::files::Location;
use crate::schema::Schemas;
use crate::upstream::Applied;
use crate::yaml::spelling::as_typed;

pub use data::{FIELDS as DATA_FIELDS, wrapped_base64};
pub use hash::{HashNames, NEEDS_HASH, hash_names, without_hash};
pub use helm::CHART_URL;
pub use helm::FIELDS as CHART_FIELDS;
pub use helm_made_up::{made_up_paths, mark_made_up};
pub use helm_process::Helm;
pub use helm_release::Values;

const KEPT_ENTRY_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Behavior {
    Create,
    Merge,
    Replace,
}

pub struct Generated {
    resource: Box<Resource>,
    behavior: Behavior,
    cause: Cause,
}

impl Loader<'_> {
    pub(super) fn read_generators(
        &mut self,
        fields: &Fields,
        dir: &Location,
        file: &Location,
        generated: &mut Vec<Generated>,
    ) {
        let shared = fields.get("generatorOptions");
        shared.allow(&data::OPTIONS);
        for (key, plugin, is_secret) in [
            ("configMapGenerator", "ConfigMapGenerator", false),
            ("secretGenerator", "SecretGenerator", true),
        ] {
            for entry in fields.list(key) {
                entry.allow(&data::FIELDS[usize::from(!is_secret)..]);
                let object = self.data_object(is_secret, &entry, Some(&shared), dir);
                generated.extend(object.map(|it| {
                    it.with_provenance(&self.provenance.of_generator(file, plugin, "", ""))
                }));
            }
        }
        for object in self.charts(fields, dir) {
            generated.push(object.with_provenance(&self.provenance.of_generator(
                file,
                "HelmChartInflationGenerator",
                "",
                "",
            )));
        }
    }
}

impl Generated {
    pub fn with_provenance(mut self, provenance: &Text) -> Self {
        self.resource.provenance = provenance.clone();
        self
    }

    pub fn in_layer(mut self, layer: usize) -> Self {
        self.resource.layer = layer;
        self
    }

    pub fn add_to(
        self,
        resources: &mut Resources,
        shared: &mut Shared,
        schemas: &Schemas,
        session: &mut Session,
    ) {
        let (id, at) = (&self.resource.id, self.cause.origin);
        let found = resources.known_as(id);
        match (self.behavior, found.first()) {
            (Behavior::Create, None) => resources.push(self.resource),
            (Behavior::Create, Some(first)) => session.report(
                Conflict::error(
                    Reason::DuplicateResource,
                    at,
                    format!("{id} is generated, and exists already"),
                )
                .on(id.object())
                .against(resources[*first].node.origin)
                .with_hint(
                    "rename one, or give a generator `behavior: merge` or `behavior: replace`",
                ),
            ),
            _ => {
                if let Some(position) =
                    session.check(lookup::only(&found, id, "the generator", at, resources))
                {
                    // Each makes the old object's maps anew, so many on one would cost the square.
                    let kept = self
                        .kept()
                        .iter()
                        .filter_map(|it| resources[position].node.at(it));
                    let entries = kept.map(|it| it.entries().len()).sum();
                    if !shared.may_add(KEPT_ENTRY_BYTES, entries, at, session) {
                        return;
                    }
                    if let Some(all) = &mut shared.applied {
                        let (old, merges) =
                            (&resources[position], self.behavior == Behavior::Merge);
                        let (new, id) = (&self.resource.node, old.first_id().object());
                        all.push(
                            Applied::generator(new, &old.node, merges, schemas).first_known_as(id),
                        );
                    }
                    resources.update(position, |old| self.take_over(old, session));
                }
            }
        }
    }

    /// The old object keeps its identity, labels and annotations, and on a merge its data.
    fn kept(&self) -> &'static [&'static [&'static str]] {
        const ALL: &[&[&str]] = &[
            &["metadata", "labels"],
            &["metadata", "annotations"],
            &["data"],
            &["binaryData"],
        ];
        if self.behavior == Behavior::Merge {
            ALL
        } else {
            &ALL[..2]
        }
    }

    fn take_over(self, old: &mut Resource, session: &mut Session) {
        let kept = self.kept();
        let Self {
            resource,
            behavior,
            cause,
        } = self;
        let mut new = resource.node;
        for path in kept {
            carry_over(&old.node, &mut new, path, session);
        }
        if let Some(metadata) = new.ensure_map(&["metadata"], cause.origin) {
            for key in ["name", "namespace"] {
                metadata.remove(key);
                metadata.extend(
                    old.node
                        .at(&["metadata", key])
                        .map(|node| Entry::new(key, node.clone())),
                );
            }
        }
        if behavior == Behavior::Merge {
            session.conflicts.extend(losses(old, &new, cause.origin));
        }
        if behavior == Behavior::Replace {
            old.provenance = resource.provenance;
        }
        old.hashed_by = old.hashed_by.and(resource.hashed_by);
        old.edit(cause, |object| *object = new);
    }
}

/// Adds the entries of the old map at `path` that the new one lacks, as text.
fn carry_over(old: &Node, new: &mut Node, path: &[&str], session: &Session) {
    let mut all = std::collections::BTreeMap::new();
    for entry in [old, &*new]
        .into_iter()
        .filter_map(|it| it.at(path)?.as_map())
        .flatten()
    {
        let text = Value::Str(as_typed(&entry.node, &session.sources));
        all.insert(
            entry.key.clone(),
            Entry {
                node: Node::new(text, entry.node.origin),
                ..entry.clone()
            },
        );
    }
    let Some((key, above)) = path.split_last() else {
        return;
    };
    let origin = old.at(path).unwrap_or(new).origin;
    match new.ensure_map(above, origin) {
        Some(parent) if all.is_empty() => parent.remove(key),
        Some(parent) => parent.insert(*key, Node::map(all.into_values().collect(), origin)),
        None => None,
    };
}

/// kustomize's merge forgets these. Keeping them would change the hash and restart pods, so the
/// result is the same, and the loss is reported.
fn losses(old: &Resource, new: &Node, at: Origin) -> Vec<Conflict> {
    let mut found = Vec::new();
    let mut lose = |lost: &Node, what: &str, hint: String| {
        let conflict = Conflict::warning(
            Reason::ImplicitNull,
            at,
            format!("`behavior: merge` drops the base's {what}"),
        );
        found.push(
            conflict
                .on(old.id.object())
                .against(lost.origin)
                .with_hint(hint),
        );
    };
    if let Some(lost) = old
        .node
        .get("stringData")
        .filter(|it| it.fields().next().is_some())
    {
        lose(
            lost,
            "`stringData`",
            "change this Secret with a patch instead".into(),
        );
    }
    if let Some(lost) = old
        .node
        .get("type")
        .filter(|_| new.get("type").is_some_and(|it| it.origin == at))
        && let Some(kind) = lost.as_str().filter(|kind| *kind != "Opaque")
    {
        lose(lost, "`type`", format!("write `type: {kind}` here too"));
    }
    found
}

fn object(kind: &'static str, metadata: Map, at: Origin) -> Map {
    let text = |text| Node::string(Text::new_static(text), at);
    Map::from_iter([
        Entry::new("apiVersion", text("v1")),
        Entry::new("kind", text(kind)),
        Entry::new("metadata", Node::map(metadata, at)),
    ])
}

/// The IAMPolicyGenerator plugin: a ServiceAccount for GKE's workload identity.
pub fn workload_identity(fields: &Fields, traced: bool) -> Option<Generated> {
    fields.choice("cloud", &["gke"]);
    let (ours, theirs) = (
        fields.get("kubernetesService"),
        fields.get("serviceAccount"),
    );
    let name = ours.allow(&["name", "namespace"]).required("name")?;
    let account = theirs.allow(&["name", "projectId"]).required("name")?;
    let address = format!(
        "{account}@{}.iam.gserviceaccount.com",
        theirs.required("projectId")?
    );
    let link = Entry::new(
        "iam.gke.io/gcp-service-account",
        Node::string(address, account.origin),
    );
    let annotations = Node::map(Map::from_iter([link]), account.origin);
    let mut metadata = Map::from_iter([
        Entry::new("name", name.node()),
        Entry::new("annotations", annotations),
    ]);
    metadata.extend(
        ours.text("namespace")
            .given()
            .map(|it| Entry::new("namespace", it.node())),
    );
    let cause = Cause::new("generators", fields.origin);
    let node = Node::map(
        object("ServiceAccount", metadata, cause.origin),
        cause.origin,
    );
    Some(Generated {
        resource: Resource::new(node, cause, traced),
        behavior: Behavior::Create,
        cause,
    })
}
