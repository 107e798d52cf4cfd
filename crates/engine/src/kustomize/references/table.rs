//! Reads `fields.txt`.

use std::sync::LazyLock;

use crate::doc::{cut, lines, words};
use crate::kustomize::id::Gvk;
use crate::kustomize::rules::{Form, Reference};
use crate::kustomize::tables;

/// The kinds of each heading, and the rows below it.
static TABLE: LazyLock<Vec<[Vec<&str>; 2]>> = LazyLock::new(|| {
    let mut table: Vec<[Vec<_>; 2]> = Vec::new();
    for line in lines(include_str!("fields.txt")).filter(|it| !it.starts_with('#')) {
        match (line.strip_prefix("  "), table.last_mut()) {
            (Some(row), Some([_, rows])) => rows.push(row),
            _ => table.push([words(line).collect(), Vec::new()]),
        }
    }
    table
});

/// The fields of a kind, or of a part such as `pod`, that name a kind which `is_wanted`.
pub fn references(from: &Gvk, is_wanted: &dyn Fn(&Gvk) -> bool) -> Vec<Reference> {
    let is_listed = |word: &&'static str| word.starts_with(&*from.kind) && kind(word).selects(from);
    let listed = TABLE
        .iter()
        .filter(|[kinds, _]| kinds.iter().any(is_listed));
    let mut found = Vec::new();
    for row in listed.flat_map(|[_, rows]| rows) {
        let mut words = words(row);
        let (Some(form), Some(target)) = (words.next(), words.next().map(kind)) else {
            continue;
        };
        let paths = words.flat_map(alternatives);
        let form = match form {
            "in" => {
                let part = references(&target, is_wanted);
                found.extend(paths.flat_map(|path| below(&path, &part)));
                continue;
            }
            "name" => Form::Name,
            "object" => Form::Object,
            "qualified" => Form::Qualified,
            "rule" => Form::Rule,
            "parameter" => Form::Parameter,
            keys => {
                let (name, namespace) = keys.split_once(',').unwrap_or_default();
                Form::Keys(name, namespace)
            }
        };
        if form != Form::Name || is_wanted(&target) {
            found.extend(paths.map(|path| Reference {
                target: target.clone(),
                field: tables::spec(Gvk::default(), &path),
                form,
            }));
        }
    }
    found
}

/// The references of a part that stands at `path`.
pub fn below(path: &str, part: &[Reference]) -> Vec<Reference> {
    let moved = |reference: &Reference| Reference {
        field: tables::spec(Gvk::default(), &[path, "/", &reference.field.path].concat()),
        ..reference.clone()
    };
    part.iter().map(moved).collect()
}

fn kind(word: &'static str) -> Gvk {
    let (kind, group) = cut(word, b'.').unwrap_or((word, ""));
    Gvk::fixed(group, "", kind.trim_start_matches('*'))
}

/// `a/{b,c}` is `a/b` and `a/c`.
fn alternatives(path: &str) -> Vec<String> {
    let parts = cut(path, b'{');
    let Some((before, (choices, after))) =
        parts.and_then(|(before, rest)| Some((before, cut(rest, b'}')?)))
    else {
        return vec![path.to_owned()];
    };
    let endings = alternatives(after);
    let with_endings = |choice| {
        endings
            .iter()
            .map(move |ending| [before, choice, ending].concat())
    };
    choices.split(',').flat_map(with_endings).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{self, Schemas, Type};

    /// The types that stand for another object, and the fields that hold a name by their own name.
    fn naming_fields(shape: &Type, path: &str, found: &mut Vec<String>) {
        if let Some(list) = shape.as_list() {
            return naming_fields(&list.item, path, found);
        }
        let fields = shape.as_object().into_iter().flat_map(|it| &*it.fields);
        for field in fields.filter(|it| !matches!(&*it.name, "status" | "metadata")) {
            let path = format!("{path}/{}", field.name);
            let object = field.value.as_object().or(field.value.item().as_object());
            let type_name = object.map_or("", |it| &it.name);
            let is_reference = type_name.ends_with("Reference")
                || type_name.starts_with("Secret")
                || type_name.starts_with("ConfigMap");
            let endings = [
                "ClassName",
                "laimName",
                "TemplateName",
                "secretName",
                "AccountName",
                "serviceName",
                "policyName",
            ];
            if is_reference || endings.iter().any(|it| field.name.ends_with(it)) {
                found.push(path[1..].to_owned());
            } else {
                naming_fields(&field.value, &path, found);
            }
        }
    }

    #[test]
    fn every_naming_field_of_the_schemas_is_listed() {
        let lines = include_str!("../../schema/builtin.txt").lines();
        let served = lines.filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
            ["cluster" | "namespaced", kind, api_version, _] => Some((api_version, kind)),
            _ => None,
        });
        // These are written by Kubernetes itself.
        let served = served.filter(|(_, kind)| !matches!(*kind, "Event" | "Binding" | "IPAddress"));
        let root = |(api_version, kind)| {
            (
                Gvk::new(api_version, kind),
                Schemas::default().at_hand(api_version, kind).root,
            )
        };
        let mut count = 0;
        for (gvk, shape) in served
            .map(root)
            .chain([(kind("pod"), schema::pod_spec().clone())])
        {
            let (mut fields, listed) = (Vec::new(), references(&gvk, &|_| true));
            naming_fields(&shape, "", &mut fields);
            fields.retain(|it| tables::pod_spec(&gvk.kind).is_none_or(|pod| !it.starts_with(pod)));
            for field in fields {
                let covers = |it: &Reference| {
                    it.field.path.starts_with(&field)
                        || matches!(it.form, Form::Keys(name, _) if field == format!("{}/{name}", it.field.path))
                };
                assert!(listed.iter().any(covers), "{}: {field}", gvk.kind);
                count += 1;
            }
        }
        assert!(count > 80, "{count}");
    }
}
