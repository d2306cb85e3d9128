// Strings, vectors and maps that grow, in a heap that grows: an index of generated text.
// usage: words LINES
use std::collections::{hash_map::DefaultHasher, BTreeMap, HashMap};
use std::hash::BuildHasherDefault;

fn line(number: u64) -> String {
    let mut random = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut text = String::new();
    for _ in 0..12 {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        text += &format!("Word{:x} ", random % (1 << (4 + random % 13)));
    }
    text
}

fn main() {
    let count: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    // A random seed would change the order of the frees, and with it the allocator's work.
    let mut index: HashMap<String, Vec<u64>, BuildHasherDefault<DefaultHasher>> = HashMap::default();
    let mut lines = BTreeMap::new();
    for number in 0..count {
        let words: Vec<String> = line(number).split(' ').map(str::to_lowercase).collect();
        for word in &words {
            index.entry(word.clone()).or_default().push(number);
        }
        lines.insert(words.join("-"), words);
    }
    println!("{} words in {} lines", index.len(), lines.len());
}
