//! Changes Overlays at random while the controller and the API server fail in every way we know.
//!
//! `LAMINA_FAULTS` sets the number of faults and `LAMINA_FAULTS_SEED` the seed, which decides the
//! changes and the faults, though not how they interleave with the controller's work.

mod item;
mod model;
mod proxy;
mod verdict;

use std::iter::repeat_n;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;

use self::model::Model;
use self::proxy::{Proxy, Treatment};
use self::verdict::Judge;
use crate::support::Test;

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillController,
    /// Between a write and its answer.
    KillControllerMidWrite,
    RestartApiServer,
    TooManyRequests,
    ServerErrors,
    DroppedRequests,
    DroppedWatches,
    ExpiredWatches,
}

/// A round has each of these once, in random order, and ends with a verdict.
const ROUND: [Fault; 8] = [
    Fault::KillController,
    Fault::KillControllerMidWrite,
    Fault::RestartApiServer,
    Fault::TooManyRequests,
    Fault::ServerErrors,
    Fault::DroppedRequests,
    Fault::DroppedWatches,
    Fault::ExpiredWatches,
];

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is not a number"))
    };
    std::env::var(name).map_or(default, parse)
}

fn start_behind_proxy(t: &mut Test) -> Proxy {
    let proxy = Proxy::start(t.cluster().controller_client());
    let kubeconfig = t.cluster().kubeconfig_via(&proxy.url);
    t.start_controller(t.new_controller().kubeconfig(kubeconfig));
    proxy
}

#[test]
fn a_passing_refusal_long_after_an_overlay_was_deleted_leaves_no_orphan() {
    let mut t = Test::builder("refused").no_controller().start();
    let proxy = start_behind_proxy(&mut t);
    let base = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
    t.overlay("shop", json!({"bases": [{"inline": base}]}));
    t.wait_ready("shop");

    t.controller().kill();
    t.delete("overlay/shop");
    // Longer than a deleted Overlay waits for rights that it lacks.
    sleep(Duration::from_secs(11));
    proxy.follow([Treatment::ForbidDeletion]);
    t.controller().start();

    t.wait_gone("overlay/shop");
    assert!(proxy.has_finished_script());
    assert_eq!(t.try_get("configmap/settings"), None);
}

#[test]
fn a_move_survives_a_broken_watch_on_the_new_owners_source() {
    let mut t = Test::builder("deaf-move").no_controller().start();
    let proxy = start_behind_proxy(&mut t);
    let text =
        |name| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}\n---\n");
    let old = |text| t.overlay("old", json!({"bases": [{"inline": text}]}));
    let new = |text| {
        t.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}, "data": {"all.yaml": text}}))
    };
    old(text("stays") + &text("moved"));
    new(text("own"));
    t.overlay("new", json!({"bases": [{"configMap": {"name": "new"}}]}));
    t.wait_ready("old");
    t.wait_ready("new");
    let uid = t.get("secret/moved")["metadata"]["uid"].clone();

    proxy.refuse_watches_of(Some("configmaps"));
    proxy.end_watches();
    new(text("own") + &text("moved"));
    old(text("stays"));
    t.holds_for(3, "the object to stay", || {
        t.try_get("secret/moved").is_some()
    });
    proxy.refuse_watches_of(None);
    let moved = t.wait_for("secret/moved", |it| {
        it["metadata"]["labels"]["lamina.dev/name"] == "new"
    });
    assert_eq!(moved["metadata"]["uid"], uid);
}

