//! Small trees that would grow without bound are refused.

use super::{Tree, config_map};

fn assert_refused(tree: &Tree, words: &str) {
    let reports = tree.conflicts("");
    assert_eq!(reports[0]["reason"], "LimitExceeded", "{reports:?}");
    assert!(
        reports[0]["message"].as_str().unwrap().contains(words),
        "{reports:?}"
    );
}

/// `levels` kustomizations, each of which includes the next `times` times.
fn nested(levels: usize, times: usize) -> Tree {
    let including = |path: String| format!("resources: [{}]", vec![path; times].join(", "));
    let level = |level: usize| {
        (
            format!("{level}/kustomization.yaml"),
            including(format!("../{}", level + 1)),
        )
    };
    let ends = [
        ("kustomization.yaml".into(), including("0".into())),
        (
            format!("{levels}/kustomization.yaml"),
            "resources: []".into(),
        ),
    ];
    Tree::new((0..levels).map(level).chain(ends))
}

#[test]
fn includes_may_nest_deep_but_not_without_end() {
    assert!(nested(60, 1).objects("").is_empty());
    assert_refused(&nested(70, 1), "64 levels");
}

#[test]
fn includes_may_not_multiply() {
    assert_refused(&nested(40, 2), "20000 directories");
}

#[test]
fn replacements_may_not_double_an_object_over_and_over() {
    let double = "- {source: {kind: T, fieldPath: spec}, targets: [{select: {}, fieldPaths: [spec.a, spec.b]}]}\n";
    let tree = Tree::new([
        (
            "kustomization.yaml",
            format!("resources: [a.yaml]\nreplacements:\n{}", double.repeat(60)),
        ),
        (
            "a.yaml",
            "{apiVersion: x/v1, kind: T, metadata: {name: t}, spec: {a: {c: d}, b: {c: d}}}".into(),
        ),
    ]);
    assert_refused(&tree, "32 MiB");
}

#[test]
fn a_large_annotation_may_not_be_copied_into_many_objects() {
    let objects = Vec::from_iter((0..500).map(|index| config_map(&format!("c{index}"))));
    let tree = Tree::new([
        (
            "kustomization.yaml",
            format!(
                "resources: [a.yaml]\ncommonAnnotations:\n  a: {}\n",
                "x".repeat(1 << 20)
            ),
        ),
        ("a.yaml", objects.join("---\n")),
    ]);
    assert_refused(&tree, "128 MiB");
}

#[test]
fn the_keys_that_merging_generators_keep_count_as_added() {
    let objects = Vec::from_iter((0..127).map(|index| config_map(&format!("c{index}"))));
    // The base leaves under 1 MiB of the limit, which keeps the test quick.
    let base = format!(
        "resources: [a.yaml]\ncommonAnnotations:\n  a: {}\n",
        "x".repeat(1 << 20)
    );
    let merge = |key| format!("- {{name: c0, behavior: merge, literals: [k{key}=v]}}\n");
    let merges = String::from_iter((0..200).map(merge));
    let tree = Tree::new([
        (
            "kustomization.yaml",
            format!("resources: [base]\nconfigMapGenerator:\n{merges}"),
        ),
        ("base/kustomization.yaml", base),
        ("base/a.yaml", objects.join("---\n")),
    ]);
    assert_refused(&tree, "128 MiB");
}

/// With so many, objects are found through indexes, which must follow each change.
#[test]
fn many_components_find_the_images_and_labels_that_earlier_ones_set() {
    const APPS: usize = 80;
    let pod = |number| {
        let spec = format!("spec: {{containers: [{{name: c, image: 'a.io:80/x{number}:1'}}]}}");
        format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p{number:02}}}\n{spec}\n---\n")
    };
    let fields = |number| {
        let (app, is_first) = (number % APPS, number < APPS);
        let (image, target) = match is_first {
            true => (
                format!("a.io:80/x{app}, newName: y{app}"),
                format!("name: '(x-)?p{app:02}'"),
            ),
            false => (
                format!("y{app}, newTag: '2'"),
                format!("labelSelector: by{app}"),
            ),
        };
        let patch = format!("patch: 'metadata: {{labels: {{by{number}: x}}}}'");
        format!("images: [{{name: {image}}}]\npatches: [{{{patch}, target: {{{target}}}}}]")
    };
    let names = Vec::from_iter((0..2 * APPS).map(|it| format!("c{it}")));
    let components = names.iter().enumerate().map(|(number, name)| {
        let text = format!("kind: Component\n{}", fields(number));
        (format!("{name}/kustomization.yaml"), text)
    });
    let top = format!("resources: [a.yaml]\ncomponents: [{}]", names.join(","));
    let tree = Tree::new(components.chain([
        ("kustomization.yaml".into(), top),
        ("a.yaml".into(), (0..APPS).map(pod).collect()),
    ]));
    let objects = tree.objects("");
    assert_eq!(objects.len(), APPS);
    for (app, object) in objects.iter().enumerate() {
        let labels = [app, app + APPS].map(|it| (format!("by{it}"), "x"));
        assert_eq!(
            object["metadata"]["labels"],
            serde_json::Value::from_iter(labels)
        );
        assert_eq!(
            object["spec"]["containers"][0]["image"],
            format!("y{app}:2")
        );
    }
}

/// Not a fixture, because kustomize never finishes it.
#[test]
fn a_pattern_is_not_made_into_an_element() {
    let target = "{select: {kind: T}, fieldPaths: ['args.[=^--new]'], options: {delimiter: '=', index: 1, create: true}}";
    let tree = Tree::new([
        (
            "kustomization.yaml",
            format!("resources: [a.yaml]\nreplacements: [{{sourceValue: x, targets: [{target}]}}]"),
        ),
        (
            "a.yaml",
            "{apiVersion: x/v1, kind: T, metadata: {name: t}, args: [--old=a]}".to_owned(),
        ),
    ]);
    assert_eq!(tree.conflicts("")[0]["reason"], "TargetNotFound");
}
