//! Which object a reference means.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::doc::{Conflict, Origin, Reason, Text};
use crate::kustomize::id::{Gvk, Id, NO_NAMESPACE};
use crate::kustomize::lookup::listed;
use crate::kustomize::resource::Resource;
use crate::kustomize::set::Resources;
use crate::kustomize::shared::Shared;
use crate::schema::Schemas;

/// Custom kinds that are named across namespaces, and whose CRDs a tree seldom holds.
const CLUSTER_WIDE: [&str; 4] = [
    "ClusterAnalysisTemplate",
    "ClusterIssuer",
    "ClusterTriggerAuthentication",
    "GatewayClass",
];

pub struct Index<'a> {
    pub resources: &'a Resources,
    shared: &'a Shared,
    is_cluster_wide: FxHashMap<&'a Gvk, bool>,
    /// For each name that some object has had earlier, the objects that have or had it.
    by_name: FxHashMap<&'a str, Vec<&'a Resource>>,
    /// The same, and by present namespace.
    by_scope: FxHashMap<(&'a str, &'a str), Vec<&'a Resource>>,
    /// For each namespace that objects had at first, those that they have now.
    moves: FxHashMap<&'a str, FxHashSet<&'a str>>,
    /// Those of the objects that may have been renamed.
    pub kinds: FxHashSet<&'a Gvk>,
}

