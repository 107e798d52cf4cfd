//! `PatchRetargeted`: an index that finds another element than it did.

use serde::{Deserialize, Serialize};

use super::applied::{Applied, field_of};
use super::digest::{Digest, Salt};
use super::elements::{List, flag, flag_before};
use super::operations::{Indexed, Landing};
use super::reader::{Reader, shortened};
use crate::doc::{Conflict, Node, Reason, Secrets, Segment, Text};
use crate::merge::position_of;
use crate::yaml;

/// Enough of an element to know it again after an edit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Element {
    key: Option<Digest>,
    /// Each scalar in it with the fields that lead to it, sorted and once.
    leaves: Vec<Digest>,
}

/// A [`Landing`] as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Landed {
    pub step: Digest,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier: usize,
    pub list: usize,
    position: Option<usize>,
    shown: String,
    at: String,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// Whether the keys and leaves are equal, whether the keys are, and the leaves shared in a thousand.
type Likeness = (bool, bool, usize);

fn list_of<'a>(indexed: &'a Indexed, applied: &'a Applied) -> List<'a> {
    List {
        kind: &applied.object.kind,
        field: field_of(&indexed.path),
        shape: applied.shape.at(&indexed.path),
    }
}

pub(super) fn elements(indexed: &Indexed, applied: &Applied, salt: Salt) -> Vec<Element> {
    let (list, items) = (list_of(indexed, applied), indexed.list.items());
    let element = |(position, item)| {
        let keys = list.keys_of(item);
        let pieces = keys.iter().flat_map(|(key, value)| [&**key, &**value]);
        let key = (flag(item).map(|(name, _)| salt.of([name])))
            .or_else(|| flag_before(items, position).map(|name| salt.of(["after", name])))
            .or_else(|| (!keys.is_empty()).then(|| salt.of(pieces)));
        let mut leaves = Vec::new();
        add_leaves(item, &mut Vec::new(), salt, &mut leaves);
        leaves.sort_unstable();
        leaves.dedup();
        Element { key, leaves }
    };
    items.iter().enumerate().map(element).collect()
}

fn add_leaves<'a>(node: &'a Node, keys: &mut Vec<&'a str>, salt: Salt, leaves: &mut Vec<Digest>) {
    let text = node.scalar_text();
    leaves.extend(text.map(|text| salt.of(keys.iter().copied().chain([&*text]))));
    for item in node.items() {
        add_leaves(item, keys, salt, leaves);
    }
    for (key, field) in node.fields() {
        keys.push(key);
        add_leaves(field, keys, salt, leaves);
        keys.pop();
    }
}

impl Element {
    fn likeness(&self, other: &Self) -> Likeness {
        let is_shared = |it: &&Digest| other.leaves.binary_search(it).is_ok();
        let shared = self.leaves.iter().filter(is_shared).count();
        let most = self.leaves.len().max(other.leaves.len()).max(1);
        let same_key = self.key.is_some() && self.key == other.key;
        (self == other, same_key, shared * 1000 / most)
    }
}

impl Landed {
    pub fn new(landing: &Landing, applied: &Applied, reader: Reader) -> Self {
        Self {
            step: step_of(landing, reader.salt),
            earlier: landing.earlier,
            list: landing.list,
            position: landing.position,
            shown: describe(landing, applied, reader),
            at: reader.sources.describe(landing.element.origin),
        }
    }
}

pub(super) fn step_of(landing: &Landing, salt: Salt) -> Digest {
    let (operation, depth, pointer) = (landing.operation, landing.depth, &landing.pointer);
    salt.of([format!("{operation} {depth} {pointer}")])
}

/// The element by its keys, or else whole.
fn describe(landing: &Landing, applied: &Applied, reader: Reader) -> String {
    let keys = list_of(&landing.indexed, applied).keys_of(&landing.element);
    if reader.sources.is_secret(landing.element.origin.source) {
        return Secrets::MASK.to_owned();
    }
    if !keys.is_empty() {
        let field = |(key, value): &(Text, Text)| format!("{key}: {}", reader.show(value));
        return Vec::from_iter(keys.iter().map(field)).join(", ");
    }
    let mut masked = landing.element.clone();
    if !reader.secrets.is_empty() {
        reader.secrets.mask_values(&mut masked);
        reader.secrets.mask_keys(&mut masked);
    }
    shortened(&yaml::inline(&masked))
}

/// Where the element at `position` of `from` is in `to`, if another place there fits it better than
/// `here` does, and has no better claimant.
fn elsewhere(from: &[Element], position: usize, to: &[Element], here: Likeness) -> Option<usize> {
    let element = from.get(position)?;
    let candidates = to.iter().enumerate().filter_map(|(place, other)| {
        let likeness = element.likeness(other);
        let staying = from.get(place).filter(|_| place != position);
        let is_taken = staying.is_some_and(|it| it.likeness(other) >= likeness);
        (likeness > here && !is_taken).then_some((likeness, place))
    });
    let (likeness, place) = candidates.max()?;
    let is_claimed = from.iter().any(|it| it.likeness(&to[place]) > likeness);
    (!is_claimed).then_some(place)
}

