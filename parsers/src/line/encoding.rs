//! Text whose encoding is not stated.

/// The characters of UTF-8, with any byte that is not UTF-8 taken as Latin-1, as a spreadsheet may have saved it.
pub fn characters(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().copied().map(char::from)))
}
