//! `lamina diff --since`, and two renders where that shares its ways.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::assert_says;
use super::repository::{Repository, URL, deployment, overlay_of};
use crate::support::{Run, Tree, documents, project_file};

const WEB: &str = "[{name: app, image: 'app:1', envFrom: [{configMapRef: {name: settings}}]}]";
const BASE: &str = "resources: [web.yaml, more.yaml]\nconfigMapGenerator: [{name: settings, literals: [level=info]}]\n";

fn config_map(name: &str, value: &str) -> String {
    format!(
        "{}\n",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
    )
}

fn fleet() -> Repository {
    Repository::new(&[
        ("base/kustomization.yaml", BASE),
        ("base/web.yaml", &deployment(WEB)),
        ("base/more.yaml", &config_map("banner", "sale")),
        (
            "envs/dev/kustomization.yaml",
            "{resources: [../../base], namespace: dev, namePrefix: dev-}",
        ),
        (
            "envs/prod/kustomization.yaml",
            "{resources: [../../base], namespace: prod, nameSuffix: -v2}",
        ),
        (
            "envs/pinned/kustomization.yaml",
            "{resources: [../../base], images: [{name: app, newTag: '0'}]}",
        ),
    ])
}

/// Each change as its action, its object's kind and the trees that have it.
fn changes(run: &Run) -> Vec<String> {
    let review: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}"));
    let text = |it: &Value| it.as_str().unwrap().to_owned();
    Vec::from_iter(review["changes"].as_array().unwrap().iter().map(|change| {
        let trees = change["where"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["tree"]));
        let (action, object) = (text(&change["action"]), text(&change["object"]));
        let kind = object.split('/').next().unwrap();
        format!("{action} {kind}: {}", Vec::from_iter(trees).join(", "))
    }))
}

#[test]
fn a_change_is_shown_once_with_its_places_and_deletions_and_restarts_come_first() {
    let fleet = fleet();
    assert_says(&fleet.run("diff --since main"), 0, &["no differences"]);
    fleet.write("base/web.yaml", &deployment(&WEB.replace("app:1", "app:2")));
    fleet.write("base/more.yaml", &config_map("motto", "hello"));
    let all = "envs/dev, envs/pinned, envs/prod";
    let wanted = [
        format!("Delete ConfigMap: {all}"),
        "Update Deployment: envs/dev, envs/prod".to_owned(),
        format!("Create ConfigMap: {all}"),
    ];
    assert_eq!(
        changes(&fleet.run("diff --since main envs -o json")),
        wanted
    );
    let run = fleet.run("diff --since main envs/dev envs/pinned envs/prod");
    assert_says(
        &run,
        1,
        &["3 to delete, 3 to create, 2 to update, pods restart in 2 workloads"],
    );
    assert!(
        run.stdout.starts_with("delete ConfigMap/dev/dev-banner\n"),
        "{run:#?}"
    );
    assert!(
        run.stdout
            .contains("  in envs/prod: Deployment/prod/web-v2\n")
    );
    assert_eq!(run.stdout.matches("image: app:2").count(), 1);
}

#[test]
fn a_new_hash_is_one_change_under_any_name_and_other_values_are_another() {
    let fleet = fleet();
    fleet.write("base/kustomization.yaml", &BASE.replace("info", "debug"));
    let all = "envs/dev, envs/pinned, envs/prod";
    let wanted = [
        format!("Update Deployment: {all}"),
        format!("Create ConfigMap: {all}"),
    ];
    assert_eq!(
        changes(&fleet.run("diff --since main envs -o json")),
        wanted
    );

    fleet.commit();
    for (name, count) in [("a", 2), ("b", 3), ("c", 2)] {
        let path = format!("sized/{name}/kustomization.yaml");
        fleet.write(&path, "resources: [../../base]");
        fleet.git(&format!("add {path}"));
        fleet.write(
            &path,
            &format!("{{resources: [../../base], replicas: [{{name: web, count: {count}}}]}}"),
        );
    }
    fleet.git("commit --message=sized");
    let wanted = [
        "Update Deployment: sized/a, sized/c",
        "Update Deployment: sized/b",
    ];
    assert_eq!(
        changes(&fleet.run("diff --since HEAD sized -o json")),
        wanted
    );
}

