//! Files that have an end, and folders of files.

use std::io::Write;

use feedline_columns::{Batch, Field};
use feedline_io::{
    Context, EncodedRows, Error, ErrorKind, Location, Output, Publication, Result, ShardWriter,
    Staged,
};

/// What a format keeps while it fills one file.
pub(crate) trait FileState {
    fn begin(&mut self, _output: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Writes row `index` of the rows that are being dealt.
    fn write(&mut self, _index: usize, row: &[u8], output: &mut Output) -> Result<()> {
        Ok(output.write_all(row)?)
    }

    fn end(&mut self, output: &mut Output) -> Result<()>;
}

/// Deals rows to files that each get a beginning and an end.
#[derive(Debug)]
pub(crate) struct Dealer<S> {
    writer: ShardWriter,
    current: Option<Output>,
    pub(crate) state: S,
}

impl<S: FileState> Dealer<S> {
    pub(crate) fn new(writer: ShardWriter, state: S) -> Self {
        Self { writer, current: None, state }
    }

    pub(crate) fn write(&mut self, rows: &EncodedRows) -> Result<()> {
        for index in 0..rows.len() {
            let (mut output, row) = (self.output()?, rows.row(index));
            while self.writer.fit(1, |rows| rows * row.len()) == 0 {
                self.close(output)?;
                output = self.output()?;
            }
            let written = self.state.write(index, row, &mut output);
            self.current = Some(output);
            written?;
        }
        Ok(())
    }

    fn output(&mut self) -> Result<Output> {
        if let Some(output) = self.current.take() {
            return Ok(output);
        }
        let mut output = self.writer.next_output()?;
        self.state.begin(&mut output).map(|()| output)
    }

    fn close(&mut self, mut output: Output) -> Result<()> {
        self.state.end(&mut output)?;
        self.writer.close(output)
    }

    /// Ends the last file and any that stay empty.
    pub(crate) fn end(mut self) -> Result<(ShardWriter, S)> {
        while self.current.is_some() || self.writer.outputs_owed() > 0 {
            let output = self.output()?;
            self.close(output)?;
        }
        Ok((self.writer, self.state))
    }
}

/// Files in one folder that appear together. The folder is made then, if need be.
#[derive(Debug)]
pub(crate) struct FolderOutput {
    pub(crate) folder: Location,
    pub(crate) publication: Publication,
    /// Where drafts lie, in a store whose folders must be there first.
    drafts: Option<Location>,
    context: Context,
}

impl FolderOutput {
    pub(crate) fn new(folder: Location, context: &Context) -> Result<Self> {
        if Output::is_direct(&folder) || folder.is_file()? {
            return Err(Error::new(ErrorKind::Usage, "this format is a folder").in_file(&folder));
        }
        let name = folder.with_suffix("");
        let drafts = if folder.is_folder()? { folder.join("file") } else { name.clone() };
        let mut publication = Publication::new(context);
        publication.name(name);
        let drafts = folder.local_path().map(|_| drafts);
        Ok(Self { folder, publication, drafts, context: context.clone() })
    }

    /// Writes a file at a path within the folder. It is still to be added to the publication.
    pub(crate) fn stage(&self, path: &str, bytes: &[u8]) -> Result<Staged> {
        let target = self.folder.join(path);
        let mut output =
            Output::in_set(self.drafts.as_ref().unwrap_or(&target), false, &self.context)?;
        output.write_all(bytes)?;
        Ok(output.stage()?.rename(target))
    }
}

/// The error for a column that a format has no place for.
pub(crate) fn cannot_hold(format: &str, field: &Field) -> Error {
    Error::new(ErrorKind::Schema, format!("{format} cannot hold {}", field.describe()))
        .in_column(&field.name)
        .with_hint("leave it out with `columns=`")
}

/// Fails at the first null of a batch.
pub(crate) fn refuse_nulls(format: &str, batch: &Batch) -> Result<()> {
    for (field, column) in batch.schema().iter().zip(batch.columns()) {
        if let Some(row) = column.first_null() {
            let error = Error::new(ErrorKind::Value, format!("{format} has no missing values"));
            return Err(batch.locate(row, error.in_column(&field.name)));
        }
    }
    Ok(())
}
