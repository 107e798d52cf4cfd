//! What an unquoted scalar means. The rules are kustomize's, except that a date stays a string.

use crate::doc::{Text, Value};

/// As `Text::new`, which is several times slower for a short text, since it is never inlined.
#[inline(always)]
pub(super) fn text_of(text: &str) -> Text {
    const MOST_INLINE: usize = 23;
    match text.len() {
        ..=MOST_INLINE => Text::new_inline(text),
        _ => Text::new(text),
    }
}

/// `None` for `.inf` and `.nan`, which JSON can't hold.
#[inline]
pub fn resolve_plain(text: &str) -> Option<Value> {
    match typed(text) {
        Some(Value::Float(number)) if !number.is_finite() => None,
        Some(value) => Some(value),
        None => Some(Value::Str(text_of(text))),
    }
}

/// The booleans of YAML 1.1: strings to kustomize, booleans to kubectl.
pub fn legacy_bool(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// As [`looks_typed`], for a text that starts with a letter.
pub(super) fn is_keyword(word: &str) -> bool {
    word.len() <= "false".len()
        && matches!(
            word.bytes().next().unwrap_or_default() | 0x20,
            b'f' | b'n' | b'o' | b't' | b'y'
        )
        && (typed(word).is_some() || legacy_bool(word).is_some())
}

/// Whether some reader of Kubernetes YAML would take this for anything but a string.
pub(super) fn looks_typed(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    let numeric = unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    let only = |others: &str| {
        unsigned
            .chars()
            .all(|letter| letter.is_ascii_digit() || others.contains(letter))
    };
    let sexagesimal_or_huge =
        || only("_:.eE+-") && unsigned.matches('.').count() <= 1 && unsigned != ".";
    let radix = || {
        unsigned.starts_with('0')
            && only("xob_abcdefABCDEF")
            && unsigned[1..].starts_with(['x', 'o', 'b'])
    };
    let date = || unsigned.as_bytes().get(4) == Some(&b'-') && only("-:.+ TtZ");
    typed(text).is_some()
        || legacy_bool(text).is_some()
        || matches!(text, "=" | "<<")
        || numeric && (sexagesimal_or_huge() || radix() || date())
}

/// The value, unless it is a string.
#[inline]
fn typed(text: &str) -> Option<Value> {
    match text.as_bytes().first() {
        None => Some(Value::Null),
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text),
        Some(_) if text.len() > "false".len() => None,
        Some(_) => match text {
            "~" | "null" | "Null" | "NULL" => Some(Value::Null),
            "true" | "True" | "TRUE" => Some(Value::Bool(true)),
            "false" | "False" | "FALSE" => Some(Value::Bool(false)),
            _ => None,
        },
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Some(Value::Float(f64::NAN));
    }
    if text.contains('_') && !text.starts_with('.') {
        return number(&text.replace('_', ""));
    }
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if let Ok(magnitude) = u64::from_str_radix(digits, radix)
        && !digits.starts_with('+')
    {
        let signed = i128::from(magnitude) * if text.starts_with('-') { -1 } else { 1 };
        return Some(i64::try_from(signed).map_or(Value::Float(signed as f64), Value::Int));
    }
    // `inf` and `nan` parse too, and so does an overflow; all are strings.
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .map(Value::number)
}
