//! The stages of a render: read, evaluate, substitute, check.

use std::cell::RefCell;
use std::mem::take;

use rustc_hash::FxHashSet;

use super::overlay::{Overlay, Plan};
use super::{
    Gaps, Host, HostError, Input, Options, Outcome, marks, overlay_file, parts, set, substitute,
};
use crate::doc::{Conflict, ObjectId, Origin, Reason, Session, Severity};
use crate::files::Location;
use crate::kustomize::{
    self, Cause, Layer, Loader, Objects, Part, Scan, Settings, Shared, invalid,
};
use crate::schema::{self, Schemas};
use crate::{merge, validate};

/// The calls that the host failed. Reading goes on, so that it is asked for everything.
#[derive(Default)]
pub(super) struct Outage(RefCell<Vec<HostError>>, RefCell<Vec<Location>>);

impl Outage {
    pub fn note<T>(&self, result: Result<T, HostError>) -> Option<T> {
        result.map_err(|error| self.0.borrow_mut().push(error)).ok()
    }

    /// The same for files, which may yet fail while they are read.
    pub fn watch(&self, result: Result<Location, HostError>) -> Option<Location> {
        let location = self.note(result)?;
        self.1.borrow_mut().push(location.clone());
        Some(location)
    }

    /// The first that is a fault, or else the first.
    fn worst(self, gaps: Option<&Gaps>) -> Option<HostError> {
        let late = self
            .1
            .into_inner()
            .into_iter()
            .filter_map(|it| it.files().outage());
        let errors = self.0.into_inner().into_iter().chain(late.map(HostError));
        errors.min_by_key(|error| gaps.is_some_and(|it| it.is_excused(error)))
    }
}

pub fn render(mut input: Input, options: &Options, host: &dyn Host) -> Outcome {
    let (mut session, mut schemas, outage) =
        (Session::default(), Schemas::default(), Outage::default());
    if let Input::Parsed {
        sources, secrets, ..
    } = &mut input
    {
        (session.sources, session.secrets) = (take(sources), *take(secrets));
    }
    schemas.cluster = options.cluster_schemas.clone();
    schemas.pool = options.pool.clone();
    let settings = Settings {
        unrestricted: options.unrestricted,
        trace: options.trace,
        helm: options.helm.as_ref(),
        remote: &|url| outage.watch(host.remote(url)),
    };
    let mut loader = Loader::new(&mut session, &mut schemas, settings);
    parts::withhold(options.withheld_parts, loader.session, &mut loader.shared);
    for location in &options.crds {
        if loader.add_crds(location) == Some(0) {
            loader.fail::<()>(invalid(
                Origin::NONE,
                format!("{location} holds no CustomResourceDefinition"),
            ));
        }
    }
    let is_live = matches!(input, Input::Live { .. } | Input::LiveSet { .. });
    loader.session.is_live = is_live;
    let plans = match input {
        Input::Path(location) => read_path(&location, options, host, &outage, &mut loader),
        Input::Parsed { documents, .. } => {
            overlay_file::read(&documents, options, host, &outage, &mut loader)
        }
        Input::Live {
            namespace,
            name,
            spec,
        } => {
            let id = ["Overlay", &namespace, &name];
            let overlay = Overlay::live(id, &spec, &mut loader.session.sources);
            vec![overlay.read(host, &outage, &mut loader)]
        }
        Input::LiveSet {
            namespace,
            name,
            spec,
        } => {
            let id = [set::SET_KIND, &namespace, &name];
            let set = Overlay::live(id, &spec, &mut loader.session.sources);
            vec![set::read(&set, options, host, &outage, &mut loader)]
        }
    };
    if options.warn_of_empty_files {
        warn_of_empty_files(&mut loader);
    }
    let readable = loader.settle();
    let mut shared = loader.shared;
    let empty_files = loader.empty_files.into_keys().collect();
    let directories = if is_live { Vec::new() } else { loader.entered };
    let files = if is_live { Vec::new() } else { loader.parsed };

    let mut outcome = Outcome {
        unavailable: outage.worst(host.gaps()),
        directories,
        empty_files,
        files,
        ..Outcome::default()
    };
    outcome.namespace = plans.first().and_then(|plan| plan.namespace.clone());
    let strict = options.strict || plans.iter().any(|plan| plan.strict);
    let mut resources = Vec::new();
    if outcome.unavailable.is_none() {
        // Merging what was read in part gives misleading reports, but it does name the objects.
        let unread = (!readable).then(|| session.reports(strict));
        let past_limit = unread
            .iter()
            .flatten()
            .any(|it| it.reason == Reason::LimitExceeded);
        for mut plan in plans
            .into_iter()
            .filter(|_| readable || (is_live && !past_limit))
        {
            plan.settings.custom_lists = options.custom_lists.or(plan.settings.custom_lists);
            let overlay = plan.overlay.take();
            shared.applied = options.record.then(Vec::new);
            resources.extend(evaluate(plan, &mut shared, &mut schemas, &mut session));
            for mut applied in shared.applied.take().into_iter().flatten() {
                applied.overlay.clone_from(&overlay);
                outcome.applied.push(applied);
            }
        }
        outcome.reports = unread.unwrap_or_else(|| session.reports(strict));
    }
    if outcome.succeeded() {
        outcome.objects.reserve_exact(resources.len());
        for resource in resources {
            outcome.first_names.push(resource.first_id().name.clone());
            outcome.objects.push(resource.node);
            outcome.traces.extend(resource.trace.map(|it| it.snapshots));
        }
        if options.validate {
            outcome.refusals = validate::objects(&outcome.objects, &mut schemas, &session);
        }
    } else if is_live {
        outcome.partly_read = !readable;
        outcome.attempted = Vec::from_iter(resources.iter().map(|it| ObjectId::of(&it.node)));
    }
    let spent = parts::spent(&mut session, &mut shared);
    let met_limit = spent > parts::ALL_PARTS
        || (outcome.reports.iter()).any(|it| it.reason == Reason::LimitExceeded);
    Outcome {
        parts: spent.saturating_sub(options.withheld_parts),
        is_cramped: met_limit && options.withheld_parts > 0,
        wants_helm: session.wants_helm,
        sources: session.sources,
        secrets: session.secrets,
        removals: session.removals,
        dropped: session.dropped,
        patch_sources: session.patch_sources.into_iter().collect(),
        ..outcome
    }
}

