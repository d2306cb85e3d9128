use heaptally::report::{self, Export, Options, Report};
use heaptally::{Heaptally, Scope, Table};
use std::alloc::System;
use std::io::ErrorKind;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Heaptally<System> = Heaptally::new(System);

#[inline(never)]
fn build_index() -> Vec<u64> {
    Vec::with_capacity(1000)
}

#[test]
fn a_scope_says_where_it_allocated() {
    let scope = Scope::begin().unwrap();
    let _index = build_index();
    let snapshot = scope.snapshot().unwrap();
    let report = Report::from_snapshot(&snapshot, &Options::default()).unwrap();
    assert_eq!(scope.usage().unwrap().allocated_blocks, 1);

    let stack = snapshot.rows(Table::Stacks).next().unwrap().stack;
    let site = report.frames(stack).find(|frame| frame.is_site).unwrap();
    assert_eq!(site.function.unwrap().to_bytes(), b"report::build_index");
    assert_eq!(site.line, 12);

    let mut how = Export {
        format: Some("folded"),
        ..Export::default()
    };
    let folded = String::from_utf8(report.to_bytes(&how).unwrap()).unwrap();
    assert!(folded.contains(";report::build_index") && folded.ends_with(" 8000\n"));
    how.view = Some("everything");
    let error = report.to_bytes(&how).unwrap_err();
    assert!(error.to_string().contains("no view 'everything'"));
}

#[test]
fn the_last_dump_can_be_read_back() {
    let name = format!("dump-{}-%n.tally", std::process::id());
    let pattern = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    let (options, how) = (Options::default(), Export::default());
    report::start_dumps(&pattern, Duration::from_secs(3600), &options, &how).unwrap();
    report::stop_dumps().unwrap();
    let path = pattern.replace("%n", "1");
    Report::from_file(&path, &options).unwrap();
    std::fs::remove_file(&path).unwrap();
    let error = Report::from_file(&path, &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}
