//! The whole controller against an API server in memory, in simulated time. See "Faults" in
//! docs/performance.md.

mod network;
mod object;
mod people;
mod promises;
mod server;
mod store;
mod story;
mod world;

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use clap::Parser;
use strum::VariantArray;

use self::people::Change;
use self::promises::{Breach, Harm};
use self::world::{Tally, World};
use super::{Controller, Options};
use crate::clock::{self, simulated};
use crate::cluster::{Cluster, lock};

/// What the server can be made to disregard, as if the controller lacked it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Guard {
    DeletePreconditions,
    /// An object is in the inventory before it is created.
    InventoryFirst,
    Claims,
    RecordedRollout,
    Watches,
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

static DEFAULTS: LazyLock<Options> = LazyLock::new(|| Flags::parse_from(["lamina"]).options);

/// The program's own, since a history spends much of its time allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct History {
    verdict: Result<(), Breach>,
    world: Arc<Mutex<World>>,
}

/// Each life of the controller has a runtime of its own, and a crash drops that with all its tasks.
fn run(seed: u64, menu: &'static [Change], without: Option<Guard>) -> History {
    simulated::start();
    let world = Arc::new(Mutex::new(World::new(seed, menu, without)));
    let mut downtime = Duration::ZERO;
    loop {
        simulated::runtime().block_on(live(&world, simulated::passed() + downtime));
        let verdict = lock(&world).verdict.take();
        if let Some(verdict) = verdict {
            return History { verdict, world };
        }
        downtime = Duration::from_millis(lock(&world).luck.u64(..5000));
    }
}

async fn live(world: &Arc<Mutex<World>>, start: Duration) {
    let tick = async || {
        let is_calm = lock(world).trouble() == 0.0;
        clock::sleep(Duration::from_millis(if is_calm { 1000 } else { 100 })).await;
        let mut world = lock(world);
        world.tick();
        !world.is_down && world.verdict.is_none()
    };
    while simulated::passed() < start {
        tick().await;
    }
    lock(world).is_down = false;
    lock(world).note("the controller starts".into());
    let cluster = Cluster::of_client(network::client(world.clone()));
    // Only an election would read it.
    let config = kube::Config::new(http::Uri::default());
    let controller = Controller::of_cluster(cluster, config, DEFAULTS.clone(), Default::default());
    let controller = controller.expect("the default options are valid");
    tokio::select! {
        biased;
        () = async { while tick().await {} } => {}
        () = Box::pin(controller.serve()) => panic!("nobody stopped the controller"),
    }
}

/// Debug builds have large frames, and renders run on the same stack here.
fn on_threads(count: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 0..count {
            let builder = std::thread::Builder::new().stack_size(32 << 20);
            builder.spawn_scoped(scope, &work).unwrap();
        }
    });
}

fn seeds() -> Range<u64> {
    let number =
        |name, default: u64| std::env::var(name).map_or(default, |it| it.parse().expect(name));
    let first = number("LAMINA_HISTORIES_SEED", 0);
    first..first + number("LAMINA_HISTORIES", 200)
}

#[test]
fn no_history_does_harm() {
    let (count, open) = (seeds().count(), Mutex::new(seeds()));
    let (total, failed) = (Mutex::new(Tally::default()), Mutex::new(Vec::new()));
    let next = || lock(&open).next();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    on_threads(cores, || {
        while let Some(seed) = next() {
            let History { verdict, world } = run(seed, Change::VARIANTS, None);
            let world = lock(&world);
            for (what, count) in &world.tally.0 {
                *lock(&total).0.entry(what.clone()).or_default() += count;
            }
            if verdict.is_err() || count == 1 {
                println!("seed {seed}: {verdict:?}\n{}", world.story());
            }
            lock(&failed).extend(verdict.err().map(|it| (seed, it)));
        }
    });
    let (total, failed) = (total.into_inner().unwrap().0, failed.into_inner().unwrap());
    println!("{count} histories: {total:?}");
    assert!(
        failed.is_empty(),
        "{failed:?}; LAMINA_HISTORIES=1 LAMINA_HISTORIES_SEED=N runs one again"
    );
    for change in Change::VARIANTS.iter().filter(|_| count >= 200) {
        assert!(total.contains_key(&format!("{change:?}")), "no {change:?}");
    }
}

#[test]
fn a_seed_gives_the_same_history_each_time() {
    on_threads(1, || {
        for seed in seeds().step_by(100) {
            let [first, second] = [(); 2].map(|()| run(seed, Change::VARIANTS, None).world);
            assert_eq!(lock(&first).story(), lock(&second).story(), "seed {seed}");
        }
    });
}

#[test]
fn histories_that_take_a_rare_turn_do_no_harm() {
    let rare = [
        (1040, "the answer to a status write is lost"),
        (1178, "the answer to a status write is lost, with a hook"),
        (595, "an object moves back"),
        (988, "an object moves to a set's later step"),
        (1180, "an object moves to a set's new Overlay"),
        (5229, "a protected object moves and loses a key"),
        (5865, "an object is made and deleted during a list"),
        (6784, "a set's watch is ahead of that on Overlays"),
        (6879, "the new owner is deleted, and a third takes over"),
        (
            16130,
            "a set's step waits for the objects of another's child",
        ),
        (
            24645,
            "a first render is not stored, and then deleted unseen",
        ),
        (
            43818,
            "a later render is not stored, and then deleted unseen",
        ),
        (63420, "a child is pruned, and the next look at it fails"),
    ];
    on_threads(1, || {
        for (seed, turn) in rare {
            assert_eq!(run(seed, Change::VARIANTS, None).verdict, Ok(()), "{turn}");
        }
    });
}

/// Some history of these changes must do this harm without the guard, and none with it.
fn is_missed(guard: Guard, menu: &'static [Change], harm: Harm) {
    on_threads(1, || {
        let harms = |seed: &u64| {
            run(*seed, menu, Some(guard))
                .verdict
                .is_err_and(|it| it.0 == harm)
        };
        let seed = (0..1000).find(harms).expect("no history shows it");
        println!("without {guard:?}: {harm:?} at seed {seed}");
        assert_eq!(run(seed, menu, None).verdict, Ok(()), "seed {seed}");
    });
}

#[test]
fn without_preconditions_a_protected_object_is_deleted() {
    is_missed(
        Guard::DeletePreconditions,
        &[Change::Remove, Change::Delete],
        Harm::WronglyDeleted,
    );
}

#[test]
fn without_the_inventory_first_an_object_is_orphaned() {
    is_missed(
        Guard::InventoryFirst,
        &[Change::Add, Change::Delete],
        Harm::Orphaned,
    );
}

#[test]
fn without_claims_a_moved_object_is_deleted() {
    is_missed(Guard::Claims, &[Change::Move], Harm::WronglyDeleted);
}

#[test]
fn without_a_recorded_rollout_a_hook_runs_twice() {
    is_missed(Guard::RecordedRollout, &[Change::Edit], Harm::HookRanTwice);
}

#[test]
fn without_watches_an_object_differs_from_its_render() {
    is_missed(Guard::Watches, &[Change::EditLive], Harm::Differs);
}
