//! What a record holds, and for how long.

use super::*;

#[test]
fn any_edit_of_the_patch_clears_it_but_not_one_of_its_neighbour() {
    let patch = with_args("[run]");
    let beside = |label: &str| format!("{patch}\n---\nmetadata: {{labels: {{a: {label}}}}}\n");
    let record = rendered(PATCHED, &patch, &beside("b")).record("salt");
    for (patch, wanted) in [
        (beside("c"), "--secure"),
        (beside("b").replace('\n', "\r\n"), "--secure"),
        (format!("# It runs behind a proxy.\n{}", beside("b")), ""),
        (
            format!("# It runs behind a proxy.\n---\n{}", beside("b")),
            "",
        ),
    ] {
        let outcome = rendered(PATCHED, &with_args("[run, --secure]"), &patch);
        assert_eq!(named(&outcome.conflicts_since(&record)), wanted, "{patch}");
    }
}

#[test]
fn a_stale_copy_stays_reported_until_a_fresh_record_is_taken() {
    for first in ["[run]", "null"] {
        let at = |args| rendered(PATCHED, &with_args(args), &with_args("[run]"));
        let record = at(first).record("salt");
        let kept = stored(&at("[run, --a]").record_since(&record));
        assert_eq!(named(&at("[run, --a]").conflicts_since(&kept)), "--a");
        assert_eq!(
            named(&at("[run, --a, --b]").conflicts_since(&kept)),
            "--a --b"
        );
        assert_eq!(named(&at("[run]").conflicts_since(&kept)), "");
        let approved = at("[run, --a]").record("salt");
        assert_eq!(
            named(&at("[run, --a, --b]").conflicts_since(&approved)),
            "--b"
        );
    }
}

#[test]
fn neither_the_record_nor_a_report_holds_a_secret_or_a_piece_of_one() {
    let secret = |text: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: web}}, stringData: {{conf: {text:?}, g: 'hushA=1,hushB=2'}}}}"
        )
    };
    let base = |text: &str, more: &str| {
        let args = with_args(&format!("[run, '--g=hushA=1,hushB=2'{more}]"));
        [secret(text), with_text(text), args].join("\n---\n")
    };
    let (old, new) = (
        "hush: 1\nhushk: hushv\n",
        "hush: 1\nhushk: hushw\nhushn: 1\n",
    );
    let patch = [
        secret(old),
        with_text(old),
        with_args("[run, '--g=hushA=1,hushB=2']"),
    ]
    .join("\n---\n");
    let kustomization = "resources: [base.yaml]\npatches: [{path: patch.yaml}]";
    let record = rendered(kustomization, &base(old, ""), &patch).record("salt");
    let reports = rendered(kustomization, &base(new, ", --a"), &patch).conflicts_since(&record);
    assert_eq!(reports.len(), 3, "{reports:#?}");
    let said = serde_json::json!([record, reports]).to_string();
    assert!(!said.contains("hush"), "{said}");
}

#[test]
fn many_patches_note_a_large_list_once_and_each_still_finds_its_element_moved() {
    let patch = |path: String| {
        format!(
            "- {{target: {{name: web}}, patch: '[{{op: add, path: /spec/it/{path}, value: {{name: new}}}}]'}}\n"
        )
    };
    let on = |positions: std::ops::Range<usize>| {
        let patches = String::from_iter(positions.map(|it| patch(format!("{it}/x"))));
        // The last lands on what the one before it added.
        format!(
            "resources: [base.yaml]\npatches:\n{patches}{}{}",
            patch("-".into()),
            patch("300/x".into())
        )
    };
    let base = |first: usize| {
        let items = (first..first + 300).map(|it| format!("{{name: n{it}}}"));
        custom(&format!("[{}]", Vec::from_iter(items).join(", ")))
    };
    let size = |count| {
        let record = rendered(&on(1..count), &base(1), "").record("");
        serde_json::to_string(&record).unwrap().len()
    };
    assert!(size(21) < 2 * size(2));

    assert_eq!(since(&on(1..21), [&base(1), &base(1)], ""), []);
    let reports = since(&on(1..21), [&base(1), &base(0)], "");
    assert_eq!(reports.len(), 20);
    assert!(
        reports[19].hint.contains("write `/spec/it/[name=n21]/x`"),
        "{reports:#?}"
    );
    let longer = base(1).replace("{name: n300}", "{name: n300}, {name: n301}");
    let reports = since(&on(1..21), [&base(1), &longer], "");
    assert_eq!(reports.len(), 1);
    assert!(
        reports[0]
            .message
            .contains("before it landed on `name: new`")
    );
}
