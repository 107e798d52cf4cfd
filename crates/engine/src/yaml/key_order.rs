//! The order in which kustomize prints keys: `_z`, `B`, `a2`, `a10`.

use std::cmp::Ordering;

#[inline(always)]
pub(super) fn compare(left: &str, right: &str) -> Ordering {
    match (left.as_bytes(), right.as_bytes()) {
        ([one @ b'a'..=b'z', ..], [other @ b'a'..=b'z', ..]) if one != other => one.cmp(other),
        (left, right) => compare_whole(left, right),
    }
}

#[inline(never)]
fn compare_whole(left: &[u8], right: &[u8]) -> Ordering {
    let common = left
        .iter()
        .zip(right)
        .take_while(|(left, right)| left == right)
        .count();
    if let (Some(one), Some(other)) = (left.get(common), right.get(common))
        && one.is_ascii_alphabetic()
        && other.is_ascii_alphabetic()
    {
        return one.cmp(other);
    }
    let shared_digits = left[..common]
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let start = common - shared_digits;
    tokens(&left[start..]).cmp(tokens(&right[start..]))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Token<'a> {
    Punctuation(u8),
    Number {
        magnitude: usize,
        digits: &'a [u8],
        length: usize,
    },
    Letter(u8),
}

fn tokens(mut rest: &[u8]) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let length = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (run, after) = rest.split_at(length.max(1));
        rest = after;
        Some(if length > 0 {
            let digits = &run[run.iter().take_while(|byte| **byte == b'0').count()..];
            Token::Number {
                magnitude: digits.len(),
                digits,
                length,
            }
        } else if first.is_ascii_alphabetic() || !first.is_ascii() {
            Token::Letter(first)
        } else {
            Token::Punctuation(first)
        })
    })
}
