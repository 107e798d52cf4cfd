//! Whose object it is, and how its fields pass from an earlier manager to us.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use serde_json::{Value, json};

use super::id::MANAGER_PREFIX;
use super::live::{Live, Manager};
use super::{
    Applier, Failure, FailureReason, NAME_LABEL, NAMESPACE_LABEL, Object, Owner, fieldset,
};

/// The server gives this manager all fields of an object that has no managedFields.
pub(super) const UNTRACKED: &str = "before-first-apply";

/// Those who made an object by hand. Other `kubectl-*` managers made edits, which must stay theirs:
/// taking `kubectl-rollout`'s field, and so removing it, would restart the pods.
const ALWAYS_ADOPTED: [&str; 4] = [
    "kubectl-client-side-apply",
    "kubectl",
    "kubectl-create",
    UNTRACKED,
];

const SHARED_ADVICE: &str = "if both Overlays need it, move it to an Overlay of its own and name \
    that in the `dependsOn` of both; else remove it from that Overlay, and it moves here";

pub(super) fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-")
}

/// A program that, like Lamina, keeps and deletes the objects that it made.
struct Tool {
    title: &'static str,
    /// The first is the one to name in `adoptFrom`.
    managers: &'static [&'static str],
    /// A label or annotation that names the owner.
    mark: &'static str,
}

/// A HelmRelease's objects bear Helm's mark too, so Flux comes first.
const TOOLS: [Tool; 4] = [
    Tool {
        title: "the Flux Kustomization",
        managers: &["kustomize-controller"],
        mark: "kustomize.toolkit.fluxcd.io/name",
    },
    Tool {
        title: "the Flux HelmRelease",
        managers: &["helm-controller"],
        mark: "helm.toolkit.fluxcd.io/name",
    },
    Tool {
        title: "the Helm release",
        managers: &["helm", "helm-controller"],
        mark: "meta.helm.sh/release-name",
    },
    Tool {
        title: "the Argo CD application",
        managers: &["argocd-controller", "argocd-application-controller"],
        mark: "argocd.argoproj.io/tracking-id",
    },
];

impl Tool {
    fn mark_on<'l>(&self, live: &'l Live) -> Option<&'l str> {
        live.label(self.mark).or_else(|| live.annotation(self.mark))
    }

    /// A mark that the render has too was merely exported along with the manifest.
    fn claims(&self, live: &Live, object: &Object) -> bool {
        let rendered = ["labels", "annotations"]
            .iter()
            .any(|map| object.body.at(&["metadata", map, self.mark]).is_some());
        (self.mark_on(live).is_some() && !rendered)
            || live.managers.iter().any(|entry| {
                entry.subresource().is_empty() && self.managers.contains(&entry.name())
            })
    }
}

/// What an object that we may write is to us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Ours,
    /// Nobody claims it.
    Free,
    /// `adoptFrom` names its owner, or its owner offers it.
    Ceded,
}

impl Owner {
    pub(super) fn has_labelled(&self, live: &Live) -> bool {
        live.label(NAME_LABEL) == Some(&self.name_label())
            && live.label(NAMESPACE_LABEL) == Some(&self.namespace)
    }
}

