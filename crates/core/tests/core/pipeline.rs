use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use feedline_core::{Error, ErrorKind, Pipeline, Result};

use crate::context;

const THREADS: [usize; 4] = [1, 2, 3, 32];

fn fault() -> Error {
    Error::new(ErrorKind::Malformed, "fault")
}

#[test]
fn results_keep_their_order() {
    for threads in THREADS {
        let uneven = |job: usize| {
            (0..job % 7).for_each(|_| std::thread::yield_now());
            Ok(job)
        };
        let results = Pipeline::new((0..500).map(Ok), &context(threads)).spawn(uneven);
        assert!(results.map(Result::unwrap).eq(0..500));
    }
}

#[test]
fn the_first_failure_arrives_in_its_place_and_ends_the_pipeline() {
    type Step = fn(usize) -> Result<usize>;
    let fails: Step = |job| if job >= 40 { Err(fault()) } else { Ok(job) };
    let panics: Step = |job| if job >= 40 { panic!("on purpose") } else { Ok(job) };
    let cases: [(Step, Step, ErrorKind); 4] = [
        (fails, Ok, ErrorKind::Malformed),
        (Ok, fails, ErrorKind::Malformed),
        (panics, Ok, ErrorKind::Internal),
        (Ok, panics, ErrorKind::Internal),
    ];
    for threads in THREADS {
        for (serial, parallel, kind) in cases {
            let results = Pipeline::new((0..).map(serial), &context(threads)).spawn(parallel);
            let results: Vec<_> = results.map(|result| result.map_err(|e| e.kind())).collect();
            assert_eq!(results, (0..40).map(Ok).chain([Err(kind)]).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_failing_consumer_and_cancellation_stop_endless_work() {
    for threads in THREADS {
        let context = context(threads);
        let endless = || Pipeline::new((0..).map(Ok), &context);
        let failed = endless().run(Ok, |job: u64| if job < 9 { Ok(()) } else { Err(fault()) });
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::Malformed);
        let cancelled = endless().run(Ok, |_| {
            context.cancel();
            Ok(())
        });
        assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn work_ahead_is_bounded_by_depth_and_weight_and_ends_on_drop() {
    for (weight, most_ahead) in [(0, 5), (1 << 30, 2)] {
        let started = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&started);
        let jobs = std::iter::repeat_with(move || Ok((counter.fetch_add(1, SeqCst), weight)));
        let mut results = Pipeline::new(jobs, &context(8)).depth(5).weigh(|job| job.1).spawn(Ok);
        for taken in 1..200 {
            results.next().unwrap().unwrap();
            assert!(started.load(SeqCst) <= taken + most_ahead);
        }
        drop(results);
        assert_eq!(Arc::strong_count(&started), 1, "a thread still holds the jobs");
    }
}
