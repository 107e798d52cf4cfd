//! The examples in the docs.

use super::project_file;

/// The fenced blocks of one language in a page.
#[track_caller]
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    blocks_under(page, "", language)
}

/// Those in the sections whose heading starts with `heading`.
#[track_caller]
pub fn blocks_under(page: &str, heading: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(project_file(page)).unwrap();
    let sections = text.split("\n## ").filter(|it| it.starts_with(heading));
    let fenced = sections.flat_map(|it| it.split("```").skip(1).step_by(2));
    let bodies = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    let blocks = Vec::from_iter(bodies.map(str::to_owned));
    assert!(
        !blocks.is_empty(),
        "{page} has no {language} block {heading}"
    );
    blocks
}
