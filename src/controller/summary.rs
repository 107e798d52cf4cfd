//! What the index keeps of each Overlay, whichever shard serves it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lamina_plan::{Claims, Gap, NAME_LABEL, ObjectKey, Owner, Peer, Revisions, SET_OWNER};
use smol_str::SmolStr;

use super::Options;
use super::index::Address;
use crate::api::condition::{HEALTHY, MERGED, READY, STALLED};
use crate::api::{FluxKind, Mode, Overlay, OverlayStatus, Reason, SourceStatus};
use crate::cluster::Identity;
use crate::source::Repository;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub peer: Arc<Peer>,
    /// When the watch last delivered a change of that.
    pub news_at: Option<SystemTime>,
    pub generation: Option<i64>,
    /// Not in `Preview`, nor being deleted.
    pub takes_objects: bool,
    pub is_deleted: bool,
    pub service_account: Option<String>,
    /// Where its claims are, if that is another cluster; empty before it has reached that.
    pub cluster: Option<SmolStr>,
    pub has_kubeconfig: bool,
    /// The objects that have left its render, and when the last one did.
    pub marks: Claims,
    pub last_mark: Option<Timestamp>,
    pub applied: Revisions,
    pub depends_on: Vec<Owner>,
    /// The reason of `Ready`, for whichever spec.
    pub reason: Option<Reason>,
    /// For its latest spec.
    pub is_ready: bool,
    pub is_healthy: bool,
    pub is_pinned: bool,
    pub suspended_until: Option<Timestamp>,
    pub has_rollout: bool,
    pub is_of_a_set: bool,
    pub step: Option<Box<Step>>,
}

/// An Overlay's place in a set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub set: Address,
    pub wave: i32,
}

fn set_of(overlay: &Overlay) -> Option<&String> {
    let owner = overlay.labels().get(NAME_LABEL);
    owner.filter(|it| it.starts_with(SET_OWNER))
}

impl Step {
    fn of(overlay: &Overlay) -> Option<Self> {
        Some(Self {
            set: Address::new(overlay.metadata.namespace.as_ref()?, set_of(overlay)?),
            wave: overlay.annotation("lamina.dev/wave")?.trim().parse().ok()?,
        })
    }
}

impl Summary {
    /// `edited_at` counts if the status does not answer the spec.
    pub fn of(overlay: &Overlay, options: &Options, edited_at: SystemTime) -> Self {
        let (name, blank) = (overlay.owner(), OverlayStatus::default());
        let status = overlay.status.as_ref().unwrap_or(&blank);
        let (marked, listed): (Vec<_>, Vec<_>) =
            status.entries().iter().partition(|it| it.left_at.is_some());
        let key = |id: &String| ObjectKey::from_inventory_id(id);
        // A status that does not say what it was made from answers nothing.
        let is_answered = status.observed_generation == overlay.metadata.generation
            && status.observed_inputs.is_some();
        let service_account = service_account(overlay, options);
        let has_kubeconfig = overlay.spec.kube_config.is_some();
        let is_unreached = status.reason(READY) == Some(Reason::ClusterUnavailable);
        let peer = Peer {
            has_account: service_account.is_some() || has_kubeconfig,
            is_served: status.observed_generation > Some(0),
            edited_at: (!is_answered).then_some(edited_at),
            inputs: inputs(&name, status.observed_inputs.as_ref()),
            revisions: revisions(overlay, &status.sources),
            claims: status
                .claims
                .iter()
                .chain(listed.iter().map(|it| &it.id))
                .filter_map(key)
                .collect(),
            are_claims_cut: status.claims_truncated,
            unread: (status.unread_since.as_ref()).map(|it| (it.0.into(), gap(status))),
            name,
        };
        let last_mark = marked
            .iter()
            .filter_map(|it| it.left_at.as_ref())
            .map(|it| it.0)
            .max();
        let applied = status.sources.iter().filter_map(|it| {
            Some((
                it.reference.as_deref()?,
                it.applied_revision.as_deref().map(content),
            ))
        });
        Self {
            takes_objects: overlay.spec.mode != Mode::Preview && !overlay.is_deleted(),
            marks: marked.iter().filter_map(|it| key(&it.id)).collect(),
            last_mark,
            is_deleted: overlay.is_deleted(),
            applied: Revisions::new(applied, []),
            depends_on: dependencies(overlay),
            reason: status.reason(READY),
            is_healthy: status.reason(HEALTHY) == Some(Reason::Succeeded),
            has_rollout: status.rollout.is_some(),
            is_of_a_set: set_of(overlay).is_some(),
            step: Step::of(overlay).map(Box::new),
            is_pinned: overlay.pin().is_some(),
            is_ready: overlay.is_ready() && is_answered,
            suspended_until: overlay
                .suspension(Timestamp::MIN)
                .map(|it| it.until.unwrap_or(Timestamp::MAX)),
            peer: Arc::new(peer),
            news_at: None,
            generation: overlay.metadata.generation,
            service_account,
            cluster: overlay
                .cluster()
                .or(is_unreached.then_some(""))
                .map(Into::into),
            has_kubeconfig,
        }
    }
}

