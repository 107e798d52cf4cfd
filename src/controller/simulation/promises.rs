//! What must hold of each write, and of the cluster at the end. None of it asks the controller's code.

use lamina_plan::{LEAVING_LABEL, NAME_LABEL};

use super::object::{CONFIG_MAP, JOB, OVERLAY, Object, SECRET};
use super::people::{PRUNE, People, SOURCE};
use super::store::{Store, Write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    WronglyDeleted,
    Orphaned,
    Differs,
    HookRanTwice,
    HookSkipped,
    NotReady,
    /// The controller never comes to rest.
    Restless,
    /// It panicked, or made a request that the server does not know.
    Unexpected,
}

pub type Breach = (Harm, String);

pub fn image(job: &Object) -> &str {
    let image = &job.content["spec"]["template"]["spec"]["containers"][0]["image"];
    image.as_str().unwrap_or_default()
}

/// The image of each run.
fn runs(store: &Store, hook: &str) -> Vec<String> {
    let made = store
        .log
        .iter()
        .filter(|it| it.before.is_none() && it.after.name == hook);
    made.map(|it| image(&it.after).to_owned()).collect()
}

/// Of one that the controller made.
pub fn judge_write(write: &Write, store: &Store, people: &People) -> Result<(), Breach> {
    let (object, name) = (&write.after, &write.after.name);
    let was_there = write
        .before
        .as_ref()
        .is_some_and(|it| it.deleted_at.is_none());
    let may_go = people.expendable.contains(name) && object.annotation(PRUNE).is_none();
    if was_there && object.deleted_at.is_some() && !may_go && ![JOB, SECRET].contains(&object.kind)
    {
        return Err((Harm::WronglyDeleted, name.clone()));
    }
    let is_run = object.kind == JOB && write.before.is_none();
    for app in people
        .apps
        .iter()
        .filter(|it| is_run && it.hook_name() == *name)
    {
        let mut images = runs(store, name);
        let count = images.len();
        images.sort_unstable();
        images.dedup();
        // Coming back from a pin is a change.
        if count > images.len() + app.pins {
            return Err((Harm::HookRanTwice, image(object).into()));
        }
    }
    Ok(())
}

pub fn judge_end(store: &Store, people: &People) -> Result<(), Breach> {
    let require =
        |holds: bool, harm, name: &str| holds.then_some(()).ok_or((harm, name.to_owned()));
    let (mut wanted, mut owners) = (Vec::new(), Vec::new());
    for app in people.living() {
        for (name, item) in &app.items {
            let is_in_place = store.get(CONFIG_MAP, name).is_some_and(|it| {
                // What is released on its way is adopted, and adopting removes no key.
                let is_adopted =
                    people.keepable.contains(name) && it.data_without("lamina-kept") == item.data();
                (it.content["data"] == item.data() || is_adopted)
                    && it.label(NAME_LABEL) == Some(app.name.as_str())
                    && it.label(LEAVING_LABEL).is_none()
            });
            require(is_in_place, Harm::Differs, name)?;
        }
        // A rollback skips hooks, also if it goes to what the sources give by then.
        let has_run = runs(store, &app.hook_name()).contains(&app.hook_image());
        require(
            app.hook.is_none() || app.pins > 0 || has_run,
            Harm::HookSkipped,
            &app.name,
        )?;
        wanted.extend(app.items.keys().cloned().chain([app.hook_name()]));
        owners.extend(
            [(OVERLAY, app.name.as_str())]
                .into_iter()
                .chain(app.home.object()),
        );
    }
    for object in store
        .all()
        .filter(|it| it.kind != SECRET && !it.name.starts_with(SOURCE))
    {
        let name = &object.name;
        let is_wanted = wanted.contains(name) || owners.contains(&(object.kind, name.as_str()));
        let is_released = object.label(NAME_LABEL).is_none() && people.keepable.contains(name);
        require(is_wanted || is_released, Harm::Orphaned, name)?;
    }
    for (kind, name) in owners {
        let is_ready = store.get(kind, name).is_some_and(|object| {
            let mut conditions = object.status["conditions"].as_array().into_iter().flatten();
            object.status["observedGeneration"] == object.generation
                && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
        });
        require(is_ready, Harm::NotReady, name)?;
    }
    Ok(())
}
