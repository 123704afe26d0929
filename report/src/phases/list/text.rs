//! Which character splits a file's cells, and on which line a cell is.

/// The first of tab, semicolon and comma that comes twice outside quotes in the first row.
pub(super) fn delimiter(text: &str) -> u8 {
    let is_row = |line: &&str| !line.trim().is_empty() && !line.starts_with('#') && !line.starts_with("sep=");
    let row = text.split(['\r', '\n']).find(is_row).unwrap_or("");
    let count =
        |delimiter: u8| row.split('"').step_by(2).flat_map(str::bytes).filter(|&byte| byte == delimiter).count();
    [b'\t', b';'].into_iter().find(|&delimiter| count(delimiter) >= 2).unwrap_or(b',')
}

/// The number of the first line that is not blank from `byte` on.
pub(super) fn line_at(text: &str, byte: u64) -> u64 {
    let rest = text.get(byte as usize..).unwrap_or("").trim_start_matches(['\r', '\n']);
    let before = &text[..text.len() - rest.len()];
    1 + before.matches('\n').count().max(before.matches('\r').count()) as u64
}
