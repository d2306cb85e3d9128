use crate::check;
use crate::sys::{self, Versioned};
use std::io::Result;
use std::os::raw::c_void;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::ptr;

/// Called on the thread of the event, for each block that is recorded. A hook runs untracked, so it
/// may allocate. A panic ends that call of the hook, and goes no further.
pub trait Hooks: Sync {
    /// Called after the allocation.
    fn on_alloc(&self, _address: usize, _bytes: usize) {}
    /// Called before the free.
    fn on_free(&self, _address: usize, _bytes: usize) {}
}

unsafe extern "C" fn call<H: Hooks, const IS_FREE: bool>(
    context: *mut c_void,
    block: *mut c_void,
    bytes: usize,
) {
    let hook = if IS_FREE { H::on_free } else { H::on_alloc };
    let hooks = &*context.cast::<H>();
    let _ = catch_unwind(AssertUnwindSafe(|| hook(hooks, block as usize, bytes)));
}

/// Replaces the hooks of the process.
pub fn set_hooks<H: Hooks>(hooks: &'static H) -> Result<()> {
    let raw = sys::Hooks {
        context: hooks as *const H as *mut c_void,
        on_alloc: Some(call::<H, false>),
        on_free: Some(call::<H, true>),
        ..Versioned::empty()
    };
    check(unsafe { sys::heaptally_hooks_set(&raw) })
}

/// Returns once no thread is in the hooks.
pub fn remove_hooks() -> Result<()> {
    check(unsafe { sys::heaptally_hooks_set(ptr::null()) })
}
