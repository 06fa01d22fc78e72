//! Every promise, under drawn combinations of features and of what people do meanwhile.
//!
//! Each seed gives a design and a story. Every phase, prerequisite and set-up of the design calls a site of the
//! test's, and waits for its answer. So the test knows what has run, decides what each attempt does, and
//! can act as a person while the attempt waits. After each attempt it checks the promises.
//!
//! `COMBINATION_SEEDS=17..18` runs other seeds. A new feature goes into `design.rs`, `deed.rs` or `model.rs`.

mod deed;
mod design;
mod evidence;
mod machines;
mod model;
mod promises;
mod story;
mod team;

use std::collections::BTreeMap;
use std::ops::Range;

use self::machines::Machines;
use self::story::Story;

#[test]
fn a_few_combinations_keep_every_promise() {
    run(0..5);
}

#[test]
#[ignore = "takes about half an hour"]
fn hundreds_of_combinations_keep_every_promise() {
    run(100..400);
}

fn run(usual_seeds: Range<u64>) {
    let machines = Machines::start();
    let mut endings = BTreeMap::<String, usize>::new();
    let mut earlier_commit = None;
    for seed in chosen_seeds().unwrap_or(usual_seeds) {
        let mut story = Story::begin(&machines, seed, earlier_commit.clone());
        story.play();
        for ending in story.endings() {
            *endings.entry(ending).or_default() += 1;
        }
        earlier_commit = story.last_commit().or(earlier_commit);
    }
    println!("attempts: {endings:?}");
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("COMBINATION_SEEDS").ok()?;
    let (first, end) = text
        .split_once("..")
        .expect("COMBINATION_SEEDS is a range, such as 17..18");
    Some(first.parse().unwrap()..end.parse().unwrap())
}