impl Applier<'_> {
    pub(super) fn standing(&self, object: &Object, live: &Live) -> Result<Standing, Box<Failure>> {
        if self.owner.has_labelled(live) {
            return Ok(Standing::Ours);
        }
        let named = |manager: &str| self.policy.adopt_from.iter().any(|named| named == manager);
        let refuse = |owner: String, manager: &str, advice: &str| {
            let failure =
                Failure::blocked(FailureReason::OwnedElsewhere, format!("belongs to {owner}"));
            Err(Box::new(Failure {
                owner: Some(manager.to_owned()),
                ..failure.hint(format!("{advice} set `adoptFrom: [{manager}]`"))
            }))
        };
        if let (Some(namespace), Some(name)) = (live.label(NAMESPACE_LABEL), live.label(NAME_LABEL))
        {
            let label_is_theirs = |entry: &&ManagedFieldsEntry| {
                entry.name().starts_with(MANAGER_PREFIX)
                    && entry.fields()["f:metadata"]["f:labels"]
                        .get(format!("f:{NAME_LABEL}"))
                        .is_some()
            };
            let manager = live
                .managers
                .iter()
                .find(label_is_theirs)
                .map(|entry| entry.name().to_owned());
            let manager = manager.unwrap_or_else(|| format!("{MANAGER_PREFIX}{namespace}/{name}"));
            if named(&manager) || live.is_on_offer() {
                return Ok(Standing::Ceded);
            }
            let advice =
                "it moves here once that Overlay has dropped it and acted on that change; or";
            let refusal = refuse(format!("the Overlay {namespace}/{name}"), &manager, advice);
            let id = &object.reference.id;
            // These are often in a base that both use, and taking one only fails the other Overlay.
            if id.is_namespace() || id.is_crd() {
                return refusal.map_err(|failure| Box::new(failure.hint(SHARED_ADVICE)));
            }
            return refusal;
        }
        let mut standing = Standing::Free;
        for tool in TOOLS.iter().filter(|tool| tool.claims(live, object)) {
            let manages =
                |manager: &&&str| live.managers.iter().any(|entry| entry.name() == **manager);
            if tool.managers.iter().any(|manager| named(manager)) {
                standing = Standing::Ceded;
                continue;
            }
            let manager = tool
                .managers
                .iter()
                .find(manages)
                .unwrap_or(&tool.managers[0]);
            let owner = match tool.mark_on(live).and_then(|mark| mark.split(':').next()) {
                Some(name) => format!("{} {name} (field manager {manager})", tool.title),
                None => format!("the field manager {manager}"),
            };
            return refuse(
                owner,
                manager,
                "stop that from managing or deleting it, then",
            );
        }
        Ok(standing)
    }

    /// Whether this manager's fields become ours, on an object that we may write.
    pub(super) fn adopts(&self, manager: &str) -> bool {
        // Another Overlay's entry on an object that isn't its own is left over from a move.
        ALWAYS_ADOPTED.contains(&manager)
            || manager.starts_with(MANAGER_PREFIX)
            || self.policy.adopt_from.iter().any(|named| named == manager)
    }

    /// Whether the entry is ours, or is to be united with ours.
    pub(super) fn takes(&self, entry: &ManagedFieldsEntry) -> bool {
        entry.subresource().is_empty() && self.adopts(entry.name())
    }

    pub(super) fn has_fields_to_adopt(&self, live: &Live) -> bool {
        let manager = self.owner.manager();
        live.managers
            .iter()
            .any(|entry| self.takes(entry) && !entry.is_apply_of(&manager))
    }

    /// Whether a dry run's answer shows no trace of another owner, past or present.
    pub(super) fn is_undisputed(&self, object: &Object, answer: &Live) -> bool {
        !self.has_fields_to_adopt(answer) && !TOOLS.iter().any(|tool| tool.claims(answer, object))
    }
}

/// The managedFields in which `manager` has applied all that the `taken` entries had. A field that
/// another manager shares is never removed, not even by force, so sharing is not enough.
pub(super) fn absorb(
    live: &Live,
    manager: &str,
    taken: impl Fn(&ManagedFieldsEntry) -> bool,
) -> Vec<ManagedFieldsEntry> {
    let is_taken = |entry: &ManagedFieldsEntry| entry.is_apply_of(manager) || taken(entry);
    let (taken, mut entries): (Vec<_>, Vec<_>) = live.managers.iter().cloned().partition(is_taken);
    let mut fields = fieldset::empty();
    for entry in &taken {
        let mut theirs = entry.fields().clone();
        if entry.name() == UNTRACKED {
            disown_what_controllers_add(&mut theirs);
        }
        // Who applied a Secret's `stringData` holds that name, though the keys are in `data`.
        if live.value["kind"] == "Secret"
            && let Some(keys) = theirs
                .as_object_mut()
                .and_then(|set| set.remove("f:stringData"))
        {
            fieldset::unite(&mut fields, &json!({"f:data": keys}));
        }
        fieldset::unite(&mut fields, &theirs);
    }
    // Fields are named as in their entry's version, which the server converts from.
    let Some(model) = live.applied_by(manager).or(taken.first()) else {
        return entries;
    };
    entries.push(ManagedFieldsEntry {
        manager: Some(manager.to_owned()),
        operation: Some("Apply".to_owned()),
        fields_v1: Some(FieldsV1(fields)),
        ..model.clone()
    });
    entries
}

fn disown_what_controllers_add(fields: &mut Value) {
    let added = [
        ("", "f:status"),
        ("/f:metadata", "f:finalizers"),
        ("/f:metadata", "f:ownerReferences"),
        ("/f:spec", "f:volumeName"),
        ("/f:spec", "f:claimRef"),
        (
            "/f:spec/f:template/f:metadata/f:annotations",
            "f:kubectl.kubernetes.io/restartedAt",
        ),
    ];
    for (parent, field) in added {
        if let Some(Value::Object(parent)) = fields.pointer_mut(parent) {
            parent.remove(field);
        }
    }
}
