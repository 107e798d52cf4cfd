//! The order of the output: `sortOptions`.

use std::cmp::Reverse;

use super::fields::Fields;
use super::resource::Resource;
use crate::doc::Text;

/// What others depend on comes first.
const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];

/// Webhooks come last, when what serves them exists.
const LAST: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

#[derive(Clone, Debug, Default)]
pub enum Order {
    #[default]
    ByKind,
    ByOwnKinds {
        first: Vec<Text>,
        last: Vec<Text>,
    },
    AsRead,
}

impl Order {
    pub fn read(fields: &Fields) -> Self {
        if !fields.is_given() {
            return Self::default();
        }
        fields
            .allow(&["order", "legacySortOptions"])
            .required("order");
        let own = fields.get("legacySortOptions");
        own.allow(&["orderFirst", "orderLast"]);
        let kinds = |key| own.words(key).into_iter().map(|word| word.text).collect();
        match (fields.choice("order", &["legacy", "fifo"]), own.is_given()) {
            (Some("fifo"), false) => Self::AsRead,
            (Some("fifo"), true) => {
                own.fail("`legacySortOptions` needs `order: legacy`");
                Self::AsRead
            }
            (_, true) => Self::ByOwnKinds {
                first: kinds("orderFirst"),
                last: kinds("orderLast"),
            },
            (_, false) => Self::ByKind,
        }
    }

    pub fn sort(&self, resources: &mut [Box<Resource>]) {
        match self {
            Self::AsRead => {}
            Self::ByKind => sort_by(resources, default_rank),
            Self::ByOwnKinds { first, last } => sort_by(resources, |kind| rank(first, last, kind)),
        }
    }
}

pub fn default_rank(kind: &str) -> usize {
    rank(&FIRST, &LAST, kind)
}

fn rank(first: &[impl AsRef<str>], last: &[impl AsRef<str>], kind: &str) -> usize {
    let late = last
        .iter()
        .rposition(|it| it.as_ref() == kind)
        .map(|place| first.len() + 1 + place);
    late.or_else(|| first.iter().rposition(|it| it.as_ref() == kind))
        .unwrap_or(first.len())
}

/// Within a rank the order is that of one joined text, in which a part that is absent sorts last.
fn sort_by(resources: &mut [Box<Resource>], rank: impl Fn(&str) -> usize) {
    fn or_last(part: &str) -> &str {
        if part.is_empty() { "~" } else { part }
    }
    // Where the kind has a rank of its own, real namespaces precede custom kinds of that name.
    let is_listed = rank("Namespace") != rank("");
    resources.sort_by_cached_key(|resource| {
        let (id, gvk) = (&resource.id, &resource.id.gvk);
        let (group, version, namespace) = (
            or_last(&gvk.group),
            or_last(&gvk.version),
            or_last(&id.namespace),
        );
        let real_namespace = is_listed && gvk.kind == "Namespace" && gvk.group.is_empty();
        let kind = [group, "_", version, "_", &gvk.kind].concat();
        (
            rank(&gvk.kind),
            Reverse(real_namespace),
            kind,
            [namespace, "|", &id.name].concat(),
        )
    });
}