#[test]
fn trees_come_and_go_but_a_base_that_moves_deletes_nothing() {
    let fleet = fleet();
    fleet.git("rm -r envs/pinned envs/prod");
    fleet.git("mv base shared");
    fleet.write(
        "envs/dev/kustomization.yaml",
        "{resources: [../../shared], namespace: dev, namePrefix: dev-}",
    );
    fleet.write("new/kustomization.yaml", "resources: [a.yaml]");
    fleet.write("new/a.yaml", &config_map("a", "b"));
    let gone = |kind| format!("Delete {kind}: envs/prod");
    let wanted = [
        gone("ConfigMap"),
        gone("ConfigMap"),
        gone("Deployment"),
        "Create ConfigMap: new".into(),
    ];
    assert_eq!(
        changes(&fleet.run("diff --since main --exclude pinned -o json")),
        wanted
    );
    assert_eq!(
        changes(&fleet.run("diff --since main envs/prod -o json")),
        wanted[..3]
    );
    assert_says(
        &fleet.run("diff --since main nowhere"),
        2,
        &["nowhere does not exist"],
    );
}

#[test]
fn overlays_that_overlays_render_are_followed_and_a_fault_deletes_nothing() {
    let fleet = Repository::new(&[
        ("root.yaml", &overlay_of("root", "fleet", "prune: true")),
        (
            "fleet/shop.yaml",
            &overlay_of("shop", "app", "targetNamespace: shop"),
        ),
        ("app/settings.yaml", &config_map("settings", "info")),
    ]);
    fleet.write("app/settings.yaml", &config_map("settings", "debug"));
    let run = fleet.run("diff --since main root.yaml -o json");
    assert_eq!(
        changes(&run),
        ["Update ConfigMap: Overlay/ops/shop in root.yaml"]
    );

    fleet.write("fleet/broken.yaml", "a: [");
    let run = fleet.run("diff --since main root.yaml -o markdown");
    assert_says(&run, 1, &["InvalidYaml"]);
    assert!(
        run.stdout.contains("root.yaml does not render") && !run.stdout.contains("Deletions"),
        "{run:#?}"
    );
}

#[test]
fn what_would_not_be_pruned_is_released() {
    let marked = "{apiVersion: v1, kind: Service, metadata: {name: b, annotations: {lamina.dev/prune: disabled}}}";
    let fleet = Repository::new(&[
        ("keeps.yaml", &overlay_of("keeps", "app", "prune: false")),
        (
            "orphans.yaml",
            &overlay_of("orphans", "app", "deletionPolicy: Orphan"),
        ),
        ("prunes.yaml", &overlay_of("prunes", "app", "prune: true")),
        ("app/a.yaml", &config_map("a", "1")),
        ("app/b.yaml", marked),
    ]);
    fleet.git("rm orphans.yaml app/b.yaml");
    fleet.write("app/a.yaml", &config_map("c", "1"));
    let wanted = [
        "Delete ConfigMap: prunes.yaml",
        "Release ConfigMap: keeps.yaml, orphans.yaml",
        "Release Service: keeps.yaml, orphans.yaml, prunes.yaml",
        "Create ConfigMap: keeps.yaml, prunes.yaml",
    ];
    assert_eq!(changes(&fleet.run("diff --since main -o json")), wanted);
}

#[test]
fn a_secret_within_an_overlays_spec_is_masked_there_too() {
    let overlay = |value: &str| {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{password: {value}}}}}"
        );
        super::overlay(&format!("  bases: [{{inline: '{secret}'}}]"))
    };
    let fleet = Repository::new(&[
        ("kustomization.yaml", "resources: [shop.yaml]"),
        ("shop.yaml", &overlay("marker-old")),
    ]);
    fleet.write("shop.yaml", &overlay("marker-new"));
    let said = fleet.run("diff --since main").stdout;
    assert!(
        said.contains("update Overlay/shop") && !said.contains("marker"),
        "{said}"
    );
}

