//! A program with its own global allocator. `--cfg inlined` lets the compiler copy it into callers,
//! and `--cfg on_system` takes the pool's memory from malloc.
#![allow(unknown_lints, unexpected_cfgs)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr::{null_mut, read_volatile};

extern "C" {
    fn mmap(hint: *mut u8, bytes: usize, access: i32, flags: i32, fd: i32, at: i64) -> *mut u8;
}

struct Pool(UnsafeCell<[*mut u8; 64]>);

// The program has one thread.
unsafe impl Sync for Pool {}

fn order(layout: Layout) -> usize {
    let bytes = layout.size().max(layout.align()).max(16);
    bytes.next_power_of_two().trailing_zeros() as usize
}

unsafe impl GlobalAlloc for Pool {
    #[cfg_attr(not(inlined), inline(never))]
    #[cfg_attr(inlined, inline(always))]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let head = &mut (*self.0.get())[order(layout)];
        let (block, bytes) = (*head, 1 << order(layout));
        if !block.is_null() {
            *head = *block.cast();
            block
        } else if cfg!(on_system) {
            System.alloc(Layout::from_size_align_unchecked(bytes, 16))
        } else {
            mmap(null_mut(), bytes, 3, 0x22, -1, 0)
        }
    }

    #[cfg_attr(not(inlined), inline(never))]
    #[cfg_attr(inlined, inline(always))]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let head = &mut (*self.0.get())[order(layout)];
        *block.cast() = *head;
        *head = block;
    }
}

#[global_allocator]
static POOL: Pool = Pool(UnsafeCell::new([null_mut(); 64]));

fn keep(block: Vec<u8>) -> Vec<u8> {
    unsafe { read_volatile(&block.as_ptr()) };
    block
}

#[inline(never)]
fn kept() {
    for _ in 0..10 {
        std::mem::forget(keep(Vec::with_capacity(1000)));
    }
}

#[inline(never)]
fn zeroed() {
    std::mem::forget(keep(vec![0; 2000]));
}

#[inline(never)]
fn grown() {
    let mut block = keep(Vec::with_capacity(100));
    block.reserve_exact(3000);
    std::mem::forget(keep(block));
}

#[inline(never)]
fn churned() {
    for _ in 0..1000 {
        keep(Vec::with_capacity(200));
    }
}

fn main() {
    kept();
    zeroed();
    grown();
    churned();
}
