//! A dependency that allocates for its caller.

pub fn pad(width: usize) -> String {
    " ".repeat(width)
}
