//! Two elements of one identity, which server-side apply rejects.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::env;
use super::list::Identity;
use super::walk::Walk;
use crate::doc::{Conflict, Node, Origin, Reason};

/// Resolves, with a warning, the repeats whose meaning is certain. `None` after an error.
pub(super) fn collapse(
    items: &mut Vec<Node>,
    identity: &Identity,
    walk: &mut Walk<'_>,
) -> Option<()> {
    let repeats = repeated_keys(items, identity);
    if repeats.is_empty() {
        return Some(());
    }
    let mut is_repeat = vec![false; items.len()];
    for (first, again) in repeats {
        let is_identical = items[first] == items[again];
        if is_identical || identity.is_env {
            is_repeat[again] = true;
            let outcome = if is_identical {
                "one is kept"
            } else {
                "the last value wins, as it would in the container"
            };
            let message = format!(
                "`{}` has {} twice; {outcome}",
                walk.field(),
                walk.show(&identity.summary(&items[again]))
            );
            let hint = format!(
                "remove the one at {}",
                walk.place(items[if is_identical { again } else { first }].origin)
            );
            walk.report(
                Conflict::warning(Reason::DuplicateKey, items[again].origin, message)
                    .against(items[first].origin)
                    .with_hint(hint),
            );
        }
    }
    if identity.is_env {
        *items = env::collapse(items, &mut walk.session.expansion)
            .map_err(|conflict| walk.report(conflict))
            .ok()?;
    } else {
        let mut is_repeat = is_repeat.into_iter();
        items.retain(|_| is_repeat.next() != Some(true));
    }
    Some(())
}

/// What two elements have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shared {
    Key,
    PortName,
}

/// Reports the repeats in which `counts` accepts the place of either, and says whether there were none.
pub(super) fn refuse(
    items: &[Node],
    identity: &Identity,
    walk: &mut Walk<'_>,
    counts: impl Fn(Shared, Origin) -> bool,
) -> bool {
    let key_places = |item: &Node| {
        identity
            .keys
            .iter()
            .filter_map(|key| key.node(item))
            .map(|node| node.origin)
            .chain([item.origin])
            .collect()
    };
    let name_places = |item: &Node| Vec::from_iter(item.get("name").map(|name| name.origin));
    let by_key = repeated_keys(items, identity)
        .into_iter()
        .map(|pair| (Shared::Key, pair));
    let by_name = repeated_names(items, identity)
        .into_iter()
        .filter(|(first, again)| identity.of(&items[*first]) != identity.of(&items[*again]));
    let mut is_distinct = true;
    for (shared, (first, again)) in by_key.chain(by_name.map(|pair| (Shared::PortName, pair))) {
        let places = |position: usize| -> Vec<Origin> {
            if shared == Shared::Key {
                key_places(&items[position])
            } else {
                name_places(&items[position])
            }
        };
        let blamed = [(again, first), (first, again)]
            .into_iter()
            .find_map(|(one, other)| {
                Some((
                    places(one)
                        .into_iter()
                        .find(|place| counts(shared, *place))?,
                    *places(other).first()?,
                ))
            });
        let Some((at, other)) = blamed else { continue };
        let [one, two] =
            [first, again].map(|position| walk.show(&identity.summary(&items[position])));
        let field = walk.field();
        let (message, hint) = match shared {
            Shared::Key => {
                let keys = identity
                    .keys
                    .iter()
                    .map(|key| format!("`{}`", key.name))
                    .collect::<Vec<_>>()
                    .join(" and ");
                (
                    format!("two elements of `{field}` have the same {keys}: {one} and {two}"),
                    format!("join them into one, or make their {keys} differ"),
                )
            }
            Shared::PortName => (
                format!("two of `{field}` would have the same name: {one} and {two}"),
                "rename one of them, or remove it with `$patch: delete`".to_owned(),
            ),
        };
        walk.report(
            Conflict::error(Reason::DuplicateKey, at, message)
                .against(other)
                .with_hint(hint),
        );
        is_distinct = false;
    }
    is_distinct
}

/// Unless this holds, neither [`collapse`] nor [`refuse`] finds anything.
pub(super) fn may_occur(items: &[Node], identity: &Identity) -> bool {
    !repeated_keys(items, identity).is_empty() || !repeated_names(items, identity).is_empty()
}

fn repeated_names(items: &[Node], identity: &Identity) -> Vec<(usize, usize)> {
    let ports = if identity.is_ports { items } else { &[] };
    repeats(ports, |it| it.str_at(&["name"]).filter(|it| !it.is_empty()))
}

fn repeated_keys(items: &[Node], identity: &Identity) -> Vec<(usize, usize)> {
    if items.len() < 2 || identity.distinct_hashes(items.iter()).is_some() {
        return Vec::new();
    }
    repeats(items, |item| identity.of(item))
}

/// The position of each element whose key came earlier, after that of the first with the key.
fn repeats<'a, K: Eq + std::hash::Hash>(
    items: &'a [Node],
    key: impl Fn(&'a Node) -> Option<K>,
) -> Vec<(usize, usize)> {
    if items.len() < 2 {
        return Vec::new();
    }
    let mut firsts = FxHashMap::default();
    let repeat = |(position, item)| match firsts.entry(key(item)?) {
        Entry::Occupied(first) => Some((*first.get(), position)),
        Entry::Vacant(first) => {
            first.insert(position);
            None
        }
    };
    items.iter().enumerate().filter_map(repeat).collect()
}
