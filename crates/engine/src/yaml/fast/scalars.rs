//! The five styles of scalar.

use super::{END, Reader};
use crate::doc::{Text, Value};
use crate::yaml::resolve_plain;

impl<'a> Reader<'a> {
    fn starts_plain(&self) -> bool {
        match self.byte(self.at) {
            b'-' => !self.is_blank(self.at + 1) && !b",[]{}".contains(&self.byte(self.at + 1)),
            b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|'
            | b'>' | b'\'' | b'"' | b'%' | b'@' | b'`' | b'\t' | b'\n' | b' ' => false,
            _ => true,
        }
    }

    /// The first line of a plain scalar.
    pub(super) fn plain_line(&mut self) -> Option<&'a str> {
        self.starts_plain().then(|| self.plain_run())?
    }

    /// Up to a `: `, a ` #` or the end of the line.
    fn plain_run(&mut self) -> Option<&'a str> {
        let (start, mut end) = (self.at, self.at);
        let word_end = self.word_end(start);
        if self.byte(word_end) == b'\n' {
            self.at = word_end;
            return Some(&self.text[start..word_end]);
        }
        loop {
            let rest = &self.text.as_bytes()[end..];
            end += memchr::memchr3(b'\n', b':', b'#', rest).unwrap_or(rest.len());
            match self.byte(end) {
                b':' if !self.is_blank(end + 1) => end += 1,
                b'#' if self.byte(end - 1) != b' ' => end += 1,
                _ => break,
            }
        }
        let run = self.text[start..end].trim_end_matches(' ');
        self.at = start + run.len();
        (!self.has_tab(run)).then_some(run)
    }

    /// A plain scalar, and the rest of its last line.
    pub(super) fn plain(&mut self, parent: isize) -> Option<Value> {
        let first = self.plain_line()?;
        let end = self.at;
        self.finish_line()?;
        if self.column <= parent {
            return resolve_plain(first);
        }
        self.at = end;
        let mut folded = String::new();
        while let Some((breaks, next)) = self
            .continuation(parent)
            .filter(|(_, next)| self.byte(*next) != b'#')
        {
            if folded.is_empty() {
                folded = self.spare();
                folded.push_str(first);
            }
            fold(&mut folded, breaks);
            self.at = next;
            folded.push_str(self.plain_run().filter(|run| !run.is_empty())?);
        }
        self.finish_line()?;
        if folded.is_empty() {
            resolve_plain(first)
        } else {
            Some(Value::Str(self.keep(folded)))
        }
    }

    /// At the end of a line: the count of line breaks up to the next text, and where that starts, if
    /// it is indented enough to go on with a scalar.
    fn continuation(&self, parent: isize) -> Option<(usize, usize)> {
        let (mut breaks, mut next, mut line) = (0, self.after_spaces(self.at), 0);
        while self.text.as_bytes().get(next)? == &b'\n' {
            (breaks, line) = (breaks + 1, next + 1);
            next = self.after_spaces(line);
        }
        (breaks > 0 && (next - line) as isize > parent && !self.is_marker(line))
            .then_some((breaks, next))
    }

    pub(super) fn plain_in_flow(&mut self) -> Option<&'a str> {
        self.starts_plain().then_some(())?;
        let (start, mut end) = (self.at, self.at);
        loop {
            match self.byte(end) {
                b',' | b']' | b'}' | b'\n' => break,
                b':' if self.byte(end + 1) == b' ' => break,
                b':' | b'-' if b",]}\n".contains(&self.byte(end + 1)) => return None,
                b'[' | b'{' | b'#' | b'\t' => return None,
                _ => end += 1,
            }
        }
        self.at = end;
        Some(self.text[start..end].trim_end_matches(' '))
    }

    /// With no `parent` it is a key, and must keep to one line.
    pub(super) fn quoted(&mut self, parent: Option<isize>) -> Option<Text> {
        let quote = self.byte(self.at);
        let escape = if quote == b'"' { b'\\' } else { quote };
        let mut text = String::new();
        self.at += 1;
        loop {
            let run =
                &self.text[self.at..self.at + memchr::memchr3(quote, escape, b'\n', self.rest())?];
            (!self.has_tab(run)).then_some(())?;
            self.at += run.len();
            match (self.byte(self.at), self.byte(self.at + 1)) {
                (b'\n', _) => {
                    text.push_str(run.trim_end_matches(' '));
                    let (breaks, next) = self.continuation(parent?)?;
                    fold(&mut text, breaks);
                    self.at = next;
                }
                (b'\\', b'\n') => {
                    text.push_str(run);
                    self.at += 1;
                    self.at = self
                        .continuation(parent?)
                        .filter(|(breaks, _)| *breaks == 1)?
                        .1;
                }
                (b'\\', code) | (b'\'', code @ b'\'') => {
                    text.push_str(run);
                    self.at += 2;
                    text.push(if quote == b'"' {
                        self.escaped(code)?
                    } else {
                        '\''
                    });
                }
                _ => {
                    self.at += 1;
                    return Some(if text.is_empty() {
                        run.into()
                    } else {
                        (text + run).into()
                    });
                }
            }
        }
    }

    fn escaped(&mut self, code: u8) -> Option<char> {
        match code {
            b'n' => Some('\n'),
            b't' => Some('\t'),
            b'r' => Some('\r'),
            b'"' | b'\\' | b'/' | b' ' => Some(code.into()),
            b'u' => {
                let digits = self
                    .text
                    .get(self.at..self.at + 4)
                    .filter(|digits| !digits.starts_with('+'))?;
                self.at += digits.len();
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)
            }
            _ => None,
        }
    }

    /// A `|` or `>` scalar, whose first line has text and sets the indentation.
    pub(super) fn block_scalar(&mut self, parent: isize) -> Option<Text> {
        let (is_folded, chomping) = (self.byte(self.at) == b'>', self.byte(self.at + 1));
        let header_end = self.after_spaces(
            self.at
                + if matches!(chomping, b'-' | b'+') {
                    2
                } else {
                    1
                },
        );
        (self.text.as_bytes().get(header_end)? == &b'\n' && parent != END).then_some(())?;
        let mut line = header_end + 1;
        let indent = self.after_spaces(line) - line;
        (indent as isize > parent && !self.is_blank(line + indent)).then_some(())?;

        let (mut text, mut breaks, mut last_was_flush) = (self.spare(), 0, false);
        while line < self.text.len() {
            let content = self.after_spaces(line).min(line + indent);
            if content < line + indent && self.byte(content) != b'\n' {
                break;
            }
            let end = self.line_end(content);
            if content < end {
                let is_flush = !self.is_blank(content);
                if is_folded && is_flush && last_was_flush {
                    fold(&mut text, breaks);
                } else {
                    text.extend(std::iter::repeat_n('\n', breaks));
                }
                text.push_str(&self.text[content..end]);
                (breaks, last_was_flush) = (0, is_flush);
            }
            if end < self.text.len() {
                breaks += 1;
            } else if self.after_spaces(line) == end {
                return None;
            }
            line = end + 1;
        }
        let kept = match chomping {
            b'-' => 0,
            b'+' => breaks,
            _ => breaks.min(1),
        };
        text.extend(std::iter::repeat_n('\n', kept));
        self.at = line;
        self.next_content();
        Some(self.keep(text))
    }

    fn spare(&mut self) -> String {
        self.spare.clear();
        std::mem::take(&mut self.spare)
    }

    fn keep(&mut self, text: String) -> Text {
        self.spare = text;
        Text::new(&self.spare)
    }
}

/// One line break reads as a space, and each further one as a newline.
fn fold(text: &mut String, breaks: usize) {
    match breaks {
        1 => text.push(' '),
        _ => text.extend(std::iter::repeat_n('\n', breaks - 1)),
    }
}
