//! Keeps 1001 bytes from a method that is inlined into a function of a module.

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
        std::mem::forget(std::hint::black_box(goods));
    }
}

fn main() {
    shop::open(std::hint::black_box(1001));
}
