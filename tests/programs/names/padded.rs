//! Allocates only through its dependency.
extern crate pad;

fn main() {
    assert_eq!(pad::pad(90_000).len(), 90_000);
}
