//! Applying, pruning, approving and deleting.

use super::*;

#[test]
fn objects_are_listed_and_then_applied_stage_by_stage() {
    let deferred =
        |name| Verdict::Deferred(change(name, Action::Create).into(), Stage::Prerequisites);
    let migration = Change {
        write: Write::Managers("[]".into()),
        ..change("a", Action::Adopt)
    };
    let crd = "CustomResourceDefinition/crd";
    check([
        ("nothing differs", Case::new().has("a"), ""),
        (
            "one stage",
            Case::new().creates("a").changes("b").has("c"),
            "record; apply a b",
        ),
        (
            "every stage",
            Case::new()
                .creates("ValidatingWebhookConfiguration/hook")
                .creates("Deployment/web")
                .creates("RoleBinding/bind")
                .creates("Role/role")
                .creates("Namespace/ns"),
            "record; apply ns; apply role; apply bind; apply web; apply hook",
        ),
        (
            "not validated yet",
            Case::new()
                .creates("Namespace/ns")
                .wants("a", deferred("a")),
            "record; apply ns; wait Observed",
        ),
        (
            "a new CRD",
            Case::new().creates(crd).creates("a").dropped("b"),
            "record; apply crd; wait Observed",
        ),
        (
            "a CRD that is not established",
            Case::new().has(crd).creates("a").with(|it| {
                drop(
                    it.observed
                        .health
                        .insert(key(crd), Health::Progressing(String::new())),
                )
            }),
            "wait for crd",
        ),
        (
            "field managers first",
            Case::new()
                .wants("a", Verdict::Differs(migration.into()))
                .creates("b"),
            "record; apply a; wait Observed",
        ),
    ]);
}

#[test]
fn one_object_that_cannot_be_applied_stops_all() {
    let case = || Case::new().creates("a").has("b").dropped("c");
    check([
        (
            "rejected",
            case().wants("d", Verdict::Rejected),
            "wait Unblocked",
        ),
        (
            "another's",
            case().wants("d", Verdict::Foreign),
            "wait Unblocked",
        ),
        (
            "not looked at",
            case().with(|it| drop(it.observed.objects.remove(&key("b")))),
            "wait Unblocked",
        ),
        (
            "not to be deleted",
            case().stale("d", Stale::Refused),
            "wait Unblocked",
        ),
        (
            "a dependency",
            case().with(|it| it.policy.awaits_dependency = true),
            "wait Unblocked",
        ),
    ]);
}

#[test]
fn drift_is_corrected_or_tolerated() {
    for (drift, expected, tolerated) in [
        (Drift::Correct, "apply a", 0),
        (Drift::Report, "", 1),
        (Drift::Ignore, "", 1),
    ] {
        let plan = Case::new()
            .drifted("a")
            .with(|it| it.policy.drift = drift)
            .plan();
        assert_eq!(
            (steps(&plan).as_str(), plan.tolerated.len()),
            (expected, tolerated),
            "{drift:?}"
        );
    }
}

#[test]
fn enforcing_corrects_drift_and_nothing_else() {
    let case = Case::new()
        .drifted("a")
        .changes("b")
        .wants("c", Verdict::Rejected)
        .dropped("d");
    for (mode, expected) in [
        (Mode::Apply, "apply a"),
        (Mode::Approve, "apply a"),
        (Mode::Preview, ""),
    ] {
        let plan = enforce(
            &case.observed,
            &case.recorded,
            &Policy {
                mode,
                ..case.policy.clone()
            },
        );
        assert_eq!(
            (steps(&plan).as_str(), &plan.inventory),
            (expected, &case.recorded),
            "{mode:?}"
        );
    }
}

#[test]
fn enforcing_restores_all_that_left_the_render_but_a_child_that_may_be_deleted() {
    let child = Owner::new("prod", "a").key();
    for (id, may_delete, is_restored) in [
        (key("a"), true, true),
        (child.clone(), false, true),
        (child, true, false),
    ] {
        let gone = Change {
            drift: true,
            ..Change::new(&id.at("v1"), Action::Create)
        };
        let entry = Entry {
            left_at: Some(after(0)),
            may_delete,
            ..Entry::default()
        };
        let mut case = Case::new();
        case.recorded.0.insert(id.clone(), entry);
        let verdict = Verdict::Differs(gone.into());
        case.observed.objects.insert(id, verdict);
        let plan = enforce(&case.observed, &case.recorded, &case.policy);
        assert_eq!(plan.writes(), is_restored);
    }
}

