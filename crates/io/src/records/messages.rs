//! Records that are `prost` messages, in any framing.

use std::io::{Read, Write};

use prost::Message;

use super::chunk::locate;
use super::{Framing, RecordReader, RecordWriter};
use crate::{Error, ErrorKind, Result};

impl<F: Framing, R: Read> RecordReader<F, R> {
    /// The records, each decoded as an `M`. One that is none is an error that says where it is.
    ///
    /// As always with prost, fields that `M` does not declare are skipped.
    pub fn messages<M: Message + Default>(mut self) -> impl Iterator<Item = Result<M>> {
        std::iter::from_fn(move || {
            let border = self.border();
            let decoded = self.read().transpose()?.map(M::decode);
            Some(decoded.and_then(|decoded| {
                decoded.map_err(|error| {
                    let error = Error::new(ErrorKind::Malformed, error.to_string());
                    locate(error, self.name.as_deref(), border)
                })
            }))
        })
    }
}

impl<F: Framing, W: Write> RecordWriter<F, W> {
    /// Writes a message as a record.
    pub fn write_message(&mut self, message: &impl Message) -> Result<()> {
        self.write_with(|out| message.encode(out).expect("a `Vec` has room for any message"))
    }
}
