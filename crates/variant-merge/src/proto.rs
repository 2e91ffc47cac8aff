//! Nucleus's messages as prost generates them. A [`Variant`] converts to and from
//! [ours](crate::Variant) with `try_into`.

use prost::Message;

pub use self::generated::*;
use crate::{Error, ErrorKind, Result, malformed};

#[allow(missing_docs, clippy::enum_variant_names)]
mod generated {
    include!("generated/nucleus.genomics.v1.rs");
}

/// Fails if the variant was decoded with unknown fields, for which prost has no place.
impl TryFrom<crate::Variant> for Variant {
    type Error = Error;

    fn try_from(variant: crate::Variant) -> Result<Self> {
        if variant.has_unknown_fields() {
            return Err(Error::new(
                ErrorKind::Value,
                "prost would drop the variant's unknown fields",
            ));
        }
        let mut payload = Vec::new();
        variant.encode(&mut payload);
        Self::decode(&*payload).map_err(|error| malformed(error.to_string()))
    }
}

/// Fails if its values are nested more than 100 deep.
impl TryFrom<Variant> for crate::Variant {
    type Error = Error;

    fn try_from(message: Variant) -> Result<Self> {
        let mut variant = Self::decode(&message.encode_to_vec())?;
        variant.quality = message.quality; // prost leaves out -0.0.
        Ok(variant)
    }
}
