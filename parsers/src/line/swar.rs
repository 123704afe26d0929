//! Eight bytes at a time, in one register. Cells are too short to repay the set-up of a vector search.

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;

/// Where the first of any of the `wanted` bytes is.
#[inline(always)]
pub(crate) fn find<const N: usize>(wanted: [u8; N], text: &[u8]) -> Option<usize> {
    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let differences = wanted.map(|byte| u64::from_le_bytes(*word) ^ (ONES * u64::from(byte)));
        // The lowest bit that this sets is in the first byte that is zero.
        let zeros = differences.iter().fold(0, |zeros, word| zeros | word.wrapping_sub(ONES) & !word) & HIGH_BITS;
        if zeros != 0 {
            return Some(index * 8 + zeros.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|byte| wanted.contains(byte)).map(|index| words.len() * 8 + index)
}

/// What follows any run of `byte` at the start of `text`.
#[inline(always)]
pub(crate) fn skip(byte: u8, mut text: &[u8]) -> &[u8] {
    while let Some((word, rest)) = text.split_first_chunk::<8>() {
        match u64::from_le_bytes(*word) ^ (ONES * u64::from(byte)) {
            0 => text = rest,
            differences => return &text[differences.trailing_zeros() as usize / 8..],
        }
    }
    &text[text.iter().take_while(|&&other| other == byte).count()..]
}

/// If `text` opens with a digit wherever `shape` has a 0, and with the same bytes elsewhere: for each index, the
/// number that the two digits from there on make.
#[inline(always)]
pub(crate) fn digit_pairs(shape: &[u8; 8], text: &[u8]) -> Option<[u32; 8]> {
    let digits = u64::from_le_bytes(*text.first_chunk()?) ^ u64::from_le_bytes(*shape);
    // Adding this sets the high bit of a byte that is over 9 where a digit belongs, or over 0 elsewhere.
    let headroom = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x7f - 9 } else { 0x7f }));
    let fits = (digits | digits.wrapping_add(headroom)) & HIGH_BITS == 0;
    fits.then(|| (digits * 10 + (digits >> 8)).to_le_bytes().map(u32::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_takes_digits_only_where_it_has_zeros() {
        for (index, byte) in (0..8).flat_map(|index| (0..=255).map(move |byte| (index, byte))) {
            let mut text = *b"25 09:45";
            let fits = byte == text[index] || text[index].is_ascii_digit() && u8::is_ascii_digit(&byte);
            text[index] = byte;
            assert_eq!(digit_pairs(b"00 00:00", &text).is_some(), fits, "{text:?}");
        }
    }
}
