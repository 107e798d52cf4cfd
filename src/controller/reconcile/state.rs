//! What an Overlay's task keeps between reconciles. Nothing here is needed after a restart.

use std::sync::Arc;
use std::time::Instant;

use lamina_engine::doc::Secrets;
use lamina_plan::ObjectKey;

use super::peers::Seen;
use crate::api::{FluxKind, Overlay, Reason, condition::READY};
use crate::controller::index::{Address, Subscription};
use crate::controller::queue::{Backoff, Timers};
use crate::controller::status::Announced;
use crate::controller::tracked::Tracked;
use crate::controller::watch::{self, Role};
use crate::controller::{Controller, summary};
use crate::inputs;

pub struct State {
    pub timers: Timers,
    pub backoff: Backoff,
    /// For writes of the status, which can fail after a reconcile that went well.
    pub write_backoff: Backoff,
    /// The digest of the inputs that the status tells the result of.
    pub settled: Option<String>,
    pub announced: Announced,
    /// Hashes of the last render's conflicts, to count only new ones.
    pub conflicts: Option<Vec<u64>>,
    /// The URLs that the last render asked for.
    pub remote_bases: Vec<String>,
    /// What the last render read.
    pub(super) footprint: Option<Box<inputs::Footprint>>,
    /// The digest of the present plan, if it met an approval for another.
    pub(super) misapproved: Option<String>,
    /// To mask what objects say of their health. Any values are dropped while all is well.
    pub(super) secrets: Option<Secrets>,
    pub(super) seen: Option<Box<Seen>>,
    /// Since when every attempt to finalize the Overlay has been refused.
    pub(super) refused_since: Option<Instant>,
    controller: Arc<Controller>,
    tracked: Arc<Tracked>,
    /// Each with whether the present reconcile has asked for it.
    subscriptions: Vec<(Subscription, bool)>,
}

impl State {
    pub fn new(controller: &Arc<Controller>, tracked: &Arc<Tracked>) -> Self {
        let overlay = tracked.overlay();
        let reason = overlay.status.as_ref().and_then(|it| it.reason(READY));
        let mut state = Self {
            timers: Timers::default(),
            backoff: Backoff::default(),
            write_backoff: Backoff::default(),
            settled: None,
            announced: Announced {
                reason: reason.filter(|it| *it != Reason::Progressing),
                ..Announced::default()
            },
            conflicts: None,
            remote_bases: Vec::new(),
            footprint: None,
            misapproved: None,
            secrets: None,
            seen: None,
            refused_since: None,
            controller: controller.clone(),
            tracked: tracked.clone(),
            subscriptions: Vec::new(),
        };
        // After a restart the first reconcile may be far back in the line, and a change must not wait for it.
        state.subscribe_to_spec(&overlay);
        state
    }

    /// Call before reading, so that no change is missed.
    pub(super) fn subscribe_to_spec(&mut self, overlay: &Overlay) {
        self.keep_subscriptions(|_| false);
        let account = summary::service_account(overlay, &self.controller.options);
        let beside = |kind, name: &str| ObjectKey::new("", kind, &overlay.owner().namespace, name);
        let account = account.map(|it| beside("ServiceAccount", &it));
        let kubeconfig = overlay.spec.kube_config.iter();
        let kubeconfig = kubeconfig.map(|it| beside("Secret", &it.secret_ref.name));
        for id in inputs::named(overlay)
            .into_iter()
            .chain(account)
            .chain(kubeconfig)
        {
            if id.group == FluxKind::GROUP {
                self.subscribe(Subscription::Group(id.group.clone()));
            }
            self.subscribe(Subscription::Object(id));
        }
        if (overlay.spec.set.iter()).any(|it| it.selectors().next().is_some()) {
            let home = &self.controller.targets.home;
            watch::start(&self.controller, home, Role::Inputs, ("", "Secret"));
            self.subscribe(Subscription::Secrets(overlay.owner().namespace));
        }
        for url in overlay.spec.slots().filter_map(|(_, it)| it.url()) {
            self.subscribe(Subscription::Remote(url.into()));
        }
    }

    /// Says whether the subscription is new, so that a change may just have been missed.
    pub(super) fn subscribe(&mut self, subscription: Subscription) -> bool {
        let (controller, target) = (&self.controller, self.controller.target_of(&self.tracked));
        let watched = match &subscription {
            Subscription::Object(id) => Some((&controller.targets.home, Role::Inputs, id)),
            Subscription::Autoscaler(id) => Some((&target, Role::Inputs, id)),
            Subscription::Vacancy(id) => Some((&target, Role::Objects, id)),
            _ => None,
        };
        if let Some((target, role, id)) = watched {
            watch::start(controller, target, role, (&id.group, &id.kind));
        }
        match self
            .subscriptions
            .binary_search_by(|(known, _)| known.cmp(&subscription))
        {
            Ok(at) => self.subscriptions[at].1 = true,
            Err(at) => {
                self.controller
                    .index
                    .subscriptions
                    .add(&Address::of(&self.tracked.owner), subscription.clone());
                self.subscriptions.insert(at, (subscription, true));
                return true;
            }
        }
        false
    }

    /// These count as asked for, and no others.
    pub(super) fn keep_subscriptions(&mut self, is_kept: impl Fn(&Subscription) -> bool) {
        (self.subscriptions.iter_mut()).for_each(|(it, is_asked)| *is_asked = is_kept(it));
    }

    /// Call after a full reconcile, which has asked for all that it needs.
    pub(super) fn drop_other_subscriptions(&mut self) {
        for (subscription, _) in self
            .subscriptions
            .extract_if(.., |(_, is_asked)| !*is_asked)
        {
            self.controller
                .index
                .subscriptions
                .remove(&Address::of(&self.tracked.owner), subscription);
        }
        self.subscriptions.shrink_to_fit();
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.keep_subscriptions(|_| false);
        self.drop_other_subscriptions();
    }
}
