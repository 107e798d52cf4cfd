//! Makes each field that names another object follow that object's renames.

mod index;
mod referrer;
mod table;

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::id::Gvk;
use super::resource::Cause;
use super::rules::{Form, Reference};
use super::set::Resources;
use super::shared::Shared;
use super::{order, tables};
use crate::doc::{Conflict, Node, Session};
use crate::schema::{self, Schemas};
use index::Index;
use referrer::Referrer;

pub fn follow(
    resources: &mut Resources,
    custom: &[Reference],
    shared: &Shared,
    schemas: &Schemas,
    session: &mut Session,
) {
    if resources.iter().all(|(_, it)| it.earlier.is_empty()) {
        return;
    }
    // The objects are edited in place, while the index reads what stands in for them.
    let mut nodes = Vec::from_iter(resources.iter_mut().map(|it| {
        let stand_in = stand_in(&it.node);
        (std::mem::replace(&mut it.node, stand_in), None)
    }));
    let index = Index::new(resources, shared, schemas);
    let is_renamed = |target: &Gvk| index.kinds.iter().any(|kind| target.selects(kind));
    let in_pods = LazyCell::new(|| table::references(&Gvk::fixed("", "", "pod"), &is_renamed));
    let mut by_kind = FxHashMap::default();
    for ((_, resource), (node, renamed_at)) in resources.iter().zip(&mut nodes) {
        let gvk = &resource.first_id().gvk;
        let (references, is_custom) = by_kind.entry(gvk).or_insert_with(|| {
            let mut all = table::references(gvk, &is_renamed);
            let configured = custom.iter().filter(|it| it.field.gvk.selects(gvk));
            all.extend(configured.filter(|it| is_renamed(&it.target)).cloned());
            all.sort_by_key(|it| (it.form != Form::Name, order::default_rank(&it.target.kind)));
            (
                all,
                schema::is_cluster_scoped(&gvk.api_version(), &gvk.kind).is_none(),
            )
        });
        let mut referrer = Referrer::new(resource, &index);
        let mut update = |node: &mut Node, references: &[Reference]| {
            let failures = references
                .iter()
                .filter_map(|it| referrer.update(node, it).err());
            session
                .conflicts
                .extend(failures.map(|it: Conflict| it.on(resource.id.object())));
        };
        update(node, references);
        if let Some(path) = tables::pod_spec(&gvk.kind).filter(|_| !*is_custom) {
            let pod = path.split('/').try_fold(node, Node::get_mut);
            pod.into_iter().for_each(|pod| update(pod, &in_pods));
        } else if *is_custom && holds_pod_spec(node) {
            each_pod_spec(node, &mut |pod| update(pod, &in_pods));
        }
        *renamed_at = referrer.renamed_at;
    }
    for (resource, (node, renamed_at)) in resources.iter_mut().zip(nodes) {
        resource.node = node;
        if let Some(origin) = renamed_at {
            resource.note_edit(Cause::new("name reference", origin));
        }
    }
}

/// All that references go by: `metadata`, and the whole of a binding or an admission policy.
fn stand_in(object: &Node) -> Node {
    let paths: [&[&str]; 3] = [
        &["subjects"],
        &["spec", "policyName"],
        &["spec", "paramKind"],
    ];
    if paths.iter().any(|path| object.at(path).is_some()) {
        return object.clone();
    }
    let metadata = object.as_map().and_then(|it| it.entry("metadata"));
    Node::map(metadata.cloned().into_iter().collect(), object.origin)
}

fn holds_pod_spec(object: &Node) -> bool {
    let mut found = false;
    object.walk(&mut |node| found |= schema::is_pod_spec(node));
    found
}

fn each_pod_spec(node: &mut Node, visit: &mut impl FnMut(&mut Node)) {
    if schema::is_pod_spec(node) {
        visit(node);
    }
    node.children_mut()
        .for_each(|child| each_pod_spec(child, visit));
}
