//! Tells whether a refused dry run only lacks something that the same render brings.

use lamina_plan::{Action, Health, ObjectKey, Observed, Stage, Verdict};

use crate::cluster::{ApiError, Reader};
use crate::inputs::{Desired, Object};

/// The kinds whose absence makes the server refuse an object that names them.
const REFERRED_TO: [(&str, &str); 5] = [
    ("rbac.authorization.k8s.io", "Role"),
    ("rbac.authorization.k8s.io", "ClusterRole"),
    ("", "ServiceAccount"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("node.k8s.io", "RuntimeClass"),
];

/// Whether the object's Namespace or CRD is yet to be created or established, so that a dry run is futile.
pub fn lacks_foundation(object: &Object, observed: &Observed) -> bool {
    let is_lacking = |id: &ObjectKey| {
        let change = observed.objects.get(id).and_then(Verdict::change);
        change.is_some_and(|it| it.action == Action::Create)
            || observed
                .health
                .get(id)
                .is_some_and(|it| *it != Health::Healthy)
    };
    object.foundations().any(|id| is_lacking(&id))
}

/// Whether a webhook is down whose Service is in the render.
pub fn is_own_webhook(error: &ApiError, desired: &Desired) -> bool {
    let mut services = desired.objects.keys().filter(|id| id.is("", "Service"));
    error.is_of_unreached_webhook()
        && services.any(|id| {
            error
                .message()
                .contains(&format!("//{}.{}.svc", id.name, id.namespace))
        })
}

/// The stage at which a refused dry run is worth another try, if the render holds the cure.
pub fn cure(
    object: &Object,
    error: &ApiError,
    desired: &Desired,
    observed: &Observed,
    reader: &Reader,
) -> Option<Stage> {
    let differs = |verdict: &Verdict| matches!(verdict, Verdict::Differs(_));
    let is_pending = |id: &ObjectKey| observed.objects.get(id).is_some_and(differs);
    if is_own_webhook(error, desired) {
        // Otherwise a broken webhook would block the very change that mends it.
        return observed
            .objects
            .values()
            .any(differs)
            .then_some(Stage::Intercepted);
    }
    let awaits_crd = |crd| is_pending(crd) || reader.is_settling(&object.id().group);
    let lacks_namespace = error.is_missing_namespace() && lacks_foundation(object, observed);
    if lacks_namespace
        || object
            .crd
            .as_ref()
            .is_some_and(|crd| awaits_crd(crd) || lacks_foundation(object, observed))
    {
        return Some(Stage::Prerequisites);
    }
    let is_lack = matches!(error.code(), 403 | 404) && !error.is_denial();
    let words = error
        .message()
        .split(['"', '/', ' '])
        .map(|it| it.trim_end_matches(':'));
    let named = words.flat_map(|name| {
        let places = REFERRED_TO
            .into_iter()
            .flat_map(|kind| [(kind, ""), (kind, object.id().namespace.as_str())]);
        places.map(move |((group, kind), namespace)| ObjectKey::new(group, kind, namespace, name))
    });
    named
        .filter(|id| is_lack && is_pending(id))
        .map(|id| Stage::of(&id).next())
        .max()
}
