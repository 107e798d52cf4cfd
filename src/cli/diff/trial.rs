//! The dry runs that the controller would make for a render.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::subject::Subject;
use crate::api::Overlay;
use crate::cli::Failure;
use crate::cluster::{
    self, Applier, Change, FieldConflicts, Identity, Memory, Object, ObjectRef, Owner, Policy,
    Previous, Purpose, Removal,
};
use crate::controller;

/// The Overlay in whose name a plain tree is tried.
const NOBODY: &str = "lamina-diff";

/// What the dry runs showed.
#[derive(Default)]
pub struct Trial {
    pub objects: Vec<Object>,
    pub changes: Vec<Change>,
    pub removals: Vec<Removal>,
    pub failures: Vec<cluster::Failure>,
    /// The field managers that objects would be taken from.
    pub earlier_owners: Vec<String>,
}

pub async fn dry_run(
    subject: &Subject,
    cluster: &cluster::Cluster,
    namespace: &str,
) -> Result<Trial, Failure> {
    let (overlay, account) = (
        subject.overlay.as_ref(),
        cluster.account(Identity::Caller).await?,
    );
    let owner = Owner {
        namespace: overlay
            .and_then(Overlay::namespace)
            .unwrap_or(namespace.to_owned()),
        name: overlay.map_or(NOBODY.to_owned(), Overlay::name_any),
    };
    let forceful = Policy {
        field_conflicts: FieldConflicts::Force,
        ..Policy::default()
    };
    let mut policy = overlay.map_or(forceful, |it| controller::policy_of(&it.spec));
    let status = subject.live.as_ref().and_then(|it| it.status.clone());
    let status = status.unwrap_or_default();
    let entries = status.entries().iter();
    let inventory = entries.filter_map(|it| ObjectRef::from_inventory(&it.id, &it.v));
    let previous = Previous {
        inventory: inventory.map(|it| it.id).collect(),
        ..Previous::default()
    };
    let mut trial = Trial::default();
    loop {
        let applier = Applier {
            account: &account,
            owner: &owner,
            policy: &policy,
            memory: &Memory::default(),
            secrets: &subject.outcome.secrets,
        };
        trial.objects = match applier.prepare(subject.outcome.objects.clone()).await {
            Ok(objects) => objects,
            Err(failures) => return Ok(Trial { failures, ..trial }),
        };
        if let Some(overlay) = overlay {
            controller::add_ignored_paths(&mut trial.objects, &overlay.spec)?;
        }
        controller::mark_shared(&mut trial.objects, &status);
        let plan = applier.plan(&trial.objects, &previous, Purpose::Diff).await;
        (trial.changes, trial.failures) = (plan.changes, plan.failures);

        // The question about a plain tree is how the objects differ, whoever they belong to.
        let owners = trial.failures.iter().filter_map(|it| it.owner.clone());
        let unnamed = BTreeSet::from_iter(owners.filter(|it| !policy.adopt_from.contains(it)));
        if overlay.is_none() && !unnamed.is_empty() {
            policy.adopt_from.extend(unnamed);
            continue;
        }
        let prunes = overlay.is_none_or(|it| it.spec.prune);
        match controller::survey(&applier, &status, &trial.objects, prunes).await {
            Ok(removals) => trial.removals = removals,
            Err(failures) => trial.failures.extend(failures),
        }
        trial.earlier_owners = policy.adopt_from;
        return Ok(trial);
    }
}
