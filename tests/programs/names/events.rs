//! Allocates in trait methods, closures and generic functions.
#[path = "../opaque.rs"]
mod opaque;

use opaque::black_box;
use std::collections::BTreeMap;

struct Event(Vec<u8>);

impl Clone for Event {
    #[inline(never)]
    fn clone(&self) -> Self {
        black_box(Event(self.0.clone()))
    }
}

impl From<Event> for String {
    #[inline(never)]
    fn from(event: Event) -> String {
        black_box(String::with_capacity(event.0.len() * 7 / 10))
    }
}

trait Index {
    fn index(&self) -> BTreeMap<usize, String>;
}

impl<T: std::fmt::Debug> Index for [T; 3] {
    #[inline(never)]
    fn index(&self) -> BTreeMap<usize, String> {
        let describe = |(position, item)| (position, format!("{item:?}"));
        self.iter().enumerate().map(describe).collect()
    }
}

fn main() {
    let event = black_box(Event(vec![0; 100_000]));
    black_box(String::from(event.clone()));
    let worker = std::thread::spawn(|| [Some(vec![1u8]), None, None].index());
    black_box(worker.join().unwrap());
}