/// What a field says of the object that it names.
pub struct Named<'n> {
    pub name: &'n str,
    pub at: Origin,
    pub is_kind: &'n dyn Fn(&Gvk) -> bool,
    pub place: Place<'n>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place<'n> {
    /// Within the referrer's reach.
    Unsaid,
    /// As `Unsaid`, and the field will be given the namespace that is found.
    ToBeFilled,
    /// A namespace within the referrer's reach.
    Near(&'n str),
    /// Any namespace.
    Far(&'n str),
}

impl<'a> Index<'a> {
    pub fn new(resources: &'a Resources, shared: &'a Shared, schemas: &Schemas) -> Self {
        let earlier = || resources.iter().flat_map(|(_, it)| &it.earlier);
        let mut index = Self {
            resources,
            shared,
            is_cluster_wide: FxHashMap::default(),
            by_name: earlier().map(|id| (id.name.as_str(), Vec::new())).collect(),
            by_scope: FxHashMap::default(),
            moves: FxHashMap::default(),
            kinds: earlier().map(|id| &id.gvk).collect(),
        };
        for (_, resource) in resources.iter() {
            let id = &resource.id;
            let first = resource.first_id().scope();
            index.moves.entry(first).or_default().insert(id.scope());
            let is_wide = *index
                .is_cluster_wide
                .entry(&id.gvk)
                .or_insert_with(|| is_cluster_wide(id, schemas));
            let scope = if is_wide { NO_NAMESPACE } else { id.scope() };
            for id in resource.ids() {
                if let Some(found) = index.by_name.get_mut(id.name.as_str())
                    && found
                        .last()
                        .is_none_or(|last| !std::ptr::eq(*last, resource))
                {
                    found.push(resource);
                    index
                        .by_scope
                        .entry((&id.name, scope))
                        .or_default()
                        .push(resource);
                }
            }
        }
        index
    }

    /// The namespaces that an object can refer into. None for a cluster-wide one, which sees them all.
    pub fn reach(&self, from: &'a Resource) -> Vec<&'a str> {
        if self.is_cluster_wide[&from.id.gvk] {
            return Vec::new();
        }
        let mut scopes = vec![from.id.scope(), NO_NAMESPACE];
        let subjects = from
            .node
            .get("subjects")
            .filter(|_| from.id.gvk.kind == "RoleBinding");
        let subjects = subjects.into_iter().flat_map(|it| it.items());
        let accounts = subjects.filter(|it| it.str_at(&["kind"]) == Some("ServiceAccount"));
        scopes.extend(accounts.filter_map(|it| it.str_at(&["namespace"])));
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }

    /// The object that `from` means, unless it is outside the render or has always had that name.
    pub fn resolve(
        &self,
        from: &Resource,
        reach: &[&'a str],
        named: &Named,
    ) -> Result<Option<&'a Resource>, Conflict> {
        let mut found = self.candidates(from, reach, named);
        let was_renamed = |it: &Resource| it.earlier.iter().any(|id| id.name == named.name);
        if !found.iter().any(|it| was_renamed(it)) {
            return Ok(None);
        }
        // A right that holds across the cluster is not given on a guess.
        if reach.is_empty() && named.place == Place::ToBeFilled {
            found.retain(|it| was_renamed(it));
        } else {
            let closeness = |it: &Resource| self.shared.common_layer(from.layer, it.layer);
            let closest = found.iter().map(|it| closeness(it)).max();
            found.retain(|it| Some(closeness(it)) == closest);
        }
        prefer(&mut found, |it| it.id.gvk.group.is_empty());
        if matches!(named.place, Place::Unsaid | Place::ToBeFilled) {
            prefer(&mut found, |it| it.id.scope() == from.id.scope());
        }
        for empty_fits in [true, false] {
            if found.len() > 1 {
                found.retain(|it| {
                    same_ending(&it.prefixes, &from.prefixes, empty_fits)
                        && same_ending(&it.suffixes, &from.suffixes, empty_fits)
                });
            }
        }
        prefer(&mut found, |it| it.id.name == named.name);
        let is_same = |it: &&Resource| {
            it.id.name == found[0].id.name
                && (named.place == Place::Unsaid || it.id.scope() == found[0].id.scope())
        };
        if found.iter().all(is_same) {
            return Ok(found.first().copied().filter(|it| was_renamed(it)));
        }
        let message = format!(
            "`{}` is an earlier name of several objects: {}",
            named.name,
            listed(found.iter().copied())
        );
        Err(Conflict::error(Reason::AmbiguousMatch, named.at, message)
            .against(found[0].place())
            .with_hint(
                "refer to one of them by a name that only it has had, or give its `namespace`",
            ))
    }

    fn candidates(&self, from: &Resource, reach: &[&'a str], named: &Named) -> Vec<&'a Resource> {
        let Some((name, everywhere)) = self.by_name.get_key_value(named.name) else {
            return Vec::new();
        };
        let is_kind = |it: &&Resource| it.ids().any(|id| (named.is_kind)(&id.gvk));
        let mut found = Vec::new();
        if reach.is_empty() || matches!(named.place, Place::Far(_)) {
            found.extend(everywhere.iter().copied().filter(is_kind));
        } else {
            for scope in reach {
                // Only a binding's subjects lie in further namespaces.
                let is_own = [from.id.scope(), NO_NAMESPACE].contains(scope);
                let there = self.by_scope.get(&(*name, *scope)).into_iter().flatten();
                let there = there.copied().filter(is_kind);
                found.extend(there.filter(|it| is_own || it.id.gvk.kind == "ServiceAccount"));
            }
        }
        match named.place {
            Place::Unsaid | Place::ToBeFilled => {}
            Place::Far(namespace) => {
                found.retain(|it| it.ids().any(|id| id.scope() == namespace));
                prefer(&mut found, |it| it.id.scope() == namespace);
            }
            // It is read as an object's first namespace if any in sight had it, else as its present one.
            Place::Near(namespace) => {
                let now = self.moves.get(namespace);
                let is_first = now
                    .is_some_and(|now| reach.is_empty() || reach.iter().any(|it| now.contains(it)));
                found.retain(|it| {
                    namespace == if is_first { it.first_id() } else { &it.id }.scope()
                });
            }
        }
        found
    }
}

fn is_cluster_wide(id: &Id, schemas: &Schemas) -> bool {
    id.cluster_scoped
        || CLUSTER_WIDE.contains(&&*id.gvk.kind)
        || schemas.is_cluster_scoped(&id.gvk.api_version(), &id.gvk.kind) == Some(true)
}

/// Keeps those that pass, if any does.
fn prefer(found: &mut Vec<&Resource>, passes: impl Fn(&Resource) -> bool) {
    if found.iter().any(|it| passes(it)) {
        found.retain(|it| passes(it));
    }
}

/// Whether both went through the same outer layers.
fn same_ending(left: &[Text], right: &[Text], empty_fits: bool) -> bool {
    if left.is_empty() || right.is_empty() {
        return empty_fits || left.len() == right.len();
    }
    left.ends_with(right) || right.ends_with(left)
}
