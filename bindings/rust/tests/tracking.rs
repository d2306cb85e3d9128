//! These run side by side, so each looks only at its own thread, label, pool or scope.

use heaptally::{Heaptally, Label, Mode, Options, Order, Pool, Scope, Snapshot, Table, Untracked};
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An allocator other than `System`, which refuses one size.
struct Picky;

const REFUSED_BYTES: usize = 123_457;

unsafe impl GlobalAlloc for Picky {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.size() {
            REFUSED_BYTES => std::ptr::null_mut(),
            _ => System.alloc(layout),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        System.dealloc(block, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Heaptally<Picky> =
    Heaptally::with_options(Picky, Options::new(Mode::Exact).interval(4096));

#[test]
fn the_options_are_in_force() {
    assert_eq!(heaptally::sample_interval().unwrap(), 4096);
    assert_eq!(
        heaptally::start(None).unwrap_err().raw_os_error(),
        Some(114)
    );
    assert!(!heaptally::is_paused());
    let footprint = heaptally::footprint().unwrap();
    assert!(0 < footprint.own_bytes && footprint.own_bytes < footprint.resident_bytes);
}

#[test]
fn a_thread_knows_its_usage_and_peak() {
    heaptally::thread_reset_peak();
    let before = heaptally::thread_usage().unwrap();
    let mut bytes = vec![0u8; 1000];
    bytes.reserve_exact(2000);
    assert!(bytes.try_reserve_exact(REFUSED_BYTES - 1000).is_err());
    bytes.shrink_to_fit();
    let after = heaptally::thread_usage().unwrap();
    assert_eq!(after.live_bytes - before.live_bytes, 1000);
    assert_eq!(after.peak_bytes - before.live_bytes, 3000);
    assert_eq!(after.allocated_blocks - before.allocated_blocks, 3);
}

#[test]
fn alignment_is_kept() {
    #[repr(align(4096))]
    struct Page(u8);
    let (page, usage) = Scope::measure(|| Box::new(Page(7))).unwrap();
    assert_eq!((&*page as *const Page as usize % 4096, page.0), (0, 7));
    assert_eq!(usage.allocated_bytes, 4096);
}

#[test]
fn a_label_holds_until_another_thread_frees() {
    let label = Label::push("tenant 7").unwrap();
    let bytes = vec![1u8; 5000];
    drop(label);
    let snapshot = Snapshot::take_with_blocks(Order::Live).unwrap();
    let address = bytes.as_ptr() as usize;
    std::thread::spawn(|| drop(bytes)).join().unwrap();

    let usage = heaptally::label_usage("tenant 7").unwrap();
    assert_eq!((usage.live_bytes, usage.peak_bytes), (0, 5000));
    let mut blocks = snapshot.rows(Table::Blocks);
    let block = blocks.find(|row| row.address == address).unwrap();
    assert_eq!(block.name.unwrap().to_bytes(), b"tenant 7");
    assert_eq!(block.live_bytes, 5000);
    assert!(snapshot.frames(block.stack).len() > 3);
}

#[test]
fn bad_names_are_errors() {
    assert_eq!(Label::push("").unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(Label::push("a\0b").is_err() && Label::push(&"x".repeat(256)).is_err());
    assert!(Label::push(&"x".repeat(255)).is_ok());
}

#[test]
fn a_scope_counts_only_tracked_allocations() {
    let scope = Scope::begin().unwrap();
    let _kept = Box::new([0u64; 4]);
    let untracked = Untracked::begin();
    let _hidden = Box::new([0u64; 100]);
    drop(untracked);
    let (usage, snapshot) = (scope.usage().unwrap(), scope.snapshot().unwrap());
    assert_eq!((usage.allocated_blocks, usage.allocated_bytes), (1, 32));
    assert_eq!(snapshot.rows(Table::Stacks).len(), 1);
}

#[test]
fn a_pool_has_its_own_totals() {
    let pool = Pool::new("arena").unwrap();
    pool.on_alloc(0, 10).unwrap();
    pool.on_alloc(10, 20).unwrap();
    assert_eq!(pool.on_free(5).unwrap_err().kind(), ErrorKind::NotFound);
    pool.on_free(0).unwrap();
    assert_eq!(pool.usage().unwrap().live_bytes, 20);
    pool.clear();
    let usage = pool.usage().unwrap();
    assert_eq!((usage.live_bytes, usage.peak_bytes), (0, 30));
}

#[test]
fn a_limit_says_what_to_free() {
    assert!(heaptally::set_limit("lots").is_err());
    heaptally::set_limit("10MB").unwrap();
    let _cache: Vec<u8> = Vec::with_capacity(40_000_000);
    let status = heaptally::check_limit().unwrap();
    assert_eq!(status.limit_bytes, 10_000_000);
    assert!((0.75..0.8).contains(&status.fraction_to_free));
}

#[test]
fn a_hook_may_allocate() {
    struct Counter(AtomicUsize);
    impl heaptally::Hooks for Counter {
        fn on_alloc(&self, _address: usize, bytes: usize) {
            if bytes == 77_777 {
                self.0.fetch_add(vec![0u8; bytes].len(), Relaxed);
            }
        }
    }
    static COUNTER: Counter = Counter(AtomicUsize::new(0));
    heaptally::set_hooks(&COUNTER).unwrap();
    let _seen = vec![0u8; 77_777];
    heaptally::remove_hooks().unwrap();
    let _unseen = vec![0u8; 77_777];
    assert_eq!(COUNTER.0.load(Relaxed), 77_777);
}
