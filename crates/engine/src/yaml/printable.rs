//! Which characters may stand in YAML as they are.

/// A one in each byte of a word.
pub(super) const EACH: u64 = u64::from_le_bytes([1; 8]);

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
    // Eight at once, by hand, since a build for size vectorises no loop. Each sum sets a high bit.
    let odd_in = |eight: u64| {
        let low = eight & (EACH * 0x7f);
        let is_not = |byte: u8| (low ^ (EACH * u64::from(byte))) + EACH * 0x7f;
        (!(low + EACH * 0x60) & is_not(tab) & is_not(feed) | (low + EACH)) & !eight
    };
    let (chunks, rest) = text.as_bytes().as_chunks();
    let mut last = [b' '; 8];
    last[..rest.len()].copy_from_slice(rest);
    let (mut odd, mut all) = (0, 0);
    for eight in chunks.iter().chain([&last]) {
        let eight = u64::from_le_bytes(*eight);
        (odd, all) = (odd | odd_in(eight), all | eight);
    }
    let starts_printable = |at: usize| text[at..].chars().next().is_some_and(is_printable);
    odd & (EACH << 7) == 0
        && (all & (EACH << 7) == 0
            || memchr::memchr3_iter(0xc2, 0xe2, 0xef, text.as_bytes()).all(starts_printable))
}

/// Whether it is all ASCII, with no blank and no control character.
pub(super) fn all_graphic(bytes: &[u8]) -> bool {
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