#[test]
fn no_format_shows_a_secret_of_either_side() {
    let secret = |value: &str| {
        format!(
            "secretGenerator: [{{name: db, literals: [password={value}]}}]\nresources: [url.yaml]"
        )
    };
    let fleet = Repository::new(&[
        ("kustomization.yaml", &secret("marker-old")),
        ("url.yaml", &config_map("url", "db://marker-old")),
    ]);
    fleet.write("kustomization.yaml", &secret("marker-new"));
    fleet.write("url.yaml", &config_map("url", "db://marker-new"));
    for format in ["text", "json", "markdown"] {
        let said = format!("{:?}", fleet.run(&format!("diff --since main -o {format}")));
        assert!(
            said.contains("*** (after)") && !said.contains("marker") && !said.contains("bWFya2Vy"),
            "{said}"
        );
    }
}

#[test]
fn the_comment_keeps_text_as_text_and_folds_to_fit() {
    let fleet = fleet();
    fleet.write(
        "base/more.yaml",
        &config_map("banner", "one\n```\n</details> @all"),
    );
    let comment = fleet.run("diff --since main -o markdown").stdout;
    let (before, rest) = comment.split_once("\n````diff\n").unwrap();
    let (inside, after) = rest.split_once("\n````\n").unwrap();
    assert!(before.contains("in 4 places") && inside.contains("@all") && !after.contains("@all"));

    for (objects, lines, folded) in [
        (5, 2000, "more lines are not shown"),
        (700, 1, "more are not shown"),
    ] {
        let text =
            |name: usize| String::from_iter((0..lines).map(|line| format!("é {name} {line}\n")));
        let all = (0..objects).map(|name| config_map(&format!("c{name}"), &text(name)));
        fleet.write("base/more.yaml", &Vec::from_iter(all).join("---\n"));
        let comment = fleet.run("diff --since main base -o markdown").stdout;
        assert!(
            comment.len() < 65_536 && comment.contains(folded),
            "{}",
            comment.len()
        );
        assert!(comment.contains("**Deletions**\n\n- `ConfigMap/banner` in `base`\n"));
        assert_eq!(
            comment.matches("<details>").count(),
            comment.matches("</details>").count()
        );
    }
}

#[test]
fn an_overlay_file_in_two_checkouts_is_rendered_from_each() {
    let fleet = Repository::new(&[
        ("shop.yaml", &overlay_of("shop", "app", "prune: true")),
        ("app/settings.yaml", &config_map("settings", "info")),
    ]);
    fleet.git("clone --branch=main . ../main");
    fleet.git(&format!("-C ../main remote set-url origin {URL}"));
    fleet.write("app/settings.yaml", &config_map("settings", "debug"));
    let run = fleet.run_in("", "diff main/shop.yaml work/shop.yaml");
    assert_says(&run, 1, &["is read from this checkout"]);
    assert!(
        run.stdout.contains("-   value: info\n+   value: debug\n"),
        "{run:#?}"
    );
}

#[test]
fn a_hunks_heading_is_a_path_and_holds_no_value() {
    let command = |words| deployment(&format!("[{{name: app, command: [{words}]}}]"));
    let text = |last| config_map("a", &format!("server:\n  - port: 80\n    tls: {last}\n"));
    for (old, new, heading) in [
        (
            command("./server, --port=80"),
            command("./server, --quiet, --port=80"),
            "spec.template.spec.containers.command",
        ),
        (
            command("'a: b', c"),
            command("'a: b', ---d, c"),
            "spec.template.spec.containers.command",
        ),
        (text("a"), text("b"), "data.value"),
    ] {
        let run = Tree::new([("old.yaml", old), ("new.yaml", new)]).run("diff old.yaml new.yaml");
        let headings = Vec::from_iter(run.stdout.lines().filter_map(|it| it.strip_prefix("@@ ")));
        assert_eq!(headings, [heading]);
    }
}

