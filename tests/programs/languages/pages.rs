//! Holds 100 pages of 4,096 bytes.

fn load_page(number: u8) -> Vec<u8> {
    vec![number; 4096]
}

fn main() {
    let pages: Vec<_> = (0..100).map(load_page).collect();
    println!("{:p}", pages[99].as_ptr());
}
