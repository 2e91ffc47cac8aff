//! What a tensor's lists mean: its type, its shape, and whether it is sparse.

use feedline_columns::DataType;
use feedline_io::{Error, ErrorKind, Result};

use crate::tensor::{Packed, Scalar};
use crate::view::TensorView;

/// The shape of one tensor. It is measured again for each, in the same memory.
#[derive(Default)]
pub(super) struct TensorShape {
    /// The stated shape, or else the number of values.
    pub(super) shape: Vec<i64>,
    /// The number of elements in that shape.
    pub(super) width: usize,
    /// The number of values stored.
    pub(super) stored: usize,
    pub(super) is_sparse: bool,
}

#[inline]
pub(super) fn type_of(tensor: &TensorView<'_>) -> DataType {
    match tensor.kind {
        f32::KIND => DataType::F32,
        f64::KIND => DataType::F64,
        _ => DataType::I32,
    }
}

/// The number of elements in a shape, if that and each size lie within 63 bits.
#[inline]
pub(super) fn width_of(shape: &[i64]) -> Option<usize> {
    let grow = |width: i64, &size: &i64| width.checked_mul(size).filter(|_| size >= 0);
    usize::try_from(shape.iter().try_fold(1, grow)?).ok()
}

#[cold]
pub(super) fn invalid_tensor(message: String) -> Error {
    Error::new(ErrorKind::Malformed, message).with_hint("leave it out with `columns=`")
}

impl TensorShape {
    #[inline]
    pub(super) fn measure(&mut self, tensor: &TensorView<'_>) -> Result<()> {
        self.stored = match tensor.kind {
            f32::KIND => tensor.values.len() / size_of::<f32>(),
            f64::KIND => tensor.values.len() / size_of::<f64>(),
            _ => tensor.values.iter().filter(|&&byte| byte < 0x80).count(),
        };
        self.shape.clear();
        if tensor.shape.is_empty() && tensor.keys.is_empty() {
            self.shape.push(self.stored as i64);
            (self.width, self.is_sparse) = (self.stored, false);
            return Ok(());
        }
        self.measure_shaped(tensor)
    }

    fn measure_shaped(&mut self, tensor: &TensorView<'_>) -> Result<()> {
        i64::read_packed(tensor.shape, &mut self.shape)?;
        let stated = || self.shape.iter().map(|&size| size as u64).collect::<Vec<_>>();
        let fault = match (width_of(&self.shape), self.stored) {
            _ if self.shape.is_empty() => "a tensor has keys, but no shape".into(),
            (None, _) => format!("the shape {:?} has more than 2^63 elements", stated()),
            (Some(width), stored @ 1..) if tensor.keys.is_empty() && stored != width => {
                format!("{stored} values without keys do not fill the shape {:?}", stated())
            }
            (Some(width), stored) => {
                (self.width, self.is_sparse) = (width, !tensor.keys.is_empty() || stored < width);
                return Ok(());
            }
        };
        Err(invalid_tensor(fault))
    }

    /// Whether this is the shape of a column. One value is also a scalar.
    #[inline]
    pub(super) fn has_shape(&self, shape: &[usize]) -> bool {
        let own = self.shape.iter().map(|&size| size as usize);
        if shape.is_empty() { own.eq([1]) } else { own.eq(shape.iter().copied()) }
    }
}
