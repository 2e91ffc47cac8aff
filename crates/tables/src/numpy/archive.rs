//! The arrays of an open `.npz`, by name.

use std::collections::HashMap;

use feedline_io::zip::{self, ZipMember};
use feedline_io::{Context, Error, Input, Result};

use super::array::Array;
use super::elements::Elements;
use super::{header, malformed};

pub(super) struct Archive {
    /// One open file for all the members.
    file: Input,
    /// Each without its `.npy`, in the order of the archive.
    names: Vec<String>,
    members: HashMap<String, ZipMember>,
}

impl Archive {
    pub(super) fn open(input: &Input, context: &Context) -> Result<Self> {
        let stored = input.open_at()?;
        let (mut names, mut members) = (Vec::new(), HashMap::new());
        for member in zip::members(&stored)? {
            let Some(name) = member.name.strip_suffix(".npy").map(String::from) else {
                if !member.name.ends_with('/') {
                    context.note(format!(
                        "{}: {:?} is no array, and is skipped",
                        input.name(),
                        member.name
                    ));
                }
                continue;
            };
            members.insert(name.clone(), member);
            names.push(name);
        }
        Ok(Self { file: Input::from_read_at(input.name(), stored)?, names, members })
    }

    pub(super) fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    fn member(&self, name: &str) -> Result<&ZipMember> {
        self.members.get(name).ok_or_else(|| malformed(format!("the array {name:?} is missing")))
    }

    /// What an array's header says.
    pub(super) fn array(&self, name: &str, context: &Context) -> Result<Array> {
        context.check_cancelled()?;
        let member = self.member(name)?;
        // Reading a header is no progress.
        let array = header::read(&mut member.open(&self.file, &Context::new())?, context);
        let array = array.and_then(|array| array.check_size(member.size).map(|()| array));
        array.map_err(|error| in_member(error, name, member))
    }

    pub(super) fn elements(&self, name: &str, context: &Context) -> Result<Elements> {
        let (array, member) = (self.array(name, context)?, self.member(name)?);
        Elements::open(member.open(&self.file, context)?, &array, context)
            .map_err(|e| e.in_column(name))
    }
}

/// The error with the member's offset in the archive, instead of one within the member.
fn in_member(error: Error, name: &str, member: &ZipMember) -> Error {
    if error.io_error().is_some() {
        return error;
    }
    let placed =
        Error::new(error.kind(), error.message()).at_offset(member.offset()).in_column(name);
    error.hint().into_iter().fold(placed, Error::with_hint)
}
