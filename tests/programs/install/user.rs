//! Prints by how much the tracker sees the heap grow: 5000.

use heaptally::Heaptally;
use std::alloc::System;

#[global_allocator]
static ALLOCATOR: Heaptally<System> = Heaptally::new(System);

fn main() -> std::io::Result<()> {
    let before = heaptally::process_usage()?;
    let _block = vec![0u8; 5000];
    let after = heaptally::process_usage()?;
    println!("{}", after.live_bytes - before.live_bytes);
    Ok(())
}