#[test]
fn what_left_the_render_goes_after_what_is_applied() {
    let case = || Case::new().has("a");
    let rights = |rights| {
        Stale::Ours(Owned {
            rights,
            ..Owned::default()
        })
    };
    check([
        (
            "deleted",
            case().creates("b").dropped("c"),
            "record; apply b; delete c",
        ),
        (
            "without prune",
            case().dropped("c").with(|it| it.policy.prune = false),
            "release c",
        ),
        (
            "protected",
            case().stale(
                "c",
                Stale::Ours(Owned {
                    is_kept: true,
                    ..Owned::default()
                }),
            ),
            "release c",
        ),
        ("gone already", case().stale("c", Stale::Absent), ""),
        (
            "in reverse",
            case()
                .dropped("c")
                .dropped("Deployment/web")
                .dropped("Namespace/ns"),
            "record; delete web; delete c; delete ns",
        ),
        (
            "its own rights last",
            case()
                .dropped("Role/mine")
                .stale(
                    "RoleBinding/bind",
                    rights(Rights::Binding(key("Role/mine"))),
                )
                .stale("ServiceAccount/me", rights(Rights::Account))
                .dropped("Role/theirs")
                .dropped("c"),
            "record; delete c; delete theirs; delete me; delete bind; delete mine",
        ),
    ]);
}

#[test]
fn an_object_stays_listed_until_it_is_gone_or_anothers() {
    let plan = Case::new()
        .creates("new")
        .dropped("doomed")
        .stale("gone", Stale::Absent)
        .stale("taken", Stale::Lost)
        .plan();
    assert_eq!(
        Vec::from_iter(plan.inventory.0.keys().cloned()),
        [key("doomed"), key("new")]
    );
    assert_eq!(
        plan.inventory.0[&key("new")].revision.as_deref(),
        Some("222222222222")
    );
}

#[test]
fn many_deletions_wait_for_approval() {
    let drops = |count| {
        (0..count).fold(Case::new().has("a"), |case, at| {
            case.dropped(&format!("x{at}"))
        })
    };
    let limited = |case: Case| case.with(|it| it.policy.prune_limit = PruneLimit::Count(0));
    check([
        ("a few", drops(2), "record; delete x0 x1"),
        ("most", drops(6).creates("b"), "wait PruneLimit"),
        (
            "approved",
            drops(6).creates("b").approved(),
            "record; apply b; delete x0 x1 x2 x3 x4 x5",
        ),
        (
            "more than was approved",
            drops(6).approved().dropped("y"),
            "wait PruneLimit",
        ),
        (
            "an empty render",
            Case::new().dropped("a"),
            "wait PruneLimit",
        ),
        ("a count", limited(drops(1)), "wait PruneLimit"),
        ("a move", limited(drops(1)).claimed("x0"), "offer x0"),
        (
            "perhaps a move",
            limited(drops(1)).with(|it| it.now = after(0)),
            "wait until 1s",
        ),
        (
            "a new hash",
            limited(
                Case::new()
                    .creates("env-2bc4f567gh")
                    .dropped("env-9km8t765dd"),
            ),
            "record; apply env-2bc4f567gh; delete env-9km8t765dd",
        ),
    ]);
}

#[test]
fn an_approval_serves_its_own_plan_only() {
    let case = || {
        Case::new()
            .changes("a")
            .with(|it| it.policy.mode = Mode::Approve)
    };
    check([
        ("none", case(), "wait Approval"),
        ("given", case().approved(), "record; apply a"),
        (
            "another render",
            case().approved().with(|it| it.desired.revision += "0"),
            "wait Approval",
        ),
        (
            "another spec",
            case().approved().with(|it| it.policy.generation = Some(2)),
            "wait Approval",
        ),
        (
            "another start",
            case().approved().with(|it| it.policy.last_applied = None),
            "wait Approval",
        ),
        (
            "half carried out",
            case().creates("b").approved().has("b"),
            "record; apply a",
        ),
        ("drift needs none", case().drifted("a"), "apply a"),
        (
            "a preview takes none",
            case().approved().with(|it| it.policy.mode = Mode::Preview),
            "wait Preview",
        ),
    ]);
}

#[test]
fn a_preview_shows_the_plan_and_records_nothing() {
    let case = Case::new()
        .creates("a")
        .changes("b")
        .dropped("c")
        .lists("c", Entry::default())
        .with(|it| it.policy.mode = Mode::Preview);
    let plan = case.plan();
    let [Step::Wait(Wait::Approval(Obstacle::Preview, proposal))] = &plan.steps[..] else {
        panic!("{plan:?}")
    };
    let shown = Vec::from_iter(
        proposal
            .changes
            .iter()
            .map(|it| format!("{:?} {}", it.action, it.object)),
    );
    assert_eq!(
        shown,
        [
            "Delete ConfigMap/prod/c",
            "Create ConfigMap/prod/a",
            "Update ConfigMap/prod/b"
        ]
    );
    assert_eq!(plan.inventory, case.recorded);
}

