//! Holds 64 MiB, from a global allocator of its own or, with `--cfg system`, from the system's.

#[cfg(not(system))]
mod own {
    use std::alloc::{GlobalAlloc, Layout};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    static mut ARENA: [u8; 80 << 20] = [0; 80 << 20];
    struct Bump(AtomicUsize);

    unsafe impl GlobalAlloc for Bump {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let offset = self.0.fetch_add(layout.size() + layout.align(), Relaxed);
            let block = std::ptr::addr_of_mut!(ARENA).cast::<u8>().add(offset);
            block.add(block.align_offset(layout.align()))
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    #[global_allocator]
    static ALLOCATOR: Bump = Bump(AtomicUsize::new(0));
}

fn main() {
    let rows: Vec<Vec<u8>> = (0..64).map(|_| vec![1; 1 << 20]).collect();
    assert_eq!(rows.iter().map(|row| row[std::env::args().count()] as usize).sum::<usize>(), 64);
}
