//! Figures, limits and steering. Nothing here allocates.

use crate::sys::{self, Versioned};
use crate::{check, Name};
use std::io::Result;
use std::os::raw::c_int;

/// The figures of the process, or of a thread, label, pool or scope.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    size: usize,
    /// Allocated and not yet freed.
    pub live_bytes: u64,
    /// The number of those blocks.
    pub live_blocks: u64,
    /// The highest `live_bytes`.
    pub peak_bytes: u64,
    /// The bytes of all allocations, freed or not.
    pub allocated_bytes: u64,
    /// The number of all allocations.
    pub allocated_blocks: u64,
}

/// What is counted, beside what the kernel sees.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    size: usize,
    /// The process's `live_bytes`.
    pub counted_bytes: u64,
    /// The resident size, according to the kernel.
    pub resident_bytes: u64,
    /// The part of that which is heaptally's.
    pub own_bytes: u64,
}

/// How the process stands against its limit.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitStatus {
    size: usize,
    /// `u64::MAX` if there is none.
    pub limit_bytes: u64,
    /// The process's `live_bytes`; without a tracker, its resident bytes.
    pub used_bytes: u64,
    /// How far `used_bytes` is above the limit.
    pub excess_bytes: u64,
    /// The share of `used_bytes` to free in order to be within the limit, from 0 to 1.
    pub fraction_to_free: f64,
}

pub(crate) fn fetch<T: Versioned>(fill: impl FnOnce(*mut T) -> c_int) -> Result<T> {
    let mut value = T::empty();
    check(fill(&mut value)).map(|()| value)
}

/// The usage of the whole process. Takes no lock.
pub fn process_usage() -> Result<Usage> {
    fetch(|usage| unsafe { sys::heaptally_process_usage(usage) })
}

/// The usage of the blocks that this thread allocated, whoever frees them. Takes no lock.
pub fn thread_usage() -> Result<Usage> {
    thread_usage_of(0)
}

/// The usage of any thread, by its ID in the kernel.
pub fn thread_usage_of(tid: i32) -> Result<Usage> {
    fetch(|usage| unsafe { sys::heaptally_thread_usage(tid, usage) })
}

/// Lowers the calling thread's `peak_bytes` to its `live_bytes`.
pub fn thread_reset_peak() {
    unsafe { sys::heaptally_thread_reset_peak() }
}

/// The usage of the blocks that were allocated under a [`Label`](crate::Label), on any thread.
pub fn label_usage(name: &str) -> Result<Usage> {
    let name = Name::new(name)?;
    fetch(|usage| unsafe { sys::heaptally_label_usage(name.as_ptr(), usage) })
}

/// Makes system calls, so it costs more than [`process_usage`].
pub fn footprint() -> Result<Footprint> {
    fetch(|footprint| unsafe { sys::heaptally_process_footprint(footprint) })
}

/// The mean bytes between samples.
pub fn sample_interval() -> Result<u64> {
    fetch(|options| unsafe { sys::heaptally_get_options(options) }).map(|options| options.interval)
}

/// Takes `"16GB"`, `"unlimited"`, or a share of the cgroup's limit or of RAM, such as `"50%"`.
pub fn set_limit(limit: &str) -> Result<()> {
    let limit = Name::new(limit)?;
    check(unsafe { sys::heaptally_limit_set(limit.as_ptr()) })
}

/// The first check that finds 75% of the limit in use warns on standard error.
pub fn check_limit() -> Result<LimitStatus> {
    fetch(|status| unsafe { sys::heaptally_limit_check(status) })
}

/// Stops recording new blocks, on all threads. Frees still count.
pub fn pause() -> Result<()> {
    check(unsafe { sys::heaptally_pause() })
}

/// Ends a [`pause`].
pub fn resume() -> Result<()> {
    check(unsafe { sys::heaptally_resume() })
}

/// Whether a [`pause`] is in force.
pub fn is_paused() -> bool {
    unsafe { sys::heaptally_is_paused() != 0 }
}

/// What has been allocated becomes 0, and every peak becomes what is live.
pub fn reset() -> Result<()> {
    check(unsafe { sys::heaptally_reset() })
}
