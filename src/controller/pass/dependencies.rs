//! `dependsOn`. It orders changes: an Overlay with nothing new to apply waits for no one.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use kube::ResourceExt;

use super::Pass;
use super::setback::{DEPENDENCY_NOT_READY as NOT_READY, Next, Setback, Stage};
use crate::api::condition::READY;
use crate::api::{Mode, Overlay};
use crate::cluster::Owner;
use crate::controller::cause::Cause;
use crate::controller::feeds::Feeds;
use crate::controller::fleet::Address;
use crate::controller::{describe, version_of};

const CYCLE: &str = "DependencyCycle";

impl Pass<'_, '_> {
    /// `setback` is the render's. A dependency may bring the source, account or CRD that it lacks.
    pub(super) async fn check_dependencies(
        &mut self,
        setback: Option<&Setback>,
    ) -> Result<(), Setback> {
        let speaks_for_itself =
            setback.is_some_and(|it| matches!(it.next, Next::Stalled | Next::StartOver));
        if self.overlay.spec.depends_on.is_empty()
            || speaks_for_itself
            || self.is_past_dependencies()
        {
            return Ok(());
        }
        self.find_cycle().await?;
        if self.overlay.spec.mode == Mode::Preview {
            return Ok(());
        }
        for name in dependencies(&self.overlay) {
            let obstacle = match self.get_overlay(&name).await? {
                None => "does not exist".to_owned(),
                Some(found) if !found.is_ready() => match found.condition(READY) {
                    Some(ready) if ready.status != "True" => {
                        format!("is not Ready: {}", ready.reason)
                    }
                    _ if found.spec.suspend => "is suspended".to_owned(),
                    _ => "has not applied its latest spec yet".to_owned(),
                },
                Some(found) if setback.is_none() && self.is_out_of_step_with(&found) => {
                    self.catch_up_with(&found);
                    "is at another revision of the same source".to_owned()
                }
                Some(_) => continue,
            };
            let message = format!("Overlay {} {obstacle}", show(&name));
            return Err(Setback::new(Stage::Inputs, NOT_READY, Next::Wait, message));
        }
        Ok(())
    }

    fn is_past_dependencies(&self) -> bool {
        let ready = self.status.condition(READY);
        let judged = ready.is_some_and(|it| {
            it.observed_generation == self.overlay.metadata.generation
                && ![NOT_READY, CYCLE].contains(&&*it.reason)
        });
        judged && (self.revision.is_none() || self.revision == self.status.last_applied_revision)
    }

    /// One commit may change both, and the dependency's part must be applied first.
    fn is_out_of_step_with(&self, dependency: &Overlay) -> bool {
        self.feeds().diverge(&Feeds::recorded(dependency))
    }

    /// Either may be the one that is behind, so both poll, once for each revision of the other.
    fn catch_up_with(&mut self, dependency: &Overlay) {
        self.request_poll(&self.feeds());
        let theirs = Some(Feeds::recorded(dependency));
        if self.state.dependency_at != theirs {
            self.state.dependency_at = theirs;
            self.context.fetcher.expire();
            self.tracked.wake(Cause::Poll);
        }
    }

    async fn find_cycle(&mut self) -> Result<(), Setback> {
        let start = &self.tracked.owner;
        let mut paths = VecDeque::from([(self.overlay.clone(), show(start))]);
        let mut seen = HashSet::new();
        while let Some((overlay, path)) = paths.pop_front() {
            for next in dependencies(&overlay) {
                let path = format!("{path} -> {}", show(&next));
                if next == *start {
                    for member in &seen {
                        self.get_overlay(member).await?;
                    }
                    return Err(Setback::new(
                        Stage::Inputs,
                        CYCLE,
                        Next::Blocked,
                        format!("dependsOn goes in a circle: {path}"),
                    ));
                }
                if seen.insert(next.clone()) {
                    let found = match self.context.fleet.get(&Address::of(&next)) {
                        Some(tracked) => Some(tracked.overlay()),
                        None => self.get_overlay(&next).await?.map(Arc::new),
                    };
                    paths.extend(found.map(|found| (found, path)));
                }
            }
        }
        Ok(())
    }

    /// From the API server, since another shard may serve it; its next change wakes this Overlay.
    async fn get_overlay(&mut self, name: &Owner) -> Result<Option<Overlay>, Setback> {
        self.follow_object("lamina.dev", "Overlay", &name.namespace, &name.name, 0);
        let found = self
            .context
            .overlays(&name.namespace)
            .get_opt(&name.name)
            .await
            .map_err(|error| {
                let message = format!("cannot read Overlay {}: {}", show(name), describe(&error));
                Setback::new(Stage::Inputs, NOT_READY, Next::Retry, message)
            })?;
        let version = found
            .as_ref()
            .map_or(0, |found| version_of(&found.metadata));
        self.follow_object(
            "lamina.dev",
            "Overlay",
            &name.namespace,
            &name.name,
            version,
        );
        // So that the search for a cycle never sees an older spec than this.
        if let Some((tracked, found)) = self
            .context
            .fleet
            .get(&Address::of(name))
            .zip(found.as_ref())
        {
            tracked.update(found.clone());
        }
        Ok(found)
    }
}

fn dependencies(overlay: &Overlay) -> Vec<Owner> {
    let owner = |dependency: &crate::api::Dependency| Owner {
        namespace: dependency
            .namespace
            .clone()
            .or(overlay.namespace())
            .unwrap_or_default(),
        name: dependency.name.clone(),
    };
    overlay.spec.depends_on.iter().map(owner).collect()
}

fn show(overlay: &Owner) -> String {
    format!("{}/{}", overlay.namespace, overlay.name)
}
