//! Names, exports and periodic dumps, over `heaptally-report.h`. Only the values that these
//! functions return are tracked.

use crate::snapshot::borrow_string;
use crate::sys::{self, Versioned};
use crate::{Snapshot, Untracked};
use std::ffi::{CStr, CString};
use std::io::{Error, Result};
use std::os::raw::{c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{ptr, slice};

#[repr(C)]
struct RawOptions {
    size: usize,
    ignore: *const *const c_char,
    focus: *const *const c_char,
    symbols: *const *const c_char,
    thread: *const c_char,
    strip_home: u32,
    no_names: u32,
}

#[repr(C)]
struct RawExport {
    size: usize,
    format: *const c_char,
    view: *const c_char,
    by: *const c_char,
    rows: usize,
    no_source: u32,
    reserved: u32,
}

#[repr(C)]
struct RawFrame {
    size: usize,
    function: *const c_char,
    file: *const c_char,
    module: *const c_char,
    address: u64,
    line: u32,
    inlined: u32,
    is_site: u32,
    reserved: u32,
}

unsafe impl Versioned for RawOptions {}
unsafe impl Versioned for RawExport {}
unsafe impl Versioned for RawFrame {}

extern "C" {
    fn heaptally_report_error() -> *const c_char;
    fn heaptally_report_from_snapshot(
        snapshot: *const sys::Snapshot,
        options: &RawOptions,
        report: &mut *mut c_void,
    ) -> c_int;
    fn heaptally_report_from_file(
        path: *const c_char,
        options: &RawOptions,
        report: &mut *mut c_void,
    ) -> c_int;
    fn heaptally_report_free(report: *mut c_void);
    fn heaptally_report_frame(
        report: *const c_void,
        stack: u32,
        index: usize,
        frame: &mut RawFrame,
    ) -> c_int;
    fn heaptally_report_print(report: *const c_void, how: &RawExport, stream: *mut c_void)
        -> c_int;
    fn heaptally_report_write(report: *const c_void, how: &RawExport, path: *const c_char)
        -> c_int;
    fn heaptally_report_dumps_start(
        path: *const c_char,
        period_ms: u64,
        options: &RawOptions,
        how: &RawExport,
    ) -> c_int;
    fn heaptally_report_dumps_stop() -> c_int;

    fn open_memstream(buffer: *mut *mut c_char, bytes: *mut usize) -> *mut c_void;
    fn fclose(stream: *mut c_void) -> c_int;
    fn free(block: *mut c_void);
}

fn check(result: c_int) -> Result<()> {
    crate::check(result).map_err(|error| {
        let message = unsafe { CStr::from_ptr(heaptally_report_error()) };
        Error::new(error.kind(), message.to_string_lossy())
    })
}

/// Which stacks a report has, and how they are named: the options of `heaptally report`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Patterns of more frames that are never a site.
    pub ignore: &'a [&'a str],
    /// Keeps only the stacks that have such a frame.
    pub focus: &'a [&'a str],
    /// Directories of binaries and debug files.
    pub symbols: &'a [&'a str],
    /// Keeps only this thread: a TID, a name or a glob.
    pub thread: Option<&'a str>,
    /// Writes `~` for home directories.
    pub strip_home: bool,
    /// Looks no name up, and shows raw addresses.
    pub no_names: bool,
}

/// What to write: the options of `heaptally report`, with their defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct Export<'a> {
    /// `text`, `json`, `html`, `pprof` or `folded`. A path's extension implies it.
    pub format: Option<&'a str>,
    /// `peak`, `live`, `max`, `allocated`, ...
    pub view: Option<&'a str>,
    /// `site`, `stack`, `function`, `file`, `module`, `thread` or `label`.
    pub by: Option<&'a str>,
    /// 0 is the format's default, and `usize::MAX` is all.
    pub rows: usize,
    /// Quotes no source lines.
    pub no_source: bool,
}

/// Keeps the C strings of one call alive, and out of the figures.
struct Arguments {
    strings: Vec<CString>,
    lists: Vec<Vec<*const c_char>>,
    _untracked: Untracked,
}