/// Whether the two have other keys, and fewer than `least` in a thousand of their leaves in common.
fn are_strangers(old: &Element, new: &Element, least: usize) -> bool {
    old.key.is_some() && new.key.is_some() && old.likeness(new) < (false, false, least)
}

/// `None` if `after` holds what `before` did. Else where that is now, if it is anywhere.
fn moved_to(
    (old, before): (&[Element], usize),
    (new, after): (&[Element], usize),
) -> Option<Option<usize>> {
    let (was, is) = (&old[before], &new[after]);
    let here = was.likeness(is);
    // It takes more to believe that an element was renamed and moved than only renamed.
    let meant = elsewhere(old, before, new, here).filter(|it| !are_strangers(was, &new[*it], 500));
    (meant.is_some() || elsewhere(new, after, old, here).is_some() || are_strangers(was, is, 1))
        .then_some(meant)
}

/// `old` and `new` are the list in the two renders. Each element that has changed costs one of the
/// `searches` through them. When none is left, only an element with its old key passes.
pub(super) fn conflict(
    (then, old): (&Landed, &[Element]),
    (now, new): (&Landing, &[Element]),
    applied: &Applied,
    reader: Reader,
    searches: &mut std::ops::Range<usize>,
) -> Option<Conflict> {
    let meant = match (then.position, now.position) {
        (None, None) => return None,
        (None, Some(_)) => None,
        (Some(before), None) => searches
            .next()
            .and_then(|_| elsewhere(old, before, new, Likeness::default())),
        (Some(before), Some(after)) => {
            let (was, is) = (old.get(before)?, new.get(after)?);
            let has_same_key = was.key.is_some() && was.key == is.key;
            let is_alone =
                |list: &[Element]| list.iter().filter(|it| it.key == was.key).count() == 1;
            // No other can then fit better. Of list and element, the smaller is gone through first.
            let is_certain = || has_same_key && is_alone(old) && is_alone(new);
            if old.len() < was.leaves.len() && is_certain() || was == is {
                return None;
            }
            if searches.next().is_some() && !is_certain() {
                moved_to((old, before), (new, after))?
            } else {
                (!has_same_key).then_some(None)?
            }
        }
    };
    let (pointer, indexed) = (now.pointer.as_str()?, &*now.indexed);
    let message = format!(
        "{pointer} now lands on `{}` at {}, and before it landed on `{}` at {}",
        describe(now, applied, reader),
        reader.sources.describe(now.element.origin),
        then.shown,
        then.at,
    );
    let advice = match meant {
        Some(position) => {
            let mut steps = Vec::from_iter(pointer.split('/').map(str::to_owned));
            let shift = now
                .position
                .map_or(0, |it| now.index as isize - it as isize);
            *steps.get_mut(now.depth + 1)? = selector(position, indexed, applied, reader)
                .unwrap_or_else(|| position.saturating_add_signed(shift).to_string());
            // A secret pointer is masked only as it was typed.
            let meant = match reader.has_secret(pointer) {
                true => steps.swap_remove(now.depth + 1),
                false => steps.join("/"),
            };
            format!("to stay with `{}`, write `{meant}`", then.shown)
        }
        None => format!(
            "`{}` is not in the base now: remove the operation, or pick an element as in `[name=app]` or `[^=--flag]`",
            then.shown
        ),
    };
    let hint = format!(
        "{advice};\nif the move is meant, any edit of the patch clears this, even a comment"
    );
    let conflict = Conflict::error(Reason::PatchRetargeted, now.pointer.origin, message);
    let path = indexed.path.with(Segment::Index(now.index));
    Some(
        conflict
            .against(now.element.origin)
            .in_field(path)
            .with_hint(hint),
    )
}

/// A step of a pointer that picks this element and no other.
fn selector(
    position: usize,
    indexed: &Indexed,
    applied: &Applied,
    reader: Reader,
) -> Option<String> {
    let items = indexed.list.items();
    let item = items.get(position)?;
    let text = |node: &Node| {
        let text = node.scalar_text()?;
        (!reader.has_secret(&text) && !text.contains('\n')).then(|| text.into_owned())
    };
    let mut steps = Vec::new();
    if let Some(word) = text(item) {
        let name = flag(item).and_then(|(name, _)| word.get(..=name.len()));
        steps.extend(
            name.into_iter()
                .chain([&*word])
                .map(|it| format!("[^={it}]")),
        );
    }
    let field = |key: &str| Some(format!("{key}={}", text(item.get_dotted(key)?)?));
    let keys = list_of(indexed, applied).keys_of(item);
    let keys = Vec::from_iter(keys.iter().filter_map(|(key, _)| field(key))).join(",");
    let others = item.fields().filter_map(|(key, _)| field(key));
    let fields = field("name").into_iter().chain([keys]).chain(others);
    steps.extend(fields.map(|it| format!("[{it}]")));
    let step = steps
        .into_iter()
        .find(|it| position_of(items, it) == Some(position))?;
    Some(step.replace('~', "~0").replace('/', "~1"))
}
