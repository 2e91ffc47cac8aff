//! Stopping and going on.

use feedline_batch_iterator::{BatchIterator, LastBatch, State};

use super::order::{RULES, real_ids};
use super::*;

fn restored(dataset: &Dataset, options: &BatchOptions, state: &State) -> Result<BatchIterator> {
    let mut iterator = dataset.batches(options, &context())?;
    iterator.restore(&State::from_json(state.to_json())?)?;
    Ok(iterator)
}

fn state_after(dataset: &Dataset, options: &BatchOptions, batches: usize) -> State {
    let mut iterator = dataset.batches(options, &context()).unwrap();
    assert_eq!(iterator.by_ref().take(batches).count(), batches);
    iterator.state()
}

fn rest(iterator: Result<BatchIterator>) -> Vec<TrainingBatch> {
    iterator.unwrap().map(Result::unwrap).collect()
}

#[test]
fn every_position_of_two_epochs_is_restored() {
    for rule in RULES {
        let options = BatchOptions::new(4).seed(9).epochs(2.0).last_batch(rule).prefetch(5);
        let all = batches(&numbered(23), &options);
        for done in 0..=all.len() {
            let state = state_after(&numbered(23), &options, done);
            assert_eq!(state.epoch() * (all.len() as u64 / 2) + state.batch(), done as u64);
            assert_eq!(rest(restored(&numbered(23), &options, &state)), all[done..]);
        }
    }
}

#[test]
fn a_state_suits_another_world_size_and_more_epochs() {
    let dataset = numbered(50);
    let all = all_ids(&dataset, &BatchOptions::new(6).epochs(3.0));
    let state = state_after(&dataset, &BatchOptions::new(3).rank(1, 2).epochs(1.5), 11);
    let ranks = [0, 1, 2].map(|rank| {
        rest(restored(&dataset, &BatchOptions::new(2).rank(rank, 3).epochs(3.0), &state))
    });
    let step =
        |step: usize| ranks.iter().flat_map(|rank| real_ids(&rank[step])).collect::<Vec<_>>();
    assert_eq!(Vec::from_iter((0..ranks[0].len()).map(step)), all[11..]);
}

#[test]
fn workers_resume_from_their_own_states_or_from_one_for_all() {
    let (dataset, options) = (numbered(20), BatchOptions::new(2));
    let (all, worker) = (batches(&dataset, &options), |at| options.clone().worker(at, 3));
    for at in 0..3 {
        let own = batches(&dataset, &worker(at));
        for done in 0..=own.len() {
            let state = state_after(&dataset, &worker(at), done);
            assert_eq!(rest(restored(&dataset, &worker(at), &state)), own[done..]);
        }
        let mut counter = dataset.batches(&options, &context()).unwrap();
        counter.advance(4);
        let wanted: Vec<_> = all.iter().skip(4 + at).step_by(3).cloned().collect();
        assert_eq!(rest(restored(&dataset, &worker(at), &counter.state())), wanted);
    }
}

#[test]
fn a_far_position_is_reached_without_making_its_batches() {
    let (dataset, options) = (numbered(10), BatchOptions::new(5).epochs(f64::INFINITY));
    let mut iterator = dataset.batches(&options, &context()).unwrap();
    iterator.advance(2_000_000_000_001);
    let next = restored(&dataset, &options, &iterator.state()).unwrap().next().unwrap().unwrap();
    assert_eq!(next, batches(&dataset, &BatchOptions::new(5).first_epoch(1_000_000_000_000))[1]);
}

#[test]
fn other_data_or_options_are_refused() {
    let table = |text| Dataset::new(csv(text), &DatasetOptions::new(), &context()).unwrap();
    let (dataset, new) = (table("x\n1\n2\n3\n4\n"), || BatchOptions::new(2).epochs(2.0));
    let state = state_after(&dataset, &new(), 3);
    for (dataset, options, words) in [
        (table("x\n1\n2\n3\n"), new(), "number of rows was 4"),
        (table("x\n1\n2\n3\n5\n"), new(), "digest"),
        (table("x\n2\n1\n3\n4\n"), new(), "digest"),
        (dataset.select(&[3, 2, 1, 0], None, &context()).unwrap(), new(), "digest"),
        (dataset.clone(), new().seed(1), "seed was 0"),
        (dataset.clone(), new().shuffle(false), "shuffle"),
        (dataset.clone(), new().rank(0, 2), "world size was 2"),
        (dataset.clone(), new().last_batch(LastBatch::Pad), "`last_batch=` was short"),
        (dataset.clone(), new().epochs(1.0), "outside"),
        (dataset.clone(), new().first_epoch(2), "outside"),
    ] {
        assert_fails(restored(&dataset, &options, &state), ErrorKind::Usage, words);
    }
    let (train, validation) = dataset.split(0.5, 0).unwrap();
    let state = state_after(&train, &new(), 1);
    assert_fails(restored(&validation, &new(), &state), ErrorKind::Usage, "digest");
}
