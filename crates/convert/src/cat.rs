//! The rows of a table as lines of JSON.

use std::io::{self, Write};
use std::sync::mpsc;

use feedline_io::{Output, Result, Split};

use crate::{DataFiles, FormatName, Target, WriteOptions};

/// Hands a sink's bytes back to the caller, whose writer is only borrowed.
struct Relay(mpsc::Sender<Vec<u8>>);

impl Write for Relay {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn rows(data: &DataFiles, limit: u64, out: &mut dyn Write) -> Result<()> {
    let (context, options) = (data.context(), WriteOptions::new().format(FormatName::JSONL));
    let (sender, relayed) = mpsc::channel();
    let mut drain = || relayed.try_iter().try_for_each(|bytes: Vec<u8>| out.write_all(&bytes));
    // Lines stand alone, so a second run on a wider schema just goes on after the last one.
    let mut written = 0;
    data.read(|source| {
        let output = Output::from_writer("JSON Lines", Relay(sender.clone()), context);
        let mut sink =
            Target::from_output(output, &options, context)?.into_sink(source.schema())?;
        let mut to_skip = written;
        let mut tasks = feedline_ops::limit(source, limit).scan(&Split::ALL, context)?;
        let outcome = tasks.try_for_each(|task| {
            let batch = task?.run()?;
            let first = to_skip.min(batch.rows());
            (to_skip, written) = (to_skip - first, written + batch.rows() - first);
            sink.write(&batch.slice(first..batch.rows()))?;
            Ok(drain()?)
        });
        sink.finish()?;
        drain()?;
        outcome
    })
}
