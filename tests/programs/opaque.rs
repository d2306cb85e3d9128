//! `std::hint::black_box`, which Debian 12's Rust does not have yet.

#[inline(always)]
pub fn black_box<T>(mut value: T) -> T {
    // SAFETY: the assembly is a comment.
    unsafe { std::arch::asm!("/* {0} */", in(reg) &mut value as *mut T) };
    value
}
