//! When an object that left the render is deleted, offered or kept.

use super::*;

const GOES: &str = "record; delete x";
/// Nothing is written, and nothing is waited for, since the rest of the render is applied.
const STAYS: &str = "";

fn case() -> Case {
    Case::new()
        .has("a")
        .dropped("x")
        .with(|it| it.peers.revisions = at(Some("c2")))
}

fn at(commit: Option<&str>) -> Revisions {
    Revisions::new([("repo#main", commit)], ["repo".into()])
}

fn later(case: Case, seconds: u64) -> Case {
    case.with(|it| it.now = after(seconds))
}

#[test]
fn nothing_is_judged_before_the_mark_is_seen() {
    let unmarked = case().lists("x", Entry::default());
    assert_eq!(
        unmarked.plan().inventory.0[&key("x")].left_at,
        Some(after(2))
    );
    check([
        ("no mark", unmarked, "wait until 3s"),
        (
            "not delivered",
            case().with(|it| it.peers.has_seen_marks = false),
            "wait until 1s",
        ),
        ("just made", later(case(), 0), "wait until 1s"),
        ("delivered", case(), GOES),
    ]);
}

#[test]
fn news_of_a_peer_brings_a_new_mark() {
    let news = |seconds| case().with(|it| it.peers.news_at = Some(after(seconds)));
    let marked = news(1).plan().inventory.0[&key("x")].left_at;
    assert_eq!(marked, Some(after(2)));
    check([
        ("before the mark", news(0), GOES),
        ("after it", news(1), "wait until 3s"),
        ("with nothing to delete", news(1).claimed("x"), "offer x"),
    ]);
}

#[test]
fn a_peer_that_is_behind_holds_the_object() {
    let behind = || case().beside(|peer, _| peer.revisions = at(Some("c1")));
    let unread_for = |seconds, gap| {
        let since = after(0) - Duration::from_secs(seconds);
        case().beside(|peer, _| peer.unread = Some((since, gap)))
    };
    let reads = |version| {
        case()
            .beside(|peer, _| peer.inputs = vec![(key("input"), 7)])
            .with(|it| it.peers.versions = [(key("input"), version)].into())
    };
    check([
        (
            "current",
            case().beside(|peer, _| peer.revisions = at(Some("c2"))),
            GOES,
        ),
        ("an older commit", behind(), "wait until 10s"),
        ("for however long", later(behind(), 9999), STAYS),
        (
            "an unread spec",
            case().beside(|peer, _| peer.edited_at = Some(after(0))),
            "wait until 10s",
        ),
        (
            "busy",
            case().beside(|_, it| it.is_reading = true),
            "wait until 10s",
        ),
        (
            "busy again",
            case().beside(|_, it| (it.is_reading, it.was_current) = (true, true)),
            GOES,
        ),
        ("an unread input", reads(8), "wait until 10s"),
        ("a read input", reads(7), GOES),
        (
            "claims that were cut",
            later(case().beside(|peer, _| peer.are_claims_cut = true), 9999),
            STAYS,
        ),
        (
            "broken by this change",
            later(unread_for(1, Gap::Broken), 9999),
            STAYS,
        ),
        ("broken before", unread_for(2, Gap::Broken), GOES),
        (
            "still trying",
            unread_for(5, Gap::Retrying),
            "wait until 25s",
        ),
        ("trying for long", unread_for(28, Gap::Retrying), GOES),
        (
            "a parent at work",
            later(unread_for(30, Gap::Children), 9999),
            STAYS,
        ),
        (
            "a parent that may wait for it to go",
            unread_for(0, Gap::Children).with(|it| it.peers.succeeded = [key("x")].into()),
            GOES,
        ),
        (
            "a parent that was stuck before",
            unread_for(31, Gap::Children),
            GOES,
        ),
    ]);
}

#[test]
fn a_stranger_holds_it_briefly_if_at_all() {
    let stranger = |has_account| {
        case().beside(|peer, _| {
            (peer.name, peer.has_account, peer.edited_at) =
                (Owner::new("far", "other"), has_account, Some(after(0)))
        })
    };
    check([
        ("it could not write the object", stranger(false), GOES),
        ("it might", stranger(true), "wait until 30s"),
        ("it never answers", later(stranger(true), 30), GOES),
    ]);
}

#[test]
fn what_is_claimed_is_offered() {
    let forbidden = || {
        case()
            .claimed("x")
            .with(|it| it.peers.others[0].forbidden = Claims::from_iter([key("x")]))
    };
    let offered = Stale::Ours(Owned {
        is_offered: true,
        ..Owned::default()
    });
    let swap = || {
        case()
            .claimed("x")
            .wants("y", Verdict::Foreign)
            .dropped("z")
    };
    let approve = |case: Case| case.with(|it| it.policy.mode = Mode::Approve);
    check([
        ("claimed", case().claimed("x"), "offer x"),
        ("once", case().claimed("x").stale("x", offered), STAYS),
        ("by one who may not write it", forbidden(), "wait until 10s"),
        ("and gets no right to", later(forbidden(), 10), GOES),
        ("in a swap", swap(), "offer x; wait Unblocked"),
        (
            "in a swap that needs approval",
            approve(swap()),
            "wait Approval",
        ),
        (
            "and has it",
            approve(swap()).approved(),
            "offer x; wait Unblocked",
        ),
    ]);
}
