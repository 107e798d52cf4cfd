//! Kubernetes' own kinds, from the table that `scripts/generate_schemas.py` writes and describes.
//! A type is built when a render first meets it, so starting costs nothing.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::types::{Field, List, Scalar, Type};
use crate::doc::{Node, Origin, Text, cut, lines, split_api_version, words};
use crate::yaml;

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::read(include_str!("builtin.txt")));

struct Table {
    /// Of each kind, the newest version first.
    kinds: Vec<Served>,
    /// A line for each type, sorted.
    types: &'static str,
    built: Mutex<FxHashMap<&'static str, Type>>,
}

struct Served {
    kind: &'static str,
    api_version: &'static str,
    cluster_scoped: bool,
    type_name: &'static str,
}

/// The type of a built-in kind, and whether it is that of this very version. For a version that
/// is no longer served it is the current one's, which still has the right list keys.
pub(super) fn kind(api_version: &str, kind: &str) -> Option<(Type, bool)> {
    let served = served(api_version, kind)?;
    Some((named(served.type_name), served.api_version == api_version))
}

/// `None` for a kind that is not built in.
pub fn is_cluster_scoped(api_version: &str, kind: &str) -> Option<bool> {
    served(api_version, kind).map(|served| served.cluster_scoped)
}

pub fn pod_spec() -> &'static Type {
    static POD_SPEC: LazyLock<Type> = LazyLock::new(|| named("core.v1.PodSpec"));
    &POD_SPEC
}

/// Whether a map of a custom resource is shaped like a pod spec.
pub fn is_pod_spec(map: &Node) -> bool {
    let containers = map.get("containers").map(Node::items).unwrap_or_default();
    let is_container = |it: &Node| it.get("name").or(it.get("image")).is_some();
    !containers.is_empty() && containers.iter().all(is_container)
}

pub(super) fn object_meta() -> Type {
    named("meta.v1.ObjectMeta")
}

fn served(api_version: &str, kind: &str) -> Option<&'static Served> {
    let versions = || TABLE.kinds.iter().filter(|it| it.kind == kind);
    let group = split_api_version(api_version).0;
    // `extensions` was the first home of kinds that are now in `apps` and `networking.k8s.io`.
    let same_group = |served: &&Served| {
        group == "extensions" || split_api_version(served.api_version).0 == group
    };
    versions()
        .find(|served| served.api_version == api_version)
        .or_else(|| versions().find(same_group))
}

/// Each apiVersion and kind, in no order.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.kinds.iter().map(|it| (it.api_version, it.kind))
}

impl Table {
    fn read(mut text: &'static str) -> Self {
        let mut kinds = Vec::new();
        for line in lines(text) {
            let mut words = words(line);
            let mut word = || words.next().unwrap_or_default();
            match word() {
                "#" => {}
                scope @ ("cluster" | "namespaced") => kinds.push(Served {
                    cluster_scoped: scope == "cluster",
                    kind: word(),
                    api_version: word(),
                    type_name: word(),
                }),
                _ => break,
            }
            text = text.get(line.len() + 1..).unwrap_or_default();
        }
        Self {
            kinds,
            types: text,
            built: Mutex::default(),
        }
    }

    /// A type's name and its fields, found by bisection.
    fn line(&self, name: &str) -> Option<(&'static str, &'static str)> {
        let mut rest = self.types;
        while !rest.is_empty() {
            let before = &rest.as_bytes()[..rest.len() / 2];
            let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
            let line = lines(&rest[start..]).next()?;
            let (head, fields) = cut(line, b' ')?;
            rest = match name.cmp(head) {
                Ordering::Less => &rest[..start],
                Ordering::Equal => return Some((head, fields)),
                Ordering::Greater => rest.get(start + line.len() + 1..)?,
            };
        }
        None
    }
}

fn named(name: &'static str) -> Type {
    let short_name = name.rsplit('.').next().unwrap_or(name);
    let mut built = TABLE.built.lock().unwrap_or_else(PoisonError::into_inner);
    let new = || Type::object(short_name, Fields::of_builtin(name), None);
    built.entry(name).or_insert_with(new).clone()
}

pub(super) fn fields(type_name: &str) -> Vec<Field> {
    let (_, fields) = TABLE.line(type_name).unwrap_or_default();
    let mut found = Vec::with_capacity(memchr::memchr_iter(b':', fields.as_bytes()).count());
    found.extend(words(fields).filter_map(field));
    found
}

fn field(text: &'static str) -> Option<Field> {
    let (name, rest) = cut(text, b':')?;
    let (value, default) =
        cut(rest, b'=').map_or((rest, None), |(value, default)| (value, Some(default)));
    let default = default
        .and_then(yaml::resolve_plain)
        .map(|value| Node::new(value, Origin::NONE));
    Some(Field {
        name: Text::new_static(name),
        value: parse_type(value),
        default,
        nullable: false,
    })
}

fn parse_type(text: &'static str) -> Type {
    if let Some(values) = text.strip_prefix("{}") {
        return Type::object("", Vec::new(), Some(parse_type(values)));
    }
    if let Some((inside, item)) = text.strip_prefix('[').and_then(|rest| cut(rest, b']')) {
        let identity = inside.trim_start_matches('+');
        let keys = identity
            .split(',')
            .filter(|key| !matches!(*key, "" | "*"))
            .map(Text::from)
            .collect();
        let list = List {
            item: parse_type(item),
            keys,
            is_set: identity == "*",
            has_merge_strategy: inside.starts_with('+'),
        };
        return Type::List(Arc::new(list));
    }
    match text {
        "s" => Type::Scalar(Scalar::String),
        "b" => Type::Scalar(Scalar::Boolean),
        "i" => Type::Scalar(Scalar::Integer),
        "n" => Type::Scalar(Scalar::Number),
        "ns" => Type::Scalar(Scalar::NumberOrString),
        "?" => Type::Any,
        name => named(name),
    }
}

/// From a name such as `io.k8s.api.core.v1.PodSpec`.
pub(super) fn by_openapi_name(name: &str) -> Type {
    let start = name
        .rmatch_indices('.')
        .nth(2)
        .map_or(0, |(dot, _)| dot + 1);
    let line = TABLE
        .line(&name[start..])
        .filter(|_| name.starts_with("io.k8s."));
    line.map_or(Type::Any, |(name, _)| named(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_is_found_and_has_all_its_fields() {
        fn check(shape: &Type) {
            shape.as_list().inspect(|list| check(&list.item));
            if let Some(object) = shape.as_object() {
                assert!(
                    !object.fields.is_empty() || object.others.is_some(),
                    "{object:?}"
                );
                object.fields.iter().for_each(|it| check(&it.value));
                object.others.iter().for_each(check);
            }
        }
        for line in lines(TABLE.types) {
            let name = words(line).next().unwrap();
            let shape = by_openapi_name(&format!("io.k8s.api.{name}"));
            assert_eq!(
                shape.as_object().unwrap().fields.len(),
                words(line).count() - 1
            );
            check(&shape);
        }
        assert_eq!(by_openapi_name("io.k8s.api.core.v1.Absent"), Type::Any);
    }
}
