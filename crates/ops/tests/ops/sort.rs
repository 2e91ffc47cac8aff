use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use feedline_ops::io::Context;
use feedline_ops::sort::{ExternalSort, Sortable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Item {
    key: u64,
    arrival: u64,
}

impl Sortable for Item {
    fn key(items: &[Self]) -> u64 {
        items[0].key
    }
}

fn filled(items: &[Item], chunk: usize, budget: u64, context: &Context) -> Arc<ExternalSort<Item>> {
    let mut sort = ExternalSort::new(budget);
    for chunk in items.chunks(chunk) {
        let mut chunk = chunk.to_vec();
        Item::sort(&mut chunk, &mut Vec::new(), 0..u64::MAX);
        sort.push(&chunk, context).unwrap();
    }
    Arc::new(sort)
}

#[test]
fn any_range_of_keys_is_a_stable_sort_at_any_budget() {
    let scatter = |at: u64| at.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let patterns: [&dyn Fn(u64) -> u64; 4] =
        [&|at| scatter(at) >> 54, &|at| at / 100, &|at| 1000 - at / 100, &|at| 500 + at % 2];
    for key in patterns {
        let items = Vec::from_iter((0..80_000).map(|arrival| Item { key: key(arrival), arrival }));
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.key);
        for (chunk, budget, threads) in [(7001, 1 << 30, 1), (900, 0, 3), (5000, 700_000, 2)] {
            let context = Context::new().with_threads(threads);
            let sort = filled(&items, chunk, budget, &context);
            for keys in [0..u64::MAX, 300..501, 501..502, 7..7] {
                let bands = sort.clone().bands(keys.clone(), &context);
                let found = Vec::from_iter(bands.flat_map(|band| band.unwrap().to_vec()));
                assert!(found.iter().eq(expected.iter().filter(|item| keys.contains(&item.key))));
            }
        }
    }
}

#[test]
fn a_key_with_many_items_is_known_before_they_are_gathered() {
    let item = |arrival| Item { key: if arrival % 2 == 0 { 77_777 } else { arrival }, arrival };
    let sort = filled(&Vec::from_iter((0..100_000).map(item)), 5000, 500_000, &Context::new());
    assert!((45_000..=50_001).contains(&sort.longest_key_length()));
}
