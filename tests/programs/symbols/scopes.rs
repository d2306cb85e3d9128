//! Keeps 1001 bytes from a method that is inlined into a function of a module.

#[path = "../opaque.rs"]
mod opaque;

mod shop {
    pub struct Shelf(usize);

    impl Shelf {
        #[inline(always)]
        fn stock(&self) -> Vec<u8> {
            Vec::with_capacity(self.0) // @stock
        }
    }

    #[inline(never)]
    pub fn open(bytes: usize) {
        let goods = Shelf(bytes).stock(); // @open
        std::mem::forget(crate::opaque::black_box(goods));
    }
}

fn main() {
    shop::open(opaque::black_box(1001));
}