impl Arguments {
    fn new() -> Self {
        Self {
            strings: Vec::new(),
            lists: Vec::new(),
            _untracked: Untracked::begin(),
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<*const c_char> {
        self.strings.push(CString::new(bytes)?);
        Ok(self.strings[self.strings.len() - 1].as_ptr())
    }

    fn path(&mut self, path: &Path) -> Result<*const c_char> {
        self.bytes(path.as_os_str().as_bytes())
    }

    fn word(&mut self, word: Option<&str>) -> Result<*const c_char> {
        word.map_or(Ok(ptr::null()), |word| self.bytes(word.as_bytes()))
    }

    fn list(&mut self, words: &[&str]) -> Result<*const *const c_char> {
        let ended = words.iter().copied().map(Some).chain([None]);
        let list = ended.map(|word| self.word(word)).collect::<Result<_>>()?;
        self.lists.push(list);
        Ok(self.lists[self.lists.len() - 1].as_ptr())
    }

    fn options(&mut self, options: &Options) -> Result<RawOptions> {
        Ok(RawOptions {
            ignore: self.list(options.ignore)?,
            focus: self.list(options.focus)?,
            symbols: self.list(options.symbols)?,
            thread: self.word(options.thread)?,
            strip_home: options.strip_home.into(),
            no_names: options.no_names.into(),
            ..Versioned::empty()
        })
    }

    fn export(&mut self, how: &Export) -> Result<RawExport> {
        Ok(RawExport {
            format: self.word(how.format)?,
            view: self.word(how.view)?,
            by: self.word(how.by)?,
            rows: how.rows,
            no_source: how.no_source.into(),
            ..Versioned::empty()
        })
    }
}

/// One function at one line. What is unknown is `None` or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame<'report> {
    /// The demangled name.
    pub function: Option<&'report CStr>,
    /// The source file.
    pub file: Option<&'report CStr>,
    /// The line in that file.
    pub line: u32,
    /// The executable or library.
    pub module: Option<&'report CStr>,
    /// The return address within the module.
    pub address: u64,
    /// Whether the function was inlined into the next frame.
    pub inlined: bool,
    /// The innermost frame that is neither the standard library's nor ignored.
    pub is_site: bool,
}

/// A profile with its names.
#[derive(Debug)]
pub struct Report(*mut c_void);

// SAFETY: nothing writes to it.
unsafe impl Send for Report {}
unsafe impl Sync for Report {}

impl Report {
    /// Makes the report of a snapshot of this process.
    pub fn from_snapshot(snapshot: &Snapshot, options: &Options) -> Result<Self> {
        let mut arguments = Arguments::new();
        let mut report = ptr::null_mut();
        let options = arguments.options(options)?;
        check(unsafe { heaptally_report_from_snapshot(snapshot.0, &options, &mut report) })?;
        Ok(Self(report))
    }

    /// Makes the report of a profile file.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let mut arguments = Arguments::new();
        let mut report = ptr::null_mut();
        let (path, options) = (arguments.path(path.as_ref())?, arguments.options(options)?);
        check(unsafe { heaptally_report_from_file(path, &options, &mut report) })?;
        Ok(Self(report))
    }

    /// The frames of a stack of the snapshot, innermost first, inlined ones included.
    pub fn frames(&self, stack: u32) -> impl Iterator<Item = Frame<'_>> {
        (0..).map_while(move |index| unsafe {
            let mut frame = RawFrame::empty();
            (heaptally_report_frame(self.0, stack, index, &mut frame) == 0).then(|| Frame {
                function: borrow_string(frame.function),
                file: borrow_string(frame.file),
                line: frame.line,
                module: borrow_string(frame.module),
                address: frame.address,
                inlined: frame.inlined != 0,
                is_site: frame.is_site != 0,
            })
        })
    }

    /// Writes a file, which appears whole or not at all. One named `.tally` gets the profile.
    pub fn write(&self, path: impl AsRef<Path>, how: &Export) -> Result<()> {
        let mut arguments = Arguments::new();
        let (how, path) = (arguments.export(how)?, arguments.path(path.as_ref())?);
        check(unsafe { heaptally_report_write(self.0, &how, path) })
    }

    /// Returns what [`Report::write`] would put in a file.
    pub fn to_bytes(&self, how: &Export) -> Result<Vec<u8>> {
        let (mut buffer, mut length) = (ptr::null_mut(), 0);
        let mut arguments = Arguments::new();
        let how = arguments.export(how)?;
        unsafe {
            let stream = open_memstream(&mut buffer, &mut length);
            if stream.is_null() {
                return Err(Error::last_os_error());
            }
            let printed = check(heaptally_report_print(self.0, &how, stream));
            let closed = match fclose(stream) {
                0 if !buffer.is_null() => printed,
                _ => printed.and(Err(Error::last_os_error())),
            };
            drop(arguments);
            let bytes = closed.map(|()| slice::from_raw_parts(buffer.cast(), length).to_vec());
            free(buffer.cast());
            bytes
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        unsafe { heaptally_report_free(self.0) }
    }
}

/// Starts an untracked thread that writes a report each period, and a last one at exit. In the
/// path, `%n` counts from 1. By default a dump has all rows of the view `max`.
pub fn start_dumps(
    path: impl AsRef<Path>,
    period: Duration,
    options: &Options,
    how: &Export,
) -> Result<()> {
    let mut arguments = Arguments::new();
    let path = arguments.path(path.as_ref())?;
    let (options, how) = (arguments.options(options)?, arguments.export(how)?);
    let period_ms = period.as_millis().try_into().unwrap_or(u64::MAX);
    check(unsafe { heaptally_report_dumps_start(path, period_ms, &options, &how) })
}

/// Writes the last dump now. Returns the first failure of any dump.
pub fn stop_dumps() -> Result<()> {
    check(unsafe { heaptally_report_dumps_stop() })
}
