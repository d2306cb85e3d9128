//! The C functions that this crate uses, as `heaptally.h` declares them.

#![allow(missing_docs)]

use crate::{Footprint, LimitStatus, Order, Table, Usage};
use std::os::raw::{c_char, c_int, c_void};

pub const MAX_NAME_BYTES: usize = 255;

/// Each struct of the C API starts with its size, and is otherwise zero by default.
///
/// # Safety
///
/// The struct must be `repr(C)`, start with a `usize`, and be valid when zeroed.
pub unsafe trait Versioned: Sized {
    fn empty() -> Self {
        // SAFETY: the implementer has promised both.
        unsafe {
            let mut value: Self = std::mem::zeroed();
            *(&mut value as *mut Self).cast::<usize>() = std::mem::size_of::<Self>();
            value
        }
    }
}

#[repr(C)]
pub struct Options {
    pub size: usize,
    pub mode: u32,
    pub realloc: u32,
    pub output: *const c_char,
    pub interval: u64,
    pub always_above: u64,
    pub min_size: u64,
    pub warn_every: u64,
    pub seed: u64,
    pub skip_frames: u32,
    pub max_frames: u32,
    pub find_lost: u32,
    pub mmap: u32,
    pub no_children: u32,
    pub reserved: u32,
    pub no_python: u64,
    pub discard_under: u64,
}

#[repr(C)]
pub struct Move(pub [u64; 16]);

#[repr(C)]
pub struct SnapshotOptions {
    pub size: usize,
    pub order: Order,
    pub blocks: u32,
}

#[repr(C)]
pub struct Row {
    pub size: usize,
    pub name: *const c_char,
    pub address: *mut c_void,
    pub tid: i32,
    pub stack: u32,
    pub live_bytes: u64,
    pub live_blocks: u64,
    pub peak_bytes: u64,
    pub allocated_bytes: u64,
    pub allocated_blocks: u64,
    pub bytes_at_peak: u64,
}

pub type Hook = unsafe extern "C" fn(context: *mut c_void, block: *mut c_void, bytes: usize);

#[repr(C)]
pub struct Hooks {
    pub size: usize,
    pub context: *mut c_void,
    pub on_alloc: Option<Hook>,
    pub on_free: Option<Hook>,
}

unsafe impl Versioned for Options {}
unsafe impl Versioned for SnapshotOptions {}
unsafe impl Versioned for Row {}
unsafe impl Versioned for Hooks {}
unsafe impl Versioned for Usage {}
unsafe impl Versioned for Footprint {}
unsafe impl Versioned for LimitStatus {}

#[repr(C)]
pub struct Pool([u8; 0]);
#[repr(C)]
pub struct Snapshot([u8; 0]);
#[repr(C)]
pub struct Scope([u8; 0]);

extern "C" {
    pub fn heaptally_start(options: *const Options) -> c_int;
    pub fn heaptally_get_options(options: *mut Options) -> c_int;
    pub fn heaptally_pause() -> c_int;
    pub fn heaptally_resume() -> c_int;
    pub fn heaptally_is_paused() -> c_int;
    pub fn heaptally_reset() -> c_int;
    pub fn heaptally_untracked_begin();
    pub fn heaptally_untracked_end();

    pub fn heaptally_on_alloc(block: *mut c_void, bytes: usize);
    pub fn heaptally_on_free(block: *mut c_void);
    pub fn heaptally_on_realloc_begin(block: *mut c_void, moving: *mut Move);
    pub fn heaptally_on_realloc_end(moving: *mut Move, block: *mut c_void, bytes: usize);

    pub fn heaptally_process_usage(usage: *mut Usage) -> c_int;
    pub fn heaptally_thread_usage(tid: i32, usage: *mut Usage) -> c_int;
    pub fn heaptally_thread_reset_peak();
    pub fn heaptally_process_footprint(footprint: *mut Footprint) -> c_int;

    pub fn heaptally_label_push(name: *const c_char) -> c_int;
    pub fn heaptally_label_pop() -> c_int;
    pub fn heaptally_label_usage(name: *const c_char, usage: *mut Usage) -> c_int;

    pub fn heaptally_pool_create(name: *const c_char, pool: *mut *mut Pool) -> c_int;
    pub fn heaptally_pool_destroy(pool: *mut Pool);
    pub fn heaptally_pool_on_alloc(pool: *mut Pool, block: *const c_void, bytes: usize) -> c_int;
    pub fn heaptally_pool_on_free(pool: *mut Pool, block: *const c_void) -> c_int;
    pub fn heaptally_pool_clear(pool: *mut Pool) -> c_int;
    pub fn heaptally_pool_usage(pool: *const Pool, usage: *mut Usage) -> c_int;

    pub fn heaptally_snapshot_take(
        options: *const SnapshotOptions,
        snapshot: *mut *mut Snapshot,
    ) -> c_int;
    pub fn heaptally_snapshot_free(snapshot: *mut Snapshot);
    pub fn heaptally_snapshot_count(snapshot: *const Snapshot, table: Table) -> usize;
    pub fn heaptally_snapshot_row(
        snapshot: *const Snapshot,
        table: Table,
        index: usize,
        row: *mut Row,
    ) -> c_int;
    pub fn heaptally_snapshot_frames(
        snapshot: *const Snapshot,
        stack: u32,
        addresses: *mut *mut c_void,
        capacity: usize,
    ) -> usize;
    pub fn heaptally_snapshot_print(
        snapshot: *const Snapshot,
        table: Table,
        rows: usize,
        fd: c_int,
    ) -> c_int;
    pub fn heaptally_snapshot_write(snapshot: *const Snapshot, fd: c_int) -> c_int;

    pub fn heaptally_scope_begin(scope: *mut *mut Scope) -> c_int;
    pub fn heaptally_scope_usage(scope: *const Scope, usage: *mut Usage) -> c_int;
    pub fn heaptally_scope_snapshot(
        scope: *const Scope,
        options: *const SnapshotOptions,
        snapshot: *mut *mut Snapshot,
    ) -> c_int;
    pub fn heaptally_scope_end(scope: *mut Scope) -> c_int;

    pub fn heaptally_limit_set(limit: *const c_char) -> c_int;
    pub fn heaptally_limit_check(status: *mut LimitStatus) -> c_int;
    pub fn heaptally_hooks_set(hooks: *const Hooks) -> c_int;
}
