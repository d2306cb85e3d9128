//! Compiles the C runtime of this repository into the crate, with the system's C compiler.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// The folders and flags of the `heaptally` library in cmake/Runtime.cmake.
const CORE_FOLDERS: &str = include_str!("../../src/runtime/core-folders.txt");
const OTHER_FOLDERS: [&str; 2] = ["runtime/api", "runtime/standalone"];
const FLAGS: &str = "-std=gnu11 -O2 -g -fPIC -fvisibility=hidden -D_GNU_SOURCE -U_FORTIFY_SOURCE \
    -fasynchronous-unwind-tables -fno-lto -fno-tree-vectorize -fno-strict-aliasing \
    -fno-stack-protector -include shared/base/old_headers.h";

fn variable(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The variables are those of the `cc` crate, and may hold a wrapper or flags.
fn compiler() -> Command {
    let target = env::var("TARGET").unwrap().replace('-', "_");
    let line = variable(&format!("CC_{target}")).or_else(|| variable("CC"));
    let mut words = line.as_deref().unwrap_or("cc").split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

fn output_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|done| done.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

/// The compiler knows where the binutils for its target are.
fn binutil(name: &str) -> Command {
    let path = output_of(compiler().arg(format!("-print-prog-name={name}")));
    Command::new(path.as_deref().unwrap_or(name))
}

fn spawn(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        let program = command.get_program();
        panic!("cannot run {program:?}: {error}; heaptally needs a C compiler and binutils")
    })
}

fn finish(mut child: Child) {
    let status = child.wait().unwrap();
    assert!(status.success(), "cannot build heaptally's C runtime");
}

fn compile_folder(root: &Path, folder: &str, object: &Path) -> Child {
    let directory = root.join("src").join(folder);
    println!("cargo:rerun-if-changed={}", directory.display());
    let mut sources: Vec<PathBuf> = fs::read_dir(&directory)
        .expect("the crate needs the whole repository: name it by git URL or by path")
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("c".as_ref()))
        .collect();
    sources.sort();
    let mut command = compiler();
    command.args(FLAGS.split_whitespace());
    command.arg("-I").arg(root.join("src"));
    command.arg("-I").arg(root.join("include"));
    command.args(["-r", "-nostdlib", "-o"]).arg(object);
    spawn(command.args(sources))
}

/// The archive holds one object, whose internal names are local and so cannot meet the program's.
fn build_runtime(root: &Path, out: &Path) {
    println!("cargo:rerun-if-changed={}", root.join("include").display());
    let core = CORE_FOLDERS.lines().filter(|line| !line.starts_with('#'));
    let folders: Vec<&str> = core.chain(OTHER_FOLDERS).collect();
    let object_of = |folder: &&str| out.join(folder.replace('/', "-")).with_extension("o");
    let objects: Vec<PathBuf> = folders.iter().map(object_of).collect();
    let jobs = folders.iter().zip(&objects);
    let children: Vec<Child> = jobs
        .map(|(folder, object)| compile_folder(root, folder, object))
        .collect();
    for child in children {
        finish(child);
    }

    let whole = out.join("heaptally.o");
    let archive = out.join("libheaptally-runtime.a");
    let mut link = compiler();
    link.args(["-r", "-nostdlib", "-o"]).arg(&whole);
    finish(spawn(link.args(objects)));
    let mut objcopy = binutil("objcopy");
    finish(spawn(objcopy.arg("--localize-hidden").arg(&whole)));
    finish(spawn(binutil("ar").arg("crs").arg(archive).arg(whole)));
    println!("cargo:rustc-link-search=native={}", out.display());
    println!("cargo:rustc-link-lib=static=heaptally-runtime");
}

/// Statically, so that the program needs no search path at run time.
fn link_report_library() {
    variable("PKG_CONFIG_PATH");
    let ask = |options: &[&str]| {
        let mut command = Command::new("pkg-config");
        output_of(command.args(options).arg("heaptally-report"))
    };
    let (directory, libraries) =
        match ask(&["--variable=libdir"]).zip(ask(&["--static", "--libs-only-l"])) {
            Some(found) => found,
            // Checking and documenting need no library, so only the linker fails.
            None => {
                println!("cargo:warning=pkg-config does not find heaptally-report; install it");
                return println!("cargo:rustc-link-lib=dylib=heaptally-report");
            }
        };
    let directory = directory.replace("\\ ", " ");
    println!("cargo:rerun-if-changed={directory}/libheaptally-report.a");
    println!("cargo:rustc-link-search=native={directory}");
    println!("cargo:rustc-link-lib=static=heaptally-report");
    for library in libraries.split_whitespace().map(|flag| &flag[2..]) {
        if !library.starts_with("heaptally") {
            println!("cargo:rustc-link-lib=dylib={library}");
        }
    }
}

fn main() {
    let path_in = |name| PathBuf::from(env::var_os(name).unwrap());
    let target = env::var("TARGET").unwrap();
    assert!(
        target.ends_with("-linux-gnu"),
        "heaptally needs Linux with glibc, not {target}"
    );
    if env::var_os("CARGO_FEATURE_REPORT").is_some() {
        link_report_library();
    }
    let manifest = path_in("CARGO_MANIFEST_DIR");
    build_runtime(manifest.ancestors().nth(2).unwrap(), &path_in("OUT_DIR"));
}
