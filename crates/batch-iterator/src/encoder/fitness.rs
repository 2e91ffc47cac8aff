//! Whether a source is like the table that an encoder was fitted on.

use feedline_columns::{Convention, Schema, Source};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::{EncodeOptions, Encoder};

/// A source that guessed otherwise than the training table was read would give other values.
pub(super) fn check_conventions(
    encoder: &Encoder,
    source: &dyn Source,
    options: &EncodeOptions,
) -> Result<()> {
    for found in source.conventions().into_iter().filter(|found| !found.is_stated) {
        let (option, guess) = (found.option, &found.value);
        let fitted = encoder.model().conventions.get(option).filter(|it| *it != guess);
        let Some(fitted) = fitted else { continue };
        let (message, hint) = match option {
            Convention::CELLS => {
                let one_more = guess.parse().map(|cells: usize| (cells + 1).to_string());
                let lacks_only_label =
                    one_more.as_ref() == Ok(fitted) && encoder.label() == Some(fitted);
                if lacks_only_label || options.allow_absent {
                    continue;
                }
                (
                    format!(
                        "the table has {guess} columns without names, but the encoder's had {fitted}"
                    ),
                    "give it the same columns, or match them by position with `allow_absent=true`",
                )
            }
            Convention::DELIMITER => (
                format!(
                    "the encoder's table had decimal commas between {fitted:?}, but this one has {guess:?} between its cells"
                ),
                "add `decimal_comma=false` if it has decimal points, and otherwise state `delimiter=`",
            ),
            _ => (
                format!(
                    "the table suggests `{option}={guess}`, but the encoder's was read with `{option}={fitted}`"
                ),
                "state the right one",
            ),
        };
        return Err(Error::new(ErrorKind::Schema, message).with_hint(hint));
    }
    Ok(())
}

/// Refuses a table that lacks a column whose values would have to be made up.
pub(super) fn check_absent(
    encoder: &Encoder,
    schema: &Schema,
    options: &EncodeOptions,
    context: &Context,
) -> Result<()> {
    let has_labels = encoder.label().is_some_and(|name| schema.index_of(name).is_some());
    for name in encoder.columns().filter(|name| schema.index_of(name).is_none()) {
        let (is_needed, outcome) = if encoder.label() == Some(name) {
            (schema.iter().any(|field| encoder.is_like_label(&field.name)), "there are no labels")
        } else if encoder.model().weights.as_deref() == Some(name) {
            // Scoring needs no weights, and LIBSVM leaves them out when all are 1.
            let is_vector = name == "weight" && schema.index_of("features").is_some();
            (options.keep_weights && has_labels && !is_vector, "every weight is 1")
        } else {
            (true, "all its values are missing")
        };
        if is_needed && !options.allow_absent {
            let message = format!("there is no column {name:?}, which the encoder was fitted with");
            let hint = format!("rename or add it; with `allow_absent=true`, {outcome}");
            return Err(Error::new(ErrorKind::Schema, message).with_hint(hint));
        }
        context.note(format!("there is no column {name:?}, so {outcome}"));
    }
    Ok(())
}
