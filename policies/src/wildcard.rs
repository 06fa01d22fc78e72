//! Decides whether two paths with wildcards can stand for the same path.
//!
//! A `*` stands for any run of bytes in a segment, and a segment `**` for any run of segments. Those are
//! the same problem with different items, so one function solves both. It fills a table in which the cell
//! `(i, j)` says whether the first `i` items of one pattern and the first `j` of the other can stand for the
//! same text. Unlike backtracking, that takes time in proportion to the product of the lengths, whatever
//! the input.

/// Tells whether some path matches both `a` and `b`, in which the byte `star` is the wildcard.
///
/// For a `b` without wildcards, that is whether `a` matches it.
pub(crate) fn paths_overlap<S: AsRef<[u8]>>(a: &[S], b: &[S], star: u8) -> bool {
    let is_double_star = |segment: &S| segment.as_ref() == [star, star];
    let segments_agree = |x: &S, y: &S| segments_overlap(x.as_ref(), y.as_ref(), star);
    overlap(a, b, is_double_star, segments_agree)
}

/// Tells whether some text matches both `a` and `b`, in which the byte `star` stands for any run of bytes.
pub(crate) fn segments_overlap(a: &[u8], b: &[u8], star: u8) -> bool {
    overlap(a, b, |byte| *byte == star, u8::eq)
}

/// Tells whether some sequence matches both `a` and `b`. An item that `is_wildcard` stands for any run of items.
fn overlap<T>(
    a: &[T],
    b: &[T],
    is_wildcard: impl Fn(&T) -> bool,
    agree: impl Fn(&T, &T) -> bool,
) -> bool {
    let wildcard_at = |items: &[T], index: usize| items.get(index).is_some_and(&is_wildcard);
    // Only two rows of the table are kept: `row` for `i`, and `above` for `i - 1`.
    let mut above = vec![false; b.len() + 1];
    let mut row = vec![false; b.len() + 1];
    for i in 0..=a.len() {
        std::mem::swap(&mut above, &mut row);
        for j in 0..=b.len() {
            let is_start = i == 0 && j == 0;
            // One side moves on alone when its own wildcard ends, or the other side's wildcard takes its item.
            let a_advances = i > 0 && above[j] && (wildcard_at(a, i - 1) || wildcard_at(b, j));
            let b_advances = j > 0 && row[j - 1] && (wildcard_at(b, j - 1) || wildcard_at(a, i));
            let both_advance = || i > 0 && j > 0 && above[j - 1] && agree(&a[i - 1], &b[j - 1]);
            row[j] = is_start || a_advances || b_advances || both_advance();
        }
    }
    row[b.len()]
}
