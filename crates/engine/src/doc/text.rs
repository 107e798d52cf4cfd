//! Quick ways through short texts, where those of `str` spend longer in setting up than in searching.

/// The lines of a text, each without its line feed. `str::lines` takes several times as long.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        (!text.is_empty()).then_some(())?;
        let end = memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len());
        let line = &text[..end];
        text = text.get(end + 1..).unwrap_or_default();
        Some(line)
    })
}

/// As `str::split_once`, at an ASCII character.
pub fn cut(text: &str, sign: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|it| it == sign)?;
    Some((&text[..at], &text[at + 1..]))
}

/// As `str::split`, at spaces.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let parts = cut(text, b' ');
        rest = parts.map(|(_, rest)| rest);
        Some(parts.map_or(text, |(word, _)| word))
    })
}
