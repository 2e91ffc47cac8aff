//! Outputs that would destroy an input, or be read as one.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{Error, ErrorKind, Input, Location, Output, Result, ShardSpec};

/// What writing an output does to the files that are there, to be [checked](Self::check) against
/// the inputs of the job.
#[derive(Debug)]
pub struct Overwrite<'a> {
    /// The file, or the name of the set.
    pub output: &'a Location,
    /// The files and folders that will be gone.
    pub replaced: &'a [Location],
    /// Whether the user has accepted the loss of inputs.
    pub force: bool,
}

impl<'a> Overwrite<'a> {
    /// Writing one file.
    pub fn of_file(output: &'a Location, force: bool) -> Self {
        Self { output, replaced: std::slice::from_ref(output), force }
    }

    /// Fails if inputs would go. A lone input may be rewritten in place if that `is_lossless`.
    pub fn check(
        &self,
        inputs: &[Input],
        is_lossless: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        if Output::is_direct(self.output) {
            return Ok(());
        }
        let (doomed, spared) = self.partition(inputs)?;
        let refuse = |message: String, hint: &str| {
            Err(Error::new(ErrorKind::Usage, message).in_file(self.output).with_hint(hint))
        };
        // Here `force` would only add the last run's rows to each new one.
        let listings: HashSet<_> =
            spared.iter().filter_map(|it| it.listing().map(Arc::as_ptr)).collect();
        let is_picked_up =
            |input: &&&Input| input.listing().is_some_and(|it| listings.contains(&Arc::as_ptr(it)));
        if let Some(input) = doomed.iter().find(is_picked_up) {
            let message =
                format!("{} would be both read with the others and replaced", input.name());
            return refuse(message, "write outside the inputs' folder, pattern or set");
        }
        if self.force {
            return Ok(());
        }
        let hint = "name another output, or add `force=true`";
        match doomed[..] {
            [] => match self.input_of_same_set(inputs)? {
                Some(input) => {
                    refuse(format!("the output is in the numbered set of {input}"), hint)
                }
                None => Ok(()),
            },
            [input] if spared.is_empty() && self.is_in_place(input) => {
                let message = "the output is its own input, and may not keep all of it as it is";
                if is_lossless()? { Ok(()) } else { refuse(message.into(), hint) }
            }
            [input, ..] => {
                refuse(format!("the input {} would be deleted or replaced", input.name()), hint)
            }
        }
    }

    /// The inputs that will be gone, and the others.
    fn partition<'i>(&self, inputs: &'i [Input]) -> Result<(Vec<&'i Input>, Vec<&'i Input>)> {
        let mut gone = HashSet::new();
        for place in self.replaced {
            // Only what is there can be an input, so a slow store need not be asked.
            if place.store().is_remote() || place.probe()?.is_some() {
                gone.insert(place.canonical());
            }
        }
        let is_gone =
            |file: Location| gone.contains(&file) || gone.contains(&file.folder().canonical());
        Ok(inputs.iter().partition(|input| {
            !gone.is_empty() && input.location().is_some_and(|file| is_gone(file.canonical()))
        }))
    }

    fn is_in_place(&self, input: &Input) -> bool {
        let is_output = |file: &Location| file.canonical() == self.output.canonical();
        self.replaced == std::slice::from_ref(self.output)
            && input.location().is_some_and(is_output)
    }

    /// A shell gives a pattern's last file as the output. Numbers alone, as in `part-00001`, show a
    /// set only if that file is there.
    fn input_of_same_set<'i>(&self, inputs: &'i [Input]) -> Result<Option<&'i Location>> {
        let is_there = self.replaced.contains(self.output) && self.output.is_file()?;
        let set_of = |file: &Location| Some(ShardSpec::of_shard(file.file_name().as_ref())?.0);
        let (set, pattern) = (set_of(self.output), without_numbers(self.output));
        let is_alike = |file: &&Location| {
            set.is_some() && set_of(file) == set || is_there && without_numbers(file) == pattern
        };
        let mut alike = inputs.iter().filter_map(Input::location).filter(is_alike);
        Ok(alike.find(|file| file.folder().canonical() == self.output.folder().canonical()))
    }
}

/// The name with each run of digits as one 0.
pub(crate) fn without_numbers(file: &Location) -> Vec<u8> {
    let bytes = file.file_name().as_encoded_bytes().iter();
    let mut name =
        Vec::from_iter(bytes.map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte }));
    name.dedup_by(|next, last| (*next, *last) == (b'0', b'0'));
    name
}
