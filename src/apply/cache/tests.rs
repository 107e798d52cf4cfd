use lamina_plan::Health;
use serde_json::json;

use super::*;

const WANTED: Wanted = Wanted {
    body: 1,
    left_alone: 2,
    policy: 3,
    replicas: 4,
};

struct Fixture {
    cache: Cache,
    owner: Owner,
    id: ObjectKey,
}

impl Fixture {
    fn new() -> Self {
        Self {
            cache: Cache::default(),
            owner: Owner::new("prod", "shop"),
            id: ObjectKey::new("apps", "Deployment", "prod", "web"),
        }
    }

    /// The object at this version, with `field` the one that we manage.
    fn metadata(&self, version: u32, field: &str) -> ObjectMeta {
        let ours =
            json!({"manager": self.owner.manager(), "operation": "Apply", "fieldsV1": {field: {}}});
        let metadata = json!({"uid": "u", "resourceVersion": version.to_string(), "generation": 1, "managedFields": [ours]});
        serde_json::from_value(metadata).unwrap()
    }

    fn see(&self, version: u32, field: &str) -> Noticed {
        self.cache
            .observe(&self.owner, &self.id, &self.metadata(version, field))
    }

    /// An apply that is answered with this version, after `meanwhile` has happened.
    fn apply(&self, version: u32, meanwhile: impl FnOnce()) {
        let visit = self.cache.visit(&self.id, WANTED, Applied::Unknown);
        meanwhile();
        let mut metadata = self.metadata(version, "f:ours");
        let managers = metadata.managed_fields.take().unwrap();
        let live = Live {
            value: json!({"metadata": metadata}),
            managers,
            warnings: Vec::new(),
        };
        visit.note(&self.owner, &live, true, Some(Health::Healthy.into()));
    }

    fn is_in_place(&self) -> bool {
        self.cache.is_in_place(&self.id, WANTED)
    }
}

#[test]
fn an_echo_is_no_drift_whether_it_comes_before_the_answer_or_after() {
    let it = Fixture::new();
    it.apply(5, || assert_eq!(it.see(5, "f:ours"), Noticed::Nothing));
    it.apply(7, || {});
    assert_eq!(
        [it.see(6, "f:other"), it.see(7, "f:ours")],
        [Noticed::Nothing; 2]
    );
    assert!(it.is_in_place() && !it.cache.disturbed());
    assert_eq!(
        it.cache.health(&it.id).map(Judgement::own),
        Some(Health::Healthy)
    );
}

#[test]
fn an_edit_that_overtakes_the_answer_is_not_lost() {
    let it = Fixture::new();
    it.apply(5, || assert_eq!(it.see(6, "f:other"), Noticed::Nothing));
    assert!(it.cache.disturbed() && !it.is_in_place());
}

#[test]
fn a_status_write_only_outdates_the_health() {
    let it = Fixture::new();
    it.apply(5, || {});
    assert_eq!(it.see(6, "f:ours"), Noticed::Status);
    assert!(it.is_in_place());
    assert!(it.cache.health(&it.id).is_none());
    assert_eq!(
        it.cache
            .observe_deleted(&it.id, Some(&it.metadata(7, "f:ours"))),
        Noticed::Drift
    );
}

#[test]
fn a_look_that_fails_is_repeated_by_the_next_plan_but_asks_for_none() {
    let it = Fixture::new();
    it.apply(5, || {});
    assert_eq!(it.see(6, "f:other"), Noticed::Drift);
    drop(it.cache.visit(&it.id, WANTED, Applied::Unknown));
    assert!(!it.is_in_place() && !it.cache.disturbed());
}

#[test]
fn a_list_need_not_show_an_object_that_is_still_being_created() {
    let it = Fixture::new();
    it.apply(5, || {
        assert_eq!(it.cache.objects(), []);
        assert_eq!(it.cache.possible_objects().len(), 1);
    });
    assert_eq!(it.cache.objects(), [it.id]);
}
