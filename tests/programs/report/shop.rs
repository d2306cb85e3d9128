//! Every block is allocated deep inside the standard library.
#[path = "../opaque.rs"]
mod opaque;

use opaque::black_box;
use std::collections::HashMap;

struct Order {
    lines: Vec<u8>,
}

impl Clone for Order {
    #[inline(never)]
    fn clone(&self) -> Self {
        let lines = self.lines.clone(); // the copy
        black_box(Order { lines })
    }
}

#[inline(never)]
fn make_shelf() -> Vec<u32> {
    black_box(vec![7; 1 << 20]) // the shelf
}

#[inline(never)]
fn index() -> usize {
    let mut prices = HashMap::new();
    for item in 0..1000u64 {
        prices.insert(item, item); // the index
    }
    black_box(prices).len()
}

#[inline(never)]
fn forget_boxes() {
    (0..100u64).for_each(|item| {
        black_box(Box::leak(Box::new([item; 8]))); // a box
    });
}

fn main() {
    let shelf = make_shelf();
    let order = Order {
        lines: vec![1; 5000],
    };
    black_box(black_box(&order).clone());
    forget_boxes();
    println!("{} {}", shelf.len(), index());
}
