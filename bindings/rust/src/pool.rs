use crate::usage::fetch;
use crate::{check, sys, Name, Usage};
use std::io::Result;
use std::ptr;

/// Tracks an arena. Its addresses may be offsets, and its totals never enter the heap's.
#[derive(Debug)]
pub struct Pool(*mut sys::Pool);

// SAFETY: a pool has a lock of its own.
unsafe impl Send for Pool {}
unsafe impl Sync for Pool {}

impl Pool {
    /// Profiles show the name, and the stack of this call.
    pub fn new(name: &str) -> Result<Self> {
        let name = Name::new(name)?;
        let mut pool = ptr::null_mut();
        check(unsafe { sys::heaptally_pool_create(name.as_ptr(), &mut pool) }).map(|()| Self(pool))
    }

    /// Fails with `EEXIST` if the address is in the pool already.
    pub fn on_alloc(&self, address: usize, bytes: usize) -> Result<()> {
        check(unsafe { sys::heaptally_pool_on_alloc(self.0, address as _, bytes) })
    }

    /// Fails with `ENOENT` if the address is not in the pool.
    pub fn on_free(&self, address: usize) -> Result<()> {
        check(unsafe { sys::heaptally_pool_on_free(self.0, address as _) })
    }

    /// Frees all of its blocks at once.
    pub fn clear(&self) {
        unsafe { sys::heaptally_pool_clear(self.0) };
    }

    /// The pool's figures, which are always exact.
    pub fn usage(&self) -> Result<Usage> {
        fetch(|usage| unsafe { sys::heaptally_pool_usage(self.0, usage) })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        unsafe { sys::heaptally_pool_destroy(self.0) }
    }
}
