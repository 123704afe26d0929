//! From UTF-16, which is what Windows PowerShell's `>` writes, to UTF-8.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

#[derive(Debug)]
pub(super) struct Utf16 {
    order: ByteOrder,
    /// Between calls, the start of a character whose end has not come.
    bytes: Vec<u8>,
    text: String,
}

impl Utf16 {
    const PIECE_BYTES: usize = 64 << 10;

    pub(super) fn new(order: ByteOrder) -> Self {
        Self { order, bytes: Vec::new(), text: String::new() }
    }

    pub(super) fn feed<E>(&mut self, bytes: &[u8], mut take: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        let unit = |pair: &[u8; 2]| match self.order {
            ByteOrder::Little => u16::from_le_bytes(*pair),
            ByteOrder::Big => u16::from_be_bytes(*pair),
        };
        for piece in bytes.chunks(Self::PIECE_BYTES) {
            self.bytes.extend_from_slice(piece);
            let pairs = match self.bytes.as_chunks().0 {
                [whole @ .., last] if (0xd800..0xdc00).contains(&unit(last)) => whole,
                pairs => pairs,
            };
            let characters = char::decode_utf16(pairs.iter().map(unit));
            self.text.clear();
            self.text.extend(characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)));
            self.bytes.drain(..2 * pairs.len());
            take(&self.text)?;
        }
        Ok(())
    }
}