fn warn_of_empty_files(loader: &mut Loader) {
    for (file, &listed) in &loader.empty_files {
        let at = match listed {
            Origin::NONE => loader.session.sources.label(file),
            listed => listed,
        };
        let conflict = Conflict::warning(Reason::EmptyFile, at, format!("{file} has zero bytes"));
        let hint = "restore its content or remove the file; if it is meant to be blank, put a line break in it";
        loader.notes.add(conflict.with_hint(hint));
    }
}

fn read_path(
    location: &Location,
    options: &Options,
    host: &dyn Host,
    outage: &Outage,
    loader: &mut Loader,
) -> Vec<Plan> {
    outage.watch(Ok(location.clone()));
    let is_manifest = !location.is_dir() && !super::is_kustomization(location.name());
    let part = if is_manifest {
        let documents = loader.documents(location, Origin::NONE).unwrap_or_default();
        if documents.iter().any(overlay_file::is_overlay) {
            return overlay_file::read(&documents, options, host, outage, loader);
        }
        Some(Part::Objects(loader.objects(documents, location)))
    } else {
        loader.source(location, Scan::ByExtension, Origin::NONE)
    };
    let mut plan = Plan {
        layer: Layer::around(Vec::from_iter(part)),
        ..Plan::default()
    };
    read_tree_settings(location, &mut plan.settings, loader);
    vec![plan]
}

/// Reads the nearest `lamina.yaml` at or above `location`, within its repository.
pub(super) fn read_tree_settings(
    location: &Location,
    settings: &mut schema::Settings,
    loader: &mut Loader,
) -> Option<()> {
    let start = if location.is_dir() {
        Some(location.clone())
    } else {
        location.parent()
    };
    let above = |dir: &Location| dir.parent().filter(|_| dir.find(".git").is_none());
    let file = std::iter::successors(start, above)
        .find_map(|dir| dir.find(kustomize::SETTINGS_NAME).filter(|it| !it.is_dir()))?;

    for document in loader
        .documents(&file, Origin::NONE)?
        .iter()
        .filter(|it| kustomize::is_settings(&file, it))
    {
        loader
            .notes
            .read(document, Severity::Error)
            .exact()
            .allow(&schema::Settings::FIELDS);
        loader.check(settings.read(document))?;
    }
    Some(())
}

fn evaluate(
    plan: Plan,
    shared: &mut Shared,
    schemas: &mut Schemas,
    session: &mut Session,
) -> Objects {
    schemas.settings = plan.settings;
    let mut substitution = plan.variables.as_ref().map(|(variables, at)| {
        (
            substitute::Substitution::new(variables, session),
            Cause::new("substitute", *at),
        )
    });
    let mut resources = kustomize::finish(
        plan.layer,
        shared,
        schemas,
        session,
        &mut |resource, session| {
            if let Some((substitution, cause)) = &mut substitution {
                resource.edit(*cause, |object| {
                    substitution.apply_to_literals(object, session)
                });
            }
        },
    );
    if let Some((mut substitution, cause)) = substitution {
        for resource in &mut resources {
            resource.edit(cause, |object| substitution.apply(object, schemas, session));
        }
        session.substituted = substitution.spent();
        substitution.finish(&mut session.secrets);
        resources = kustomize::unique(resources, cause.origin, session);
    }
    for resource in &mut resources {
        if resource.id.gvk.kind == "Secret" {
            session.secrets.add_secret_data(&resource.node);
        } else if resource.id.gvk.kind == "Overlay" {
            overlay_file::add_inline_secrets(&resource.node, &mut session.secrets);
        }
        let reported = session.conflicts.len();
        let cause = Cause::new("repeated keys and types", resource.node.origin);
        match merge::finish(&resource.node, schemas, session) {
            Some(finished) => resource.edit(cause, |object| *object = finished),
            None => resource.note_edit_within(cause),
        }
        // What was found when it was written says more, and is said once.
        let known = FxHashSet::from_iter(resource.misfits.iter().map(|it| (it.reason, it.patch)));
        let mut found = session.conflicts.split_off(reported);
        found.retain(|it| !known.contains(&(it.reason, it.patch)));
        session
            .conflicts
            .extend(resource.misfits.drain(..).chain(found));
        if !shared.made_up.is_empty() {
            resource.edit(cause, |object| {
                kustomize::mark_made_up(object, &shared.made_up)
            });
        }
        marks::check(&resource.node, session);
    }
    resources
}