fn gap(status: &OverlayStatus) -> Gap {
    match (status.reason(MERGED), status.condition(STALLED)) {
        (Some(Reason::Succeeded), _) => Gap::Children,
        (_, None) => Gap::Retrying,
        (_, Some(_)) => Gap::Broken,
    }
}

/// From the form of `status.observedInputs`.
pub fn inputs(owner: &Owner, observed: Option<&BTreeMap<String, String>>) -> Vec<(ObjectKey, u64)> {
    let input = |(id, version): (&String, &String)| {
        let (kind, name) = id.split_once('/')?;
        let (namespace, name) = name.split_once('/').unwrap_or((&owner.namespace, name));
        let group = match kind {
            "ConfigMap" | "Secret" => "",
            _ => FluxKind::GROUP,
        };
        let id = ObjectKey::new(group, kind, namespace, name);
        Some((id, version.parse().ok()?))
    };
    let mut inputs = Vec::from_iter(observed.into_iter().flatten().filter_map(input));
    inputs.shrink_to_fit();
    inputs
}

/// The account in this cluster. With a kubeconfig, the spec names one in the other.
pub fn service_account(overlay: &Overlay, options: &Options) -> Option<String> {
    let named = overlay.spec.service_account_name.clone();
    named
        .filter(|_| overlay.spec.kube_config.is_none())
        .or(options.default_service_account.clone())
}

pub fn identity(owner: &Owner, service_account: Option<String>) -> Identity {
    let namespace = owner.namespace.to_string();
    match service_account {
        Some(name) => Identity::ServiceAccount { namespace, name },
        None => Identity::Confined { namespace },
    }
}

pub fn revisions(overlay: &Overlay, sources: &[SourceStatus]) -> Revisions {
    let refs = sources.iter().filter_map(|it| {
        Some((
            it.reference.as_deref()?,
            (!it.stale).then(|| content(&it.revision)),
        ))
    });
    let urls = overlay.spec.slots().filter_map(|(_, it)| it.url());
    Revisions::new(
        refs,
        urls.filter_map(Repository::of).map(|it| it.to_string()),
    )
}

/// The commit or digest, without the ref's name as one source happens to spell it.
fn content(revision: &str) -> &str {
    revision.rsplit('@').next().unwrap_or_default()
}

pub fn dependencies(overlay: &Overlay) -> Vec<Owner> {
    let home = overlay.owner().namespace;
    let all = overlay.spec.depends_on.iter();
    all.filter(|it| it.is_plain_overlay())
        .map(|it| Owner::new(it.namespace.as_deref().unwrap_or(&home), &it.name))
        .collect()
}
