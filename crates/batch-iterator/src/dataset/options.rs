//! The options of a dataset.

use std::path::PathBuf;

use feedline_columns::DataType;
use feedline_columns::shared_options::{DTYPE, LOSSY};
use feedline_io::options::Options;
use feedline_io::{Error, ErrorKind, Result};

use crate::{EncodeOptions, Encoder, MissingLabel};

feedline_io::options! {
    /// What a [`Dataset`](super::Dataset) takes from its source, and where it keeps that.
    ///
    /// Without an encoder, the columns are laid side by side as features. Beside a vector
    /// `features`, `weight` is the weights and `qid` is left out, as pandas' index always is. Rows
    /// are held in memory up to the budget of the context, and beyond it in a temporary file.
    pub struct DatasetOptions {
        encoder: Option<Encoder>,
        /// Without an encoder, the label. By default it is the column called label, if there is one.
        label: Option<String> => usual("COLUMN"),
        /// Without an encoder, the weights: numbers from 0 up. A row of weight 0 is not kept.
        weights: Option<String> => usual("COLUMN"),
        /// Without an encoder, the type of the features. By default it is `f32`.
        data_type: Option<DataType> => DTYPE,
        /// Takes the nearest value, and counts it, where one does not fit its new type.
        lossy: bool => LOSSY,
        /// Columns of any type that each batch carries as they are, such as images or query ids.
        /// Without an encoder they are then no features.
        extra_columns: Vec<String> => usual("A,B"),
        /// What becomes of a row whose label is missing. By default it is refused.
        missing_label: Option<MissingLabel> => usual("RULE"),
        /// A local file that keeps the rows for later runs and for other ranks. It is built again
        /// when the source, the encoder or any option has changed.
        cache: Option<PathBuf> => usual("FILE"),
        /// Keeps only the ids of the rows, and reads each batch from files that have random access,
        /// or from arrays, which must then not change.
        in_place: bool => usual(""),
        ..encoding: EncodeOptions,
    }
}

impl DatasetOptions {
    /// Encodes the rows. The encoder then says which columns are features, label and weights.
    pub fn encoder(mut self, encoder: &Encoder) -> Self {
        self.encoder = Some(encoder.clone());
        self
    }

    /// Sets how the encoder is applied.
    pub fn encoding(mut self, options: EncodeOptions) -> Self {
        self.encoding = options;
        self
    }

    /// What decides how files are opened: the encoder, the extra columns, and random access.
    #[doc(hidden)]
    pub fn needs(&self) -> (Option<&Encoder>, &[String], bool) {
        (self.encoder.as_ref(), &self.extra_columns, self.in_place)
    }

    /// The options of encoding, with those that a dataset has too.
    pub(super) fn merged_encoding(&self) -> EncodeOptions {
        let missing_label = self.missing_label.or(self.encoding.missing_label).unwrap_or_default();
        let lossy = self.lossy || self.encoding.lossy;
        self.encoding.clone().keep_weights(true).missing_label(missing_label).lossy(lossy)
    }

    /// Fails if an option would have no effect.
    pub(super) fn check(&self) -> Result<()> {
        let (unused, why) = if self.encoder.is_some() {
            (["label", "weights", "dtype"], "is settled by the encoder")
        } else {
            (["form", "refuse_unseen", "allow_absent"], "needs an encoder")
        };
        match self.settings().names().find(|name| unused.contains(name)) {
            Some(name) => Err(Error::new(ErrorKind::Usage, format!("`{name}=` {why}"))),
            None => Ok(()),
        }
    }
}
