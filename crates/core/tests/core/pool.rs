//! Sharing a pool, and how much is in flight. A fault here shows as a barrier that never opens.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};

use feedline_core::rayon::{ThreadPool, ThreadPoolBuilder};
use feedline_core::{Context, Pipeline, Result};

use crate::context;

const MIB: usize = 1 << 20;

fn pool(threads: usize) -> Arc<ThreadPool> {
    Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

fn sum(numbers: impl Iterator<Item = Result<u64>> + Send, context: &Context) -> Result<u64> {
    let mut sum = 0;
    Pipeline::new(numbers, context).run(Ok, |number| {
        sum += number;
        Ok(())
    })?;
    Ok(sum)
}

/// Pipelines in the iterator, in the work and in the consumer of another.
fn stacked(context: &Context) -> Result<u64> {
    let (inner, mut total) = (Pipeline::new((0..60).map(Ok), context).spawn(Ok), 0);
    Pipeline::new(inner, context).run(
        |number| sum([number; 5].map(Ok).into_iter(), context),
        |number| sum([number; 2].map(Ok).into_iter(), context).map(|sum| total += sum),
    )?;
    Ok(total)
}

#[test]
fn stacked_pipelines_share_any_pool_from_outside_and_inside() {
    let given = |threads| Context::new().with_pool(pool(threads));
    for context in [context(1), context(2), context(5), given(1), given(3)] {
        assert_eq!(stacked(&context).unwrap(), 17_700);
        assert_eq!(context.install(|| stacked(&context)).unwrap(), 17_700);
    }
}

#[test]
fn the_callers_pool_does_the_work() {
    let (pool, both) = (pool(1), Barrier::new(2));
    let mut places = Vec::new();
    let work = |_| Ok((both.wait(), pool.current_thread_index()).1);
    let pipeline = Pipeline::new((0..2).map(Ok), &Context::new().with_pool(Arc::clone(&pool)));
    pipeline
        .run(work, |place| {
            places.push(place);
            Ok(())
        })
        .unwrap();
    places.sort();
    assert_eq!(places, [None, Some(0)]);
}

#[test]
fn a_pipeline_ends_though_no_thread_of_the_pool_is_ever_free() {
    let (pool, (_release, held)) = (pool(1), mpsc::channel::<()>());
    pool.spawn(move || held.recv().unwrap_or_default());
    let context = Context::new().with_pool(pool);
    assert_eq!(stacked(&context).unwrap(), 17_700);
}

#[test]
fn a_pipeline_that_waits_for_its_caller_holds_no_thread() {
    let (context, all) = (context(4), Barrier::new(4));
    let mut waiting = Pipeline::new((0..).map(Ok), &context).spawn(Ok::<u64, _>);
    waiting.nth(20);
    Pipeline::new((0..4).map(Ok), &context).run(|_| Ok(all.wait()), |_| Ok(())).unwrap();
    assert_eq!(waiting.next().unwrap().unwrap(), 21);
}

#[test]
fn a_pipeline_within_a_helper_gets_a_thread_while_the_caller_waits() {
    let (context, caller) = (context(2), std::thread::current().id());
    let both = |then: &(dyn Fn() -> Result<()> + Sync)| {
        let barrier = Barrier::new(2);
        Pipeline::new((0..2).map(Ok), &context).run(|_| (barrier.wait(), then()).1, Ok)
    };
    both(&|| if std::thread::current().id() == caller { Ok(()) } else { both(&|| Ok(())) })
        .unwrap();
}

#[test]
fn every_thread_gets_a_job_however_large() {
    for (threads, weight) in [(32, 8 * MIB), (64, MIB), (64, MIB / 4), (100, 0)] {
        let all = Barrier::new(threads);
        let jobs = Pipeline::new((0..threads).map(Ok), &context(threads));
        jobs.weigh(|_| weight).run(|_| Ok(all.wait()), |_| Ok(())).unwrap();
    }
}

#[test]
fn the_budget_and_the_threads_bound_what_is_in_flight() {
    for (threads, budget, most) in [(32, 64 << 20, 4), (32, 0, 2), (2, 1 << 30, 2)] {
        let (started, together) = (AtomicUsize::new(0), Barrier::new(most));
        let jobs = (0..40).map(|_| Ok(started.fetch_add(1, SeqCst)));
        let pipeline = Pipeline::new(jobs, &context(threads).with_memory(budget));
        let consume = |job: usize| {
            (0..20).for_each(|_| std::thread::yield_now());
            assert!(started.load(SeqCst) <= job + 1 + most);
            Ok(())
        };
        // Only the first jobs meet, since the caller cannot deliver while it waits at a barrier.
        let work = |job| Ok(((job < most).then(|| together.wait()), job).1);
        pipeline.weigh(|_| 8 * MIB).run(work, consume).unwrap();
    }
}
