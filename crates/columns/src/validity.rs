//! Which rows have a value.

/// One bit for each row, set where it is not null: Arrow's validity bitmap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Validity {
    /// Bits past `rows` are clear.
    bits: Vec<u8>,
    rows: usize,
}

impl Validity {
    /// `rows` rows, valid but for those in `nulls`.
    ///
    /// # Panics
    /// If one of those is out of range.
    pub fn from_nulls(rows: usize, nulls: impl IntoIterator<Item = usize>) -> Self {
        let mut bits = vec![u8::MAX; rows / 8];
        bits.extend((!rows.is_multiple_of(8)).then_some((1 << (rows % 8)) - 1));
        for row in nulls {
            assert!(row < rows, "row {row} is out of range");
            bits[row / 8] &= !(1 << (row % 8));
        }
        Self { bits, rows }
    }

    /// `rows` rows, from a bitmap whose lowest bit comes first.
    ///
    /// # Panics
    /// If the bitmap is too short.
    pub fn from_bits(bits: &[u8], rows: usize) -> Self {
        let mut bits = bits[..rows.div_ceil(8)].to_vec();
        if !rows.is_multiple_of(8) {
            bits[rows / 8] &= (1 << (rows % 8)) - 1;
        }
        Self { bits, rows }
    }

    /// Valid where both are.
    pub(crate) fn and(&self, other: &Self) -> Self {
        let bits = self.bits.iter().zip(&other.bits).map(|(a, b)| a & b);
        Self { bits: bits.collect(), rows: self.rows }
    }

    /// Whether a row has a value.
    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.bits[row / 8] >> (row % 8) & 1 == 1
    }

    /// The null rows, in order.
    pub fn nulls(&self) -> impl Iterator<Item = usize> {
        let with_nulls = self.bits.iter().enumerate().filter(|(_, bits)| **bits != u8::MAX);
        let rows = with_nulls.flat_map(|(byte, _)| byte * 8..self.rows.min(byte * 8 + 8));
        rows.filter(|&row| !self.is_valid(row))
    }

    /// The number of null rows.
    pub fn null_count(&self) -> usize {
        self.rows - self.bits.iter().map(|bits| bits.count_ones() as usize).sum::<usize>()
    }

    /// The bitmap, lowest bit first.
    pub fn bits(&self) -> &[u8] {
        &self.bits
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }
}

impl FromIterator<bool> for Validity {
    fn from_iter<I: IntoIterator<Item = bool>>(valid: I) -> Self {
        let mut validity = Self::default();
        for is_valid in valid {
            validity.bits.resize(validity.rows / 8 + 1, 0);
            validity.bits[validity.rows / 8] |= u8::from(is_valid) << (validity.rows % 8);
            validity.rows += 1;
        }
        validity
    }
}
