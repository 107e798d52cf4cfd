//! Which characters may stand in YAML as they are.

/// Whether YAML 1.1 and 1.2 both read the character as itself.
pub(super) fn is_printable(letter: char) -> bool {
    !letter.is_control()
        && !matches!(
            letter,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Layout is tabs and line feeds.
pub(super) fn all_printable(text: &str, allow_layout: bool) -> bool {
    let [tab, feed] = if allow_layout { *b"\t\n" } else { *b"  " };
    let is_odd = |byte: u8| (byte < b' ') & (byte != tab) & (byte != feed) | (byte == 0x7f);
    let starts_printable = |at: usize| text[at..].chars().next().is_some_and(is_printable);
    // No early exit, so that the loop is vectorised.
    text.bytes().fold(0, |odd, it| odd | u8::from(is_odd(it))) == 0
        && (text.is_ascii()
            || memchr::memchr3_iter(0xc2, 0xe2, 0xef, text.as_bytes()).all(starts_printable))
}

/// Whether it is all ASCII, with no blank and no control character.
pub(super) fn all_graphic(bytes: &[u8]) -> bool {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    // Eight at once: a byte below `!` or above `~` sets its high bit.
    let are_graphic = |eight: &[u8; 8]| {
        let eight = u64::from_le_bytes(*eight);
        (eight.wrapping_sub(EACH * u64::from(b'!')) | eight.wrapping_add(EACH) | eight)
            & (EACH << 7)
            == 0
    };
    match (
        bytes.last_chunk(),
        bytes.first_chunk::<4>().zip(bytes.last_chunk()),
    ) {
        (Some(last), _) => are_graphic(last) && bytes.as_chunks().0.iter().all(are_graphic),
        (_, Some((first, last))) => [*first, *last]
            .as_flattened()
            .first_chunk()
            .is_some_and(are_graphic),
        _ => bytes.iter().all(u8::is_ascii_graphic),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_character_is_found_at_any_place() {
        let letters = ('\0'..='\u{a1}').chain(['\u{2028}', '\u{2030}', '\u{feff}', '\u{ffff}']);
        for letter in letters {
            for (before, after) in (0..34).flat_map(|before| [0, 1, 8, 17].map(|it| (before, it))) {
                let text = format!("{}{letter}{}", "!".repeat(before), "~".repeat(after));
                let is_layout = matches!(letter, '\t' | '\n');
                assert_eq!(all_printable(&text, false), is_printable(letter));
                assert_eq!(
                    all_printable(&text, true),
                    is_printable(letter) || is_layout
                );
                assert_eq!(all_graphic(text.as_bytes()), letter.is_ascii_graphic());
            }
        }
    }
}
