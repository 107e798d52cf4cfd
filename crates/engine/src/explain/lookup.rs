//! Finds the object that someone names, as they would to kubectl.

use super::Error;
use crate::doc::{Dropped, Node, ObjectId, few_names, is_plural_of, nearest};
use crate::render::Outcome;

const SHORT_NAMES: [(&str, &str); 14] = [
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("hpa", "horizontalpodautoscaler"),
    ("ing", "ingress"),
    ("netpol", "networkpolicy"),
    ("ns", "namespace"),
    ("pdb", "poddisruptionbudget"),
    ("pvc", "persistentvolumeclaim"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

/// The object's position in the render.
pub(super) fn find(outcome: &Outcome, reference: &str) -> Result<usize, Error> {
    let (kind, rest) = reference
        .split_once('/')
        .ok_or_else(|| Error::Malformed(reference.to_owned()))?;
    let (namespace, name) = rest
        .split_once('/')
        .map_or((None, rest), |(namespace, name)| (Some(namespace), name));
    let ids: Vec<_> = outcome.objects.iter().map(ObjectId::of).collect();
    let of_kind = || (0..ids.len()).filter(|position| is_kind(&ids[*position], kind));
    let fits = |id: &ObjectId| {
        id.name == name && namespace.is_none_or(|namespace| id.namespace == namespace)
    };
    let mut found: Vec<_> = of_kind().filter(|position| fits(&ids[*position])).collect();
    if found.is_empty() {
        let once_fitted = |position: &usize| {
            let mut object = Node::default();
            let mut snapshots = outcome.traces.get(*position).into_iter().flatten();
            snapshots.any(|snapshot| {
                snapshot.apply(&mut object);
                fits(&ObjectId::of(&object))
            })
        };
        found = of_kind().filter(once_fitted).collect();
    }
    let list = |positions: Vec<usize>| {
        few_names(&Vec::from_iter(
            positions.iter().map(|it| ids[*it].to_string()),
        ))
    };
    let wanted = reference.to_owned();
    match found[..] {
        [only] => Ok(only),
        [] => {
            // It was gone before any later layer could give it a namespace, a prefix or a suffix.
            let is_there = |id: &ObjectId| {
                id.namespace.is_empty() || namespace.is_none_or(|it| id.namespace == it)
            };
            let dropped = || {
                let all = outcome.dropped.iter();
                all.filter(|it| is_kind(&it.id, kind) && is_there(&it.id))
            };
            let gone = dropped().find(|it| it.id.name == name).or_else(|| {
                let renamed = dropped().filter(|it| name.contains(it.id.name.as_str()));
                renamed.max_by_key(|it| it.id.name.len())
            });
            let meant = nearest(name, of_kind().map(|position| ids[position].name.as_str()));
            let advice = match (gone, meant) {
                (Some(Dropped { id, how, at }), _) if id.name == name || meant.is_none() => {
                    format!("{id} was {how} at {}", outcome.sources.describe(*at))
                }
                (Some(Dropped { id, how, at }), Some(meant)) => {
                    let place = outcome.sources.describe(*at);
                    format!("{id} was {how} at {place}, or did you mean {kind}/{meant}?")
                }
                (_, Some(meant)) if meant != name => format!("did you mean {kind}/{meant}?"),
                _ if of_kind().next().is_some() => format!("it has {}", list(of_kind().collect())),
                _ if ids.is_empty() => "it is empty".to_owned(),
                _ => format!("it has {}", list((0..ids.len()).collect())),
            };
            Err(Error::NoObject { wanted, advice })
        }
        _ => Err(Error::Ambiguous {
            wanted,
            found: list(found),
        }),
    }
}

/// In any case, singular, plural or short, and with or without `.GROUP`.
fn is_kind(id: &ObjectId, typed: &str) -> bool {
    let (typed, kind) = (typed.to_lowercase(), id.kind.to_lowercase());
    let (word, group) = typed
        .split_once('.')
        .map_or((typed.as_str(), None), |(word, group)| (word, Some(group)));
    group.is_none_or(|group| group == id.group())
        && (word == kind || is_plural_of(word, &kind) || SHORT_NAMES.contains(&(word, &kind)))
}