#[test]
fn the_cluster_equals_the_render_after_faults_and_nothing_else_was_deleted() {
    let count = setting("LAMINA_FAULTS", ROUND.len() as u64) as usize;
    let seed = setting("LAMINA_FAULTS_SEED", 1);
    let mut t = Test::builder("faults")
        .own_cluster()
        .no_controller()
        .start();
    let proxy = start_behind_proxy(&mut t);

    let mut rng = Rng::with_seed(seed);
    let model = Model::new(&t, rng.fork());
    let (mut run, mut judge) = (
        Run {
            t: &t,
            proxy,
            model,
            rng,
        },
        Judge::default(),
    );
    judge.settle(&t, &run.model);

    let mut slowest = Duration::ZERO;
    for done in (0..count).step_by(ROUND.len()) {
        run.model.begin_round();
        let mut faults = ROUND;
        run.rng.shuffle(&mut faults);
        for (number, fault) in (done + 1..=count).zip(faults) {
            println!("fault {number} of seed {seed}: {fault:?}");
            run.suffer(fault);
        }
        run.model.mend_overlays(&t);
        let calm = Instant::now();
        judge.settle(&t, &run.model);
        slowest = slowest.max(calm.elapsed());
    }

    assert!(!t.logs().contains("panicked"), "{}", t.logs());
    assert!(
        judge.deletions > 0,
        "the run was too short to prune anything"
    );
    let (changes, deletions) = (run.model.changes, judge.deletions);
    println!(
        "{count} faults, {changes} changes, {deletions} deletions, slowest recovery {slowest:.1?}"
    );
}

struct Run<'a> {
    t: &'a Test,
    proxy: Proxy,
    model: Model,
    rng: Rng,
}

impl Run<'_> {
    /// Returns once the fault has struck. Nothing waits for the controller to recover, so the next
    /// one may meet it starting up or backing off.
    fn suffer(&mut self, fault: Fault) {
        let controller = self.t.controller();
        match fault {
            Fault::KillController => {
                self.change_overlays();
                controller.kill();
                self.change_overlays();
                controller.spawn();
            }
            Fault::KillControllerMidWrite => {
                let passed = repeat_n(Treatment::Pass, self.rng.usize(..12));
                self.proxy.follow(passed.chain([Treatment::StallWrite]));
                self.change_overlays();
                self.finish_script();
                controller.kill();
                self.change_overlays();
                controller.spawn();
            }
            Fault::RestartApiServer => {
                self.change_overlays();
                self.t.cluster().restart_api_server();
                self.t.cluster().restart_controller_manager();
                self.change_overlays();
            }
            Fault::TooManyRequests => self.mistreat(&[Treatment::Throttle]),
            Fault::ServerErrors => self.mistreat(&[Treatment::FailBefore, Treatment::FailAfter]),
            Fault::DroppedRequests => {
                self.mistreat(&[
                    Treatment::DropBefore,
                    Treatment::DropAfter,
                    Treatment::Truncate,
                ]);
            }
            Fault::DroppedWatches => {
                self.wait_for_watches();
                self.change_overlays();
                self.proxy.end_watches();
                self.change_overlays();
            }
            Fault::ExpiredWatches => {
                self.wait_for_watches();
                self.proxy.deafen_watches();
                self.change_overlays();
                self.change_overlays();
                self.proxy.end_watches();
            }
        }
    }

    fn change_overlays(&mut self) {
        for _ in 0..self.rng.u8(2..6) {
            self.model.change(self.t);
            sleep(Duration::from_millis(self.rng.u64(..80)));
        }
    }

    /// Gives each treatment to a few of the next requests, whichever they are.
    fn mistreat(&mut self, treatments: &[Treatment]) {
        let mut script: Vec<_> = treatments.iter().copied().cycle().take(6).collect();
        script.extend(repeat_n(Treatment::Pass, 18));
        self.rng.shuffle(&mut script);
        self.proxy.follow(script);
        self.change_overlays();
        self.finish_script();
    }

    fn finish_script(&mut self) {
        self.t.wait_until("the controller to make requests", || {
            let finished = self.proxy.has_finished_script();
            if !finished {
                self.model.nudge(self.t);
            }
            finished.then_some(())
        });
    }

    fn wait_for_watches(&self) {
        self.t.wait_until("the controller to watch", || {
            (self.proxy.open_watches() > 3).then_some(())
        });
    }
}
