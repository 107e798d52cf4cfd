//! Paths, flags and exit statuses.

use std::fs;

use serde_json::json;

use super::{Tree, config_map, names};

const THREE_OBJECTS: &str = "\
{apiVersion: v1, kind: Pod, metadata: {name: a}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: B, namespace: x}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'a:b'}}
";

#[test]
fn a_directory_gets_the_file_names_that_kustomize_gives() {
    let tree = Tree::new([("all.yaml", THREE_OBJECTS), ("out/.keep", "")]);
    let run = tree.run("build all.yaml -o out");
    assert_eq!((run.status, run.stdout.as_str()), (0, ""));
    let entries = fs::read_dir(tree.path("out")).unwrap();
    let mut written = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name()));
    written.sort();
    let wanted = [
        ".keep",
        "default_v1_pod_a.yaml",
        "rbac.authorization.k8s.io_v1_clusterrole_a:b.yaml",
        "x_apps_v1_deployment_b.yaml",
    ];
    assert_eq!(written, wanted);
    assert_eq!(tree.objects("out"), tree.objects("all.yaml"));
}

#[test]
fn an_output_file_is_written_only_by_a_clean_render() {
    let tree = Tree::new([("all.yaml", THREE_OBJECTS), ("bad.yaml", "kind: Pod")]);
    let printed = tree.run("build all.yaml").stdout;
    assert_eq!(tree.run("build all.yaml -o out.yaml").status, 0);
    assert_eq!(tree.run("build bad.yaml -o out.yaml").status, 1);
    assert_eq!(fs::read_to_string(tree.path("out.yaml")).unwrap(), printed);
}

#[test]
fn a_path_that_is_not_there_could_not_run() {
    let run = Tree::new([("a.yaml", "")]).run("build no/where");
    assert_eq!(
        (run.status, run.stderr.as_str()),
        (2, "error: no/where does not exist\n")
    );
}

#[test]
fn a_plain_directory_is_read_recursively() {
    let tree = Tree::new([
        ("a.yml", config_map("a")),
        (
            "deep/er/b.json",
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}).to_string(),
        ),
        ("deep/lamina.yaml", config_map("c")),
        (
            "built/kustomization.yaml",
            "namePrefix: p-\nresources: [d.yaml]".into(),
        ),
        ("built/d.yaml", config_map("d")),
        ("built/unlisted.yaml", config_map("unlisted")),
        (
            "part/kustomization.yaml",
            "kind: Component\nconfigMapGenerator: [{name: part}]".into(),
        ),
        (".github/ci.yaml", "on: push".into()),
        ("lamina.yaml", "customResourceLists: Merge".into()),
        ("package.json", r#"{"name": "shop"}"#.into()),
        ("README.md", "# Shop".into()),
    ]);
    assert_eq!(
        names(&tree.objects("")),
        ["a", "b", "c", "p-d"].map(|it| format!("ConfigMap/{it}"))
    );
}

#[test]
fn a_directory_with_no_manifests_is_a_mistake() {
    let reports = Tree::new([("docs/README.md", "# Shop")]).conflicts("docs");
    assert_eq!(
        reports[0]["message"],
        "docs holds no kustomization and no manifests"
    );
}

#[test]
fn strict_makes_a_warning_stop_the_render() {
    let tree = Tree::new([(
        "kustomization.yaml",
        "configMapGenerator: [{name: a}]\nimages: [{name: absent}]",
    )]);
    assert_eq!(tree.run("build").status, 0);
    let report = &tree.conflicts("--strict")[0];
    assert_eq!(
        (&report["reason"], &report["severity"]),
        (&json!("NoMatch"), &json!("Error"))
    );
}

#[test]
fn one_run_reports_every_mistake_in_the_files() {
    let tree = Tree::new([
        (
            "kustomization.yaml",
            "resources: [absent.yaml, base]\nnamePrefx: a\n",
        ),
        (
            "base/kustomization.yaml",
            "resources: [a.yaml]\nreplicas: [{name: a, count: many}]\n",
        ),
        ("base/a.yaml", "kind: Pod\n"),
    ]);
    let places = Vec::from_iter(
        tree.conflicts("")
            .iter()
            .map(|report| report["patch"].clone()),
    );
    assert_eq!(
        places,
        [
            "kustomization.yaml:2",
            "kustomization.yaml:1",
            "base/a.yaml:1",
            "base/kustomization.yaml:2"
        ]
    );
}

#[test]
fn a_link_does_not_get_around_the_load_restriction() {
    let tree = Tree::new([
        ("app/kustomization.yaml", "resources: [a.yaml]".into()),
        ("outside.yaml", config_map("a")),
    ]);
    std::os::unix::fs::symlink("../outside.yaml", tree.path("app/a.yaml")).unwrap();
    assert_eq!(
        tree.conflicts("app")[0]["message"],
        "outside.yaml is outside the kustomization's directory, app"
    );
    assert_eq!(
        names(&tree.objects("app --load-restrictor LoadRestrictionsNone")),
        ["ConfigMap/a"]
    );
}

const ROUTER: &str = "{apiVersion: x.io/v1, kind: Router, metadata: {name: r}, spec: {routes: [{host: a, to: one}, {host: b}]}}";
const PATCHED_ROUTER: &str = "
resources: [router.yaml]
patches: [{patch: '{apiVersion: x.io/v1, kind: Router, metadata: {name: r}, spec: {routes: [{host: a, to: two}]}}'}]
";
const ROUTER_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routers.x.io}
spec:
  group: x.io
  names: {kind: Router}
  versions:
  - name: v1
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {routes: {
      type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [host],
      items: {type: object, properties: {host: {type: string}, to: {type: string}}}}}}}}}
";

#[test]
fn keys_come_from_a_later_crd_a_flag_or_the_trees_settings() {
    let tree = Tree::new([
        ("app/kustomization.yaml", PATCHED_ROUTER),
        ("app/router.yaml", ROUTER),
        ("kustomization.yaml", "resources: [app, crds/router.yaml]"),
        ("crds/router.yaml", ROUTER_CRD),
        ("lamina.yaml", "customResourceLists: Merge"),
    ]);
    let routes = |arguments| tree.objects(arguments).last().unwrap()["spec"]["routes"].clone();
    let merged = json!([{"host": "a", "to": "two"}, {"host": "b"}]);
    assert_eq!(routes(""), merged);
    assert_eq!(routes("app --crds crds"), merged);
    assert_eq!(
        routes("--custom-resource-lists replace"),
        json!([{"host": "a", "to": "two"}])
    );
    let settings =
        "customResourceLists: Merge\nmergeKeys: [{kind: Router, path: spec.routes, keys: [host]}]";
    fs::write(tree.path("lamina.yaml"), settings).unwrap();
    assert_eq!(routes("app"), merged);
    fs::write(tree.path("lamina.yaml"), "mergeKey: []").unwrap();
    assert_eq!(
        tree.conflicts("app")[0]["hint"],
        "did you mean `mergeKeys`?"
    );
}
