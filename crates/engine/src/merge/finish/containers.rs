//! A patch that misspells a container's name adds a container.

use super::{Finisher, Step};
use crate::doc::{Conflict, Node, Reason, nearest};
use crate::schema::Type;

/// For how many containers of one list the name that was meant is sought. Each costs a look at all.
const MOST_SEARCHES: usize = 10;

impl<'a> Finisher<'a> {
    pub(super) fn check_containers(&mut self, containers: &'a [Node], shape: &'a Type) {
        let mut searches = 0..MOST_SEARCHES;
        for container in containers {
            let Some(name) = name(container).filter(|_| self.is_patch(container.origin)) else {
                continue;
            };
            let others = searches.next().map_or(&[][..], |_| containers).iter();
            let others = others.filter(|it| it.get("image").is_some());
            let (meant, how, remedy) = if container.get("image").is_none() {
                let others = Vec::from_iter(others);
                let near = nearest(name, others.iter().filter_map(|it| self::name(it)));
                let is_meant = |it: &&Node| self::name(it) == near || others.len() == 1;
                (
                    others.iter().copied().find(is_meant),
                    "with no image",
                    "give it an `image`",
                )
            } else {
                let mut earlier = others.filter(|it| it.origin.source != container.origin.source);
                let Some(meant) = earlier.find(|it| is_mistaken_for(container, it)) else {
                    continue;
                };
                (
                    Some(meant),
                    "much like one that is there",
                    "give it a `command` or `args`",
                )
            };
            let hint = match meant.and_then(self::name) {
                Some(meant) => {
                    format!("did you mean `name: {meant}`? To add a container, {remedy}")
                }
                None => "name a container of the base, or give the new one an `image`".to_owned(),
            };
            let message =
                format!("the base has no container `{name}`, so the patch adds one, {how}");
            let conflict = Conflict::warning(Reason::NoMatch, container.origin, message);
            let base = meant.map(|it| it.origin).unwrap_or_default();
            self.trail.push(Step::Element(0, container, shape));
            self.locate();
            self.walk.report(conflict.against(base).with_hint(hint));
            self.trail.pop();
        }
    }
}

fn name(container: &Node) -> Option<&str> {
    container.str_at(&["name"])
}

/// Whether `new` would run the same program as `old`, or has its name but for a slip.
fn is_mistaken_for(new: &Node, old: &Node) -> bool {
    // `worker-2` is no slip for `worker-1`.
    let [new_stem, old_stem] = [new, old].map(|it| {
        name(it)
            .unwrap_or_default()
            .trim_end_matches(char::is_numeric)
    });
    let is_near =
        new_stem.len() > 2 && new_stem != old_stem && nearest(new_stem, [old_stem]).is_some();
    let is_same_image = repository(new) == repository(old);
    let is_bump = new.get("image") != old.get("image");
    let has = |keys: &[&str]| keys.iter().any(|key| new.get(key).is_some());
    match is_same_image {
        true => !has(&["command", "args"]) && (is_near || is_bump && !has(&["env", "envFrom"])),
        false => is_near && !has(&["command", "args"]),
    }
}

fn repository(container: &Node) -> Option<&str> {
    let image = container.str_at(&["image"])?.split('@').next()?;
    let tag = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    Some(tag.map_or(image, |(repository, _)| repository))
}
