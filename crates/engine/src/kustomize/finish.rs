//! What is done once, after the outermost layer.

use super::layer::Layer;
use super::manifests::require_identity;
use super::resource::{Cause, Objects, Resource};
use super::set::Resources;
use super::shared::Shared;
use super::{build_metadata, generate, references, vars};
use crate::doc::{Conflict, FieldPath, Node, Origin, Reason, Segment, Session, Value, local_mark};
use crate::schema::Schemas;
use crate::yaml::spelling::as_typed;

/// Notes that KRM tools leave for each other, and kustomize removes.
const TOOL_ANNOTATIONS: [&str; 11] = [
    "config.kubernetes.io/path",
    "config.kubernetes.io/index",
    "config.k8s.io/id",
    "internal.config.kubernetes.io/path",
    "internal.config.kubernetes.io/index",
    "internal.config.kubernetes.io/id",
    "internal.config.kubernetes.io/seqindent",
    "internal.config.kubernetes.io/generatorBehavior",
    generate::NEEDS_HASH,
    build_metadata::ORIGIN,
    build_metadata::TRANSFORMATIONS,
];

/// Evaluates the outermost layer, and returns its objects in the order of the output.
/// `before_hash` gets each of them while its content may still change its name.
pub fn finish(
    layer: Layer,
    shared: &mut Shared,
    schemas: &mut Schemas,
    session: &mut Session,
    before_hash: &mut dyn FnMut(&mut Resource, &mut Session),
) -> Objects {
    let output = layer.output.clone();
    let mut built = layer.evaluate(shared, schemas, session);
    for resource in built
        .resources
        .iter_mut()
        .filter(|it| local_mark(&it.node).is_none())
    {
        before_hash(resource, session);
    }
    generate::hash_names(&mut built.resources, session);
    built.resources.check_unique(None, session);
    references::follow(
        &mut built.resources,
        &built.rules.references,
        shared,
        schemas,
        session,
    );
    vars::expand(&built.vars, &mut built.resources, &built.rules, session);

    let mut resources = built.resources.into_vec();
    resources.retain(|resource| {
        let mark = local_mark(&resource.node);
        mark.inspect(|at| resource.note_dropped("marked as local-config", *at, session))
            .is_none()
    });
    output.order.sort(&mut resources);
    for resource in &mut resources {
        session.check(require_identity(&resource.node, &resource.id));
        tidy_annotations(resource, session);
        output.metadata.add_to(resource);
    }
    resources
}

/// Reports the objects that the step at `renamed_at` has given one identity.
pub fn unique(resources: Objects, renamed_at: Origin, session: &mut Session) -> Objects {
    let mut all = Resources::default();
    all.extend(resources);
    all.check_unique(Some(renamed_at), session);
    all.into_vec()
}

/// As in kustomize, every annotation becomes the text that was typed, and an empty map goes.
fn tidy_annotations(resource: &mut Resource, session: &mut Session) {
    let Some(annotations) = resource.node.at(&["metadata", "annotations"]) else {
        return;
    };
    let is_tidy =
        |(key, value): (&str, &Node)| value.as_str().is_some() && !TOOL_ANNOTATIONS.contains(&key);
    if annotations.fields().next().is_some() && annotations.fields().all(is_tidy) {
        return;
    }
    let mut tidy = annotations.clone();
    let mut misshapen = Vec::new();
    match tidy.as_map_mut() {
        Some(map) => {
            map.retain(|entry| !TOOL_ANNOTATIONS.contains(&entry.key.as_str()));
            for entry in map.iter_mut() {
                if !entry.node.is_scalar() {
                    misshapen.push((Some(entry.key.clone()), entry.node.clone()));
                }
                entry.node.value = Value::Str(as_typed(&entry.node, &session.sources));
            }
        }
        None if annotations.items().is_empty()
            && annotations.scalar_text().unwrap_or_default().is_empty() => {}
        None => misshapen.push((None, annotations.clone())),
    }
    for (key, node) in misshapen {
        let mut path = FieldPath::parse("metadata.annotations");
        path.0.extend(key.map(Segment::Key));
        let message = format!(
            "annotations are a map of strings, so the content of {} here is dropped",
            node.type_name()
        );
        let conflict = Conflict::warning(Reason::TypeMismatch, node.origin, message);
        session.report(
            conflict
                .on(resource.id.object())
                .in_field(path)
                .with_hint("write `key: \"value\"`, with the quotes"),
        );
    }
    resource.edit(Cause::new("annotations as text", tidy.origin), |object| {
        let metadata = object.get_mut("metadata")?.as_map_mut()?;
        if tidy.fields().next().is_some() {
            metadata.insert("annotations", tidy)
        } else {
            metadata.remove("annotations")
        }
    });
}