#[test]
fn the_example_workflow_posts_the_comment_and_stops_a_stale_patch() {
    let fleet = fleet();
    let patch = "[{op: add, path: /spec/template/spec/containers/0/args, value: [serve]}]";
    let prod = format!(
        "{{resources: [../../base], patches: [{{target: {{name: web}}, patch: '{patch}'}}]}}"
    );
    fleet.write("envs/prod/kustomization.yaml", &prod);
    fleet.commit();
    fleet.git("update-ref refs/remotes/origin/main HEAD");
    fleet.write(
        "base/web.yaml",
        &deployment(&WEB.replace("image", "args: [--secure], image")),
    );

    let workflow = documents(&fs::read_to_string(project_file("examples/ci/github.yaml")).unwrap());
    let steps = workflow[0]["jobs"]["lamina"]["steps"]
        .as_array()
        .unwrap()
        .iter();
    let steps = steps.filter(|it| {
        it["if"]
            .as_str()
            .is_some_and(|it| it.contains("pull_request"))
    });
    let script = Vec::from_iter(steps.filter_map(|it| it["run"].as_str())).join("\n");
    let programs = r#"lamina() { "$LAMINA" "$@"; }; gh() { cat "${@: -1}"; }"#;
    let mut bash = Command::new("bash");
    bash.args(["-e", "-c", &format!("{programs}\n{script}")])
        .current_dir(fleet.0.path("work"))
        .env("LAMINA", env!("CARGO_BIN_EXE_lamina"))
        .env("GITHUB_BASE_REF", "main")
        .env("GITHUB_STEP_SUMMARY", fleet.0.path("summary"))
        .env("RUNNER_TEMP", fleet.0.path(""));
    let run = Run::of(&mut bash);
    assert_says(
        &run,
        1,
        &["::error file=envs/prod/kustomization.yaml,", "BaseChanged"],
    );
    assert!(run.stdout.contains("**Pod restarts**"), "{run:#?}");
}

#[test]
fn a_changed_manifest_that_nothing_here_deploys_is_named() {
    let fleet = Repository::new(&[
        ("base/kustomization.yaml", BASE),
        ("base/web.yaml", &deployment(WEB)),
        ("base/more.yaml", &config_map("banner", "sale")),
        ("shop.yaml", &overlay_of("shop", "deployed", "")),
        ("deployed/a.yaml", &config_map("a", "1")),
        ("plain/edited.yaml", &config_map("edited", "1")),
        ("plain/gone.yml", &config_map("gone", "1")),
        ("plain/same.yaml", &config_map("same", "1")),
        ("settings.yaml", "colour: red\n"),
    ]);
    fleet.write("base/more.yaml", &config_map("banner", "sold"));
    fleet.write("deployed/a.yaml", &config_map("a", "2"));
    fleet.write("deployed/deeper/b.yaml", &config_map("b", "1"));
    fleet.write("shop.yaml", &overlay_of("shop", "deployed", "wait: true"));
    fleet.write("settings.yaml", "colour: blue\n");
    let notes = |run: Run| {
        let review: Value = serde_json::from_str(&run.stdout).unwrap();
        let all = review["notes"].as_array().unwrap().iter();
        Vec::from_iter(
            all.map(|it| it.as_str().unwrap().to_owned())
                .filter(|it| it.contains("not shown")),
        )
    };
    assert!(notes(fleet.run("diff --since main -o json")).is_empty());

    fleet.write("plain/edited.yaml", &config_map("edited", "2"));
    let touched = fs::File::options()
        .write(true)
        .open(fleet.0.path("work/plain/same.yaml"));
    touched
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    fleet.write("plain/new.json", &config_map("new", "1"));
    fleet.git("rm plain/gone.yml");
    let wanted = "changes to plain/edited.yaml, plain/gone.yml, plain/new.json are not shown, \
                  since no kustomization or Overlay here deploys them";
    assert_eq!(notes(fleet.run("diff --since main -o json")), [wanted]);
    assert!(notes(fleet.run("diff --since main -o json --exclude plain")).is_empty());
}
