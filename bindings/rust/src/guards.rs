//! Each of these guards belongs to its thread, so none is `Send`: hold none across an `await`.

use crate::snapshot::take_with;
use crate::usage::fetch;
use crate::{check, sys, Name, Order, Snapshot, Usage};
use std::io::Result;
use std::marker::PhantomData;
use std::ptr;

/// Charges the thread's new blocks to a name, until they are freed by any thread.
#[derive(Debug)]
#[must_use = "the label ends when it is dropped"]
pub struct Label(PhantomData<*mut ()>);

impl Label {
    /// Labels nest, and dropping one ends the innermost.
    pub fn push(name: &str) -> Result<Self> {
        let name = Name::new(name)?;
        check(unsafe { sys::heaptally_label_push(name.as_ptr()) }).map(|()| Self(PhantomData))
    }
}

impl Drop for Label {
    fn drop(&mut self) {
        unsafe { sys::heaptally_label_pop() };
    }
}

/// Leaves the thread's new blocks out.
#[derive(Debug)]
#[must_use = "tracking goes on when it is dropped"]
pub struct Untracked(PhantomData<*mut ()>);

impl Untracked {
    /// Starts an untracked section. Sections nest.
    pub fn begin() -> Self {
        unsafe { sys::heaptally_untracked_begin() };
        Self(PhantomData)
    }
}

impl Drop for Untracked {
    fn drop(&mut self) {
        unsafe { sys::heaptally_untracked_end() };
    }
}

/// Counts the thread's allocations exactly, in any mode, for assertions in tests.
#[derive(Debug)]
pub struct Scope(*mut sys::Scope);

impl Scope {
    /// Scopes may nest and overlap.
    pub fn begin() -> Result<Self> {
        let mut scope = ptr::null_mut();
        check(unsafe { sys::heaptally_scope_begin(&mut scope) }).map(|()| Self(scope))
    }

    /// Runs a function, and returns its result and what it allocated.
    pub fn measure<T>(function: impl FnOnce() -> T) -> Result<(T, Usage)> {
        let scope = Self::begin()?;
        let result = function();
        Ok((result, scope.usage()?))
    }

    /// What the scope has seen so far.
    pub fn usage(&self) -> Result<Usage> {
        fetch(|usage| unsafe { sys::heaptally_scope_usage(self.0, usage) })
    }

    /// Where those allocations came from, most bytes first, with the blocks that are still live.
    pub fn snapshot(&self) -> Result<Snapshot> {
        take_with(Order::Allocated, true, |options, snapshot| unsafe {
            sys::heaptally_scope_snapshot(self.0, options, snapshot)
        })
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        unsafe { sys::heaptally_scope_end(self.0) };
    }
}
