use crate::check;
use crate::sys::{self, Versioned};
use std::ffi::CStr;
use std::io::Result;
use std::os::raw::{c_char, c_int};
use std::os::unix::io::AsRawFd;
use std::ptr;

/// The figure by which rows are sorted, largest first.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// What is live now.
    Live,
    /// What was live at the process's peak.
    AtPeak,
    /// Each row's own highest.
    Peak,
    /// All that was ever allocated.
    Allocated,
}

/// The tables of a snapshot.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// One row, with the totals.
    Process,
    /// Estimates, unless the mode is exact.
    Stacks,
    /// Every thread, including those that have exited.
    Threads,
    /// Each name that was pushed.
    Labels,
    /// The pools, summed by name and stack.
    Pools,
    /// Each live block, if the snapshot was taken with them.
    Blocks,
}

/// A row of any table. What does not apply is 0 or `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row<'snapshot> {
    /// The name of the thread, label or pool, or a block's label.
    pub name: Option<&'snapshot CStr>,
    /// The block's address.
    pub address: usize,
    /// The ID of the thread, or of the thread that allocated the block.
    pub tid: i32,
    /// The number to pass to [`Snapshot::frames`].
    pub stack: u32,
    /// Allocated and not yet freed.
    pub live_bytes: u64,
    /// The number of those blocks.
    pub live_blocks: u64,
    /// The row's own highest `live_bytes`.
    pub peak_bytes: u64,
    /// The bytes of all allocations, freed or not.
    pub allocated_bytes: u64,
    /// The number of all allocations.
    pub allocated_blocks: u64,
    /// Live at the process's peak.
    pub bytes_at_peak: u64,
}

/// A copy that never changes. Taking one stops no thread and changes no figure.
#[derive(Debug)]
pub struct Snapshot(pub(crate) *mut sys::Snapshot);

// SAFETY: nothing writes to it.
unsafe impl Send for Snapshot {}
unsafe impl Sync for Snapshot {}

pub(crate) fn take_with(
    order: Order,
    blocks: bool,
    take: impl FnOnce(&sys::SnapshotOptions, &mut *mut sys::Snapshot) -> c_int,
) -> Result<Snapshot> {
    let options = sys::SnapshotOptions {
        order,
        blocks: blocks.into(),
        ..Versioned::empty()
    };
    let mut snapshot = ptr::null_mut();
    check(take(&options, &mut snapshot)).map(|()| Snapshot(snapshot))
}

/// The string must be null, or last for `'owner`.
pub(crate) unsafe fn borrow_string<'owner>(string: *const c_char) -> Option<&'owner CStr> {
    (!string.is_null()).then(|| CStr::from_ptr(string))
}

impl Snapshot {
    /// Takes a snapshot of the process as it is now.
    pub fn take(order: Order) -> Result<Self> {
        take_with(order, false, |options, snapshot| unsafe {
            sys::heaptally_snapshot_take(options, snapshot)
        })
    }

    /// Takes a snapshot that also fills [`Table::Blocks`], for a leak check.
    pub fn take_with_blocks(order: Order) -> Result<Self> {
        take_with(order, true, |options, snapshot| unsafe {
            sys::heaptally_snapshot_take(options, snapshot)
        })
    }

    /// The rows of a table, largest first.
    pub fn rows(&self, table: Table) -> impl ExactSizeIterator<Item = Row<'_>> {
        let count = unsafe { sys::heaptally_snapshot_count(self.0, table) };
        (0..count).map(move |index| {
            let mut row = sys::Row::empty();
            unsafe { sys::heaptally_snapshot_row(self.0, table, index, &mut row) };
            Row {
                name: unsafe { borrow_string(row.name) },
                address: row.address as usize,
                tid: row.tid,
                stack: row.stack,
                live_bytes: row.live_bytes,
                live_blocks: row.live_blocks,
                peak_bytes: row.peak_bytes,
                allocated_bytes: row.allocated_bytes,
                allocated_blocks: row.allocated_blocks,
                bytes_at_peak: row.bytes_at_peak,
            }
        })
    }

    /// The return addresses of a row's stack, innermost first.
    pub fn frames(&self, stack: u32) -> Vec<usize> {
        let copy = |addresses: &mut [usize]| unsafe {
            let start = addresses.as_mut_ptr().cast();
            sys::heaptally_snapshot_frames(self.0, stack, start, addresses.len())
        };
        let mut addresses = vec![0; copy(&mut [])];
        copy(&mut addresses);
        addresses
    }

    /// Writes the first rows of a table as text, or all with 0. Frames are raw addresses.
    pub fn print(&self, table: Table, rows: usize, file: &impl AsRawFd) -> Result<()> {
        check(unsafe { sys::heaptally_snapshot_print(self.0, table, rows, file.as_raw_fd()) })
    }

    /// Writes a profile that `heaptally report` reads.
    pub fn write(&self, file: &impl AsRawFd) -> Result<()> {
        check(unsafe { sys::heaptally_snapshot_write(self.0, file.as_raw_fd()) })
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        unsafe { sys::heaptally_snapshot_free(self.0) }
    }
}
