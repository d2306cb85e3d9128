//! A program that knows its own memory: by thread, label and stack, now and at the peak.
//!
//! ```
//! use heaptally::Heaptally;
//! use std::alloc::System;
//!
//! #[global_allocator]
//! static ALLOCATOR: Heaptally<System> = Heaptally::new(System);
//!
//! fn main() -> std::io::Result<()> {
//!     let label = heaptally::Label::push("parser")?;
//!     let text = vec![0u8; 4096];
//!     drop(label);
//!     assert_eq!(heaptally::label_usage("parser")?.live_bytes, text.len() as u64);
//!     Ok(())
//! }
//! ```
//!
//! This is a thin layer over `heaptally.h`, which has the whole contract of each function. Its
//! `errno` values arrive as [`std::io::Error::raw_os_error`].

#![warn(missing_docs)]

mod allocator;
mod guards;
mod hooks;
mod pool;
#[cfg(feature = "report")]
pub mod report;
mod snapshot;
pub mod sys;
mod usage;

pub use allocator::{start, Heaptally, Mode, Options};
pub use guards::{Label, Scope, Untracked};
pub use hooks::{remove_hooks, set_hooks, Hooks};
pub use pool::Pool;
pub use snapshot::{Order, Row, Snapshot, Table};
pub use usage::*;

use std::io::{Error, Result};
use std::os::raw::{c_char, c_int};

const EINVAL: c_int = 22;
const ENAMETOOLONG: c_int = 36;

fn check(result: c_int) -> Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(Error::from_raw_os_error(-result)),
    }
}

/// A C string on the stack, since allocating would change the figures.
struct Text<const CAPACITY: usize>([u8; CAPACITY]);

type Name = Text<{ sys::MAX_NAME_BYTES + 1 }>;

impl<const CAPACITY: usize> Text<CAPACITY> {
    fn new(text: &str) -> Result<Self> {
        if text.len() >= CAPACITY {
            return Err(Error::from_raw_os_error(ENAMETOOLONG));
        }
        if text.contains('\0') {
            return Err(Error::from_raw_os_error(EINVAL));
        }
        let mut bytes = [0; CAPACITY];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Ok(Self(bytes))
    }

    fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}