#[test]
fn a_deleted_overlay_follows_its_policy() {
    let deleted = |policy| {
        let adopted = Entry {
            maker: Maker::User,
            left_at: Some(after(0)),
            ..Entry::default()
        };
        let deletion = Deletion {
            policy,
            since: after(0),
            timeout: Duration::from_secs(60),
        };
        Case::new()
            .dropped("made")
            .dropped("found")
            .lists("found", adopted)
            .with(|it| it.policy.deletion = Some(deletion))
    };
    check([
        (
            "MirrorPrune",
            deleted(DeletionPolicy::MirrorPrune),
            "record; release found; delete made",
        ),
        (
            "Delete",
            deleted(DeletionPolicy::Delete),
            "record; delete found made",
        ),
        (
            "Orphan",
            deleted(DeletionPolicy::Orphan),
            "release found made",
        ),
        (
            "claimed",
            deleted(DeletionPolicy::Delete).claimed("made"),
            "record; offer made; delete found",
        ),
        (
            "never taken",
            deleted(DeletionPolicy::Delete)
                .claimed("made")
                .with(|it| it.now = after(60)),
            "record; release made; delete found",
        ),
    ]);
}

#[test]
fn a_deletion_is_weighed_by_all_that_goes_with_it() {
    let child = |count: usize| {
        Stale::Ours(Owned {
            cascade: (0..count).map(|at| key(&format!("c{at}"))).collect(),
            ..Owned::default()
        })
    };
    let risky = || {
        Stale::Ours(Owned {
            caution: Some("of its volumes".into()),
            ..Owned::default()
        })
    };
    let case = || Case::new().has("a");
    let deletion = Deletion {
        policy: DeletionPolicy::Delete,
        since: after(0),
        timeout: Duration::from_secs(60),
    };
    check([
        (
            "a small child",
            case().stale("team", child(4)),
            "record; delete team",
        ),
        (
            "a large one",
            case().stale("team", child(30)),
            "wait PruneLimit",
        ),
        (
            "one of many",
            case()
                .stale("team", child(30))
                .with(|it| it.observed.nested = 60),
            "record; delete team",
        ),
        (
            "grown since the approval",
            case()
                .stale("team", child(30))
                .approved()
                .stale("team", child(31)),
            "wait PruneLimit",
        ),
        (
            "with volumes",
            case().stale("db", risky()),
            "wait PruneLimit",
        ),
        (
            "and approved",
            case().stale("db", risky()).approved(),
            "record; delete db",
        ),
        (
            "with volumes only since it was let through",
            case().stale("db", risky()).lists(
                "db",
                Entry {
                    left_at: Some(after(0)),
                    may_delete: true,
                    ..Entry::default()
                },
            ),
            "wait PruneLimit",
        ),
        (
            "marked to be confirmed",
            Case::new()
                .stale("db", risky())
                .with(|it| it.policy.deletion = Some(deletion)),
            "wait PruneLimit",
        ),
        (
            "an upgrade",
            case().dropped("b").with(|it| it.desired.is_upgrade = true),
            "wait PruneLimit",
        ),
        (
            "an emptied file",
            case()
                .dropped("b")
                .with(|it| it.desired.emptied = vec!["b.yaml".into()]),
            "wait PruneLimit",
        ),
    ]);
}

#[test]
fn what_a_finalizer_may_need_stays_until_it_has_run() {
    let held = || Owned {
        is_custom: true,
        finalizers: vec!["example.com/cleanup".into()],
        ..Owned::default()
    };
    let case = |mesh| {
        Case::new()
            .has("a")
            .dropped("Deployment/operator")
            .dropped("ServiceAccount/account")
            .stale("Mesh/mesh", mesh)
    };
    check([
        ("first", case(Stale::Ours(held())), "record; delete mesh"),
        ("meanwhile", case(Stale::Terminating(held())), ""),
        (
            "then",
            case(Stale::Absent),
            "record; delete operator; delete account",
        ),
    ]);
    let said = describe_holds(&case(Stale::Terminating(held())).plan()).unwrap();
    assert!(
        said.starts_with(
            "Mesh/prod/mesh is deleted, and waits for its finalizers: example.com/cleanup; keeping"
        ),
        "{said}"
    );
}
