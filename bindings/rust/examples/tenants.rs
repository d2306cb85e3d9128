//! Charges memory to tenants, on whichever thread it is freed. Also try it under `heaptally run`.

use heaptally::{Heaptally, Label};
use std::alloc::System;

#[global_allocator]
static ALLOCATOR: Heaptally<System> = Heaptally::new(System);

#[inline(never)]
fn load_documents(tenant: &str, count: usize) -> std::io::Result<Vec<Vec<u8>>> {
    let mut documents = Vec::with_capacity(count);
    let _label = Label::push(tenant)?;
    for _ in 0..count {
        let mut document = vec![1; 400];
        document.reserve_exact(600);
        documents.push(document);
    }
    Ok(documents)
}

fn main() -> std::io::Result<()> {
    let mut large = load_documents("large", 30_000)?;
    let _small = load_documents("small", 2_000)?;
    let expired = large.split_off(20_000);
    std::thread::spawn(|| drop(expired)).join().unwrap();

    for tenant in ["large", "small"] {
        let usage = heaptally::label_usage(tenant)?;
        println!(
            "{tenant}: {} bytes, peak {}",
            usage.live_bytes, usage.peak_bytes
        );
    }
    Ok(())
}
