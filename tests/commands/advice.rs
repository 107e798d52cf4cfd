//! What the commands say about a name that is not there, and a spec that would not be admitted.

use super::{assert_says, overlay};
use crate::support::Tree;

#[test]
fn a_bare_name_that_is_no_path_may_be_a_live_overlay() {
    let tree = Tree::new([("a.yaml", ""), ("overlays/dev/a.yaml", "")]);
    for command in [
        "render shop",
        "explain shop svc/a",
        "diff shop a.yaml",
        "render ov/shop",
    ] {
        assert_says(
            &tree.run(command),
            2,
            &["does not exist", "write overlay/shop"],
        );
    }
    for path in ["shop.yaml", "deploy/shop", "overlays/shop", "./shop"] {
        let said = tree.run(&format!("render {path}")).stderr;
        assert_eq!(said, format!("error: {path} does not exist\n"));
    }
}

#[test]
fn a_wrong_key_is_answered_with_a_few_of_the_keys_and_no_value() {
    let render = |key: &str| {
        let keys = Vec::from_iter((10..22).map(|it| format!("part-{it}.yaml: hunter2")));
        let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:";
        let spec = overlay(&format!("  bases: [{{secret: {{name: s, key: {key}}}}}]"));
        let file = format!("{spec}---\n{secret} {{{}}}\n", keys.join(", "));
        Tree::new([("shop.yaml", file)]).run("render shop.yaml")
    };
    assert_says(&render("part-21.yml"), 2, &["did you mean part-21.yaml?"]);
    let far = render("x");
    assert_says(
        &far,
        2,
        &["the keys are: part-10.yaml, ", "part-14.yaml and 7 more\n"],
    );
    assert!(!far.stderr.contains("hunter2"));
}

#[test]
fn a_setting_that_would_be_refused_is_reported_with_its_line_and_a_fix() {
    for (line, said) in [
        ("  interval: 1d", "such as 30s, 5m or 1h"),
        ("  timeout: 300", "such as 30s, 5m or 1h"),
        ("  mode: approve", "did you mean Approve?"),
        ("  drift: Fix", "the choices are: Correct, Report, Ignore"),
        ("  pruneLimit: 150%", "a share from 0% to 100%"),
        ("  dependsOn: [{nmae: a}]", "did you mean `name`?"),
        ("  serviceAccountName: Deployer", "lower-case letters"),
        ("  prune: 'false'", "with no quotes"),
        ("  images: [{name: a, newTag: 1.10}]", "put it in quotes"),
        ("interval: 1m", "part of `spec`"),
    ] {
        let tree = Tree::new([(
            "shop.yaml",
            overlay(&format!("  bases: [{{inline: ''}}]\n{line}")),
        )]);
        for command in ["check", "render"] {
            let run = tree.run(&format!("{command} shop.yaml --diagnostics json"));
            assert_says(&run, 1, &[said, r#""patch":"shop.yaml:6""#]);
            assert_eq!(run.reports().len(), 1, "{run:?}");
        }
    }
    let templated = overlay("  bases: [{inline: ''}]\n  interval: ${EVERY}");
    assert_says(&Tree::new([("shop.yaml", templated)]).run("check"), 0, &[]);
}
