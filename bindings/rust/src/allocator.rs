use crate::sys::{self, Versioned};
use crate::{check, Text};
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Result;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

const PATH_MAX: usize = 4096;

/// How much is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Exact totals, and a stack for every block.
    Exact = 1,
    /// Exact totals, sampled stacks.
    Count,
    /// Estimated totals, sampled stacks.
    Sample,
}

/// The recording options, as in `heaptally run`. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    mode: Mode,
    output: Option<&'static str>,
    realloc_origin: bool,
    no_children: bool,
    discard_under: u64,
    interval: u64,
    always_above: u64,
    min_size: u64,
    warn_every: u64,
    seed: u64,
    skip_frames: u32,
    max_frames: u32,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $kind:ty,)*) => {$(
        $(#[$doc])*
        pub const fn $name(mut self, value: $kind) -> Self {
            self.$name = value;
            self
        }
    )*};
}

impl Options {
    /// The defaults of a mode.
    pub const fn new(mode: Mode) -> Self {
        Self {
            mode,
            output: None,
            realloc_origin: false,
            no_children: false,
            discard_under: 0,
            interval: 0,
            always_above: 0,
            min_size: 0,
            warn_every: 0,
            seed: 0,
            skip_frames: 0,
            max_frames: 0,
        }
    }

    /// Names the profile, or its directory. `%p` stands for the PID. Without it no file is made.
    pub const fn output(mut self, path: &'static str) -> Self {
        self.output = Some(path);
        self
    }

    setters! {
        /// A block that grows or shrinks keeps its first stack, thread and label.
        realloc_origin: bool,
        /// The children of `fork` are not tracked.
        no_children: bool,
        /// A child that exits with a lower peak leaves no file.
        discard_under: u64,
        /// The mean distance between samples; 512 KiB by default.
        interval: u64,
        /// Blocks this large always get a stack.
        always_above: u64,
        /// Smaller blocks never get a stack.
        min_size: u64,
        /// Logs a thread's stack each time it has grown by this much.
        warn_every: u64,
        /// Makes sampling repeatable.
        seed: u64,
        /// How many of the innermost frames to drop.
        skip_frames: u32,
        /// How many frames to keep; 128 by default.
        max_frames: u32,
    }
}

/// Starts the tracker; with `None`, by the `HEAPTALLY_` variables. [`Heaptally`] does this itself.
pub fn start(options: Option<&Options>) -> Result<()> {
    let options = match options {
        Some(options) => options,
        None => return check(unsafe { sys::heaptally_start(ptr::null()) }),
    };
    let output = options.output.map(Text::<PATH_MAX>::new).transpose()?;
    let raw = sys::Options {
        mode: options.mode as u32,
        realloc: if options.realloc_origin { 2 } else { 1 },
        output: output.as_ref().map_or(ptr::null(), Text::as_ptr),
        interval: options.interval,
        always_above: options.always_above,
        min_size: options.min_size,
        warn_every: options.warn_every,
        seed: options.seed,
        skip_frames: options.skip_frames,
        max_frames: options.max_frames,
        no_children: options.no_children.into(),
        discard_under: options.discard_under,
        ..Versioned::empty()
    };
    check(unsafe { sys::heaptally_start(&raw) })
}

/// Tracks the blocks of any allocator, and starts the tracker at the first of them.
///
/// Blocks get no header. Under `heaptally run` they count once, by the options of that command.
/// If the options are out of range, nothing is tracked and every query fails with `ENODATA`.
#[derive(Debug)]
pub struct Heaptally<A = System> {
    inner: A,
    options: Option<Options>,
    has_started: AtomicBool,
}

impl<A> Heaptally<A> {
    /// Wraps an allocator, with the options of the `HEAPTALLY_` variables; count mode by default.
    pub const fn new(inner: A) -> Self {
        Self {
            inner,
            options: None,
            has_started: AtomicBool::new(false),
        }
    }

    /// Wraps an allocator, with these options; the variables are ignored.
    pub const fn with_options(inner: A, options: Options) -> Self {
        Self {
            inner,
            options: Some(options),
            has_started: AtomicBool::new(false),
        }
    }

    /// The allocator that serves the memory.
    pub const fn inner(&self) -> &A {
        &self.inner
    }

    #[cold]
    #[inline(never)]
    fn start_tracker(&self) {
        // An allocator cannot report an error, and most often the tracker is already running.
        let _ = start(self.options.as_ref());
        self.has_started.store(true, Ordering::Release);
    }

    #[inline(always)]
    fn report(&self, layout: Layout, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if !self.has_started.load(Ordering::Acquire) {
            self.start_tracker();
        }
        let block = allocate();
        unsafe { sys::heaptally_on_alloc(block.cast(), layout.size()) };
        block
    }
}

// SAFETY: every call goes to `inner` unchanged, and the tracker never touches a block.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Heaptally<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.report(layout, || self.inner.alloc(layout))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.report(layout, || self.inner.alloc_zeroed(layout))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        sys::heaptally_on_free(block.cast());
        self.inner.dealloc(block, layout);
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        let mut moving = MaybeUninit::uninit();
        sys::heaptally_on_realloc_begin(block.cast(), moving.as_mut_ptr());
        let moved = self.inner.realloc(block, layout, bytes);
        sys::heaptally_on_realloc_end(moving.as_mut_ptr(), moved.cast(), bytes);
        moved
    }
}
