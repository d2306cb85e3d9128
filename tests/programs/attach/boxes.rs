//! For each line of stdin, keeps 40 blocks of 250 bytes.

#[inline(never)]
fn make_objects() {
    for _ in 0..40 {
        let block = Box::into_raw(Box::new([1u8; 250]));
        unsafe { std::ptr::read_volatile(&block) };
    }
}

fn main() {
    let mut line = String::with_capacity(100);
    println!("ready");
    while std::io::stdin().read_line(&mut line).unwrap() > 0 {
        make_objects();
        println!("ready");
    }
}
