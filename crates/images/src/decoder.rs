//! From a column of picture files to one array.

use std::sync::Arc;

use feedline_columns::{Batch, Buffer, Column, DataType, Field, Layout, Schema, Validity, Values};
use feedline_io::{BufferPool, Context, Error, ErrorKind, Limit, Pipeline, Result};

use crate::crop::{Draws, Region, Size};
use crate::decode::Opened;
use crate::{ChannelOrder, Crop, ImageOptions, PictureColumn, Pixels};

/// About a millisecond of work.
const VALUES_IN_JOB: usize = 128 << 10;

/// Puts pixels in the place of a column of picture files. Threads may share it.
#[derive(Debug)]
pub struct ImageDecoder {
    column: usize,
    schema: Schema,
    options: ImageOptions,
    size: Size,
    normalised: Option<Vec<[f32; 256]>>,
    decoded: Arc<BufferPool<u8>>,
    bytes: Arc<BufferPool<u8>>,
    floats: Arc<BufferPool<f32>>,
}

impl ImageDecoder {
    /// A decoder of one column of `schema`. The context gives the limit on pixels.
    pub fn new(
        schema: &Schema,
        column: &str,
        options: &ImageOptions,
        context: &Context,
    ) -> Result<Self> {
        let (column, (height, width)) = (schema.find(column)?, options.check()?);
        context.check_limit(Limit::Pixels, (height as u64).saturating_mul(width as u64))?;
        let mut fields = schema.to_vec();
        let field = &mut fields[column];
        if !PictureColumn::is_single(field) {
            let message = format!("expected the bytes of a picture, found {}", field.describe());
            return Err(Error::new(ErrorKind::Schema, message).in_column(&field.name));
        }
        let shape = match options.layout {
            ChannelOrder::Last => vec![height, width, options.channels],
            ChannelOrder::First => vec![options.channels, height, width],
        };
        let normalised = options.normalised();
        let data_type = if normalised.is_some() { DataType::F32 } else { DataType::U8 };
        *field = Field::new(&field.name, data_type, Layout::Dense(shape));
        Ok(Self {
            column,
            schema: Schema::new(fields)?,
            options: options.clone(),
            size: (width, height),
            normalised,
            decoded: Arc::default(),
            bytes: Arc::default(),
            floats: Arc::default(),
        })
    }

    /// The schema of what [`decode`](Self::decode) gives.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Decodes the pictures of a batch, on the context's threads. A row's crop and flip follow from
    /// its seed alone. A null row stays null, and has zeros.
    pub fn decode(&self, batch: &Batch, seeds: &[u64], context: &Context) -> Result<Batch> {
        let pictures = (self.column < batch.columns().len() && seeds.len() == batch.rows())
            .then(|| PictureColumn::new(batch, self.column));
        let pictures = pictures.flatten().ok_or_else(|| {
            Error::new(ErrorKind::Usage, "expected the decoder's schema, and a seed for each row")
        })?;
        let (values, nulls): (Values, _) = match &self.normalised {
            Some(tables) => self
                .fill(&pictures, seeds, context, &self.floats, |picture, out| {
                    self.arrange(picture, out, |at, byte| tables[at][byte as usize])
                })
                .map(|(values, nulls)| (values.into(), nulls))?,
            None => self
                .fill(&pictures, seeds, context, &self.bytes, |picture, out| {
                    if self.options.layout == ChannelOrder::Last || self.options.channels == 1 {
                        self.resize(picture, out)
                    } else {
                        self.arrange(picture, out, |_, byte| byte)
                    }
                })
                .map(|(values, nulls)| (values.into(), nulls))?,
        };
        let Layout::Dense(shape) = &self.schema[self.column].layout else { unreachable!() };
        let mut columns = batch.columns().to_vec();
        columns[self.column] = Column::dense(values, batch.rows(), shape)?
            .with_validity(Validity::from_nulls(batch.rows(), nulls));
        batch.with_columns(self.schema.clone(), columns)
    }

    /// Has `put` write each decoded picture to its place. Gives the values and the null rows.
    fn fill<T: Copy + Default + Send>(
        &self,
        pictures: &PictureColumn<'_>,
        seeds: &[u64],
        context: &Context,
        pool: &Arc<BufferPool<T>>,
        put: impl Fn(&Cropped, &mut [T]) -> Result<()> + Sync,
    ) -> Result<(Buffer<T>, Vec<usize>)> {
        let row_size = self.size.0 * self.size.1 * self.options.channels;
        let (mut values, mut nulls) = (pool.dirty(row_size * seeds.len())?, Vec::new());
        let fill_some = |(first, out): (usize, &mut [T])| {
            let mut picture = Cropped {
                pixels: Pixels { values: self.decoded.take(), ..Pixels::default() },
                region: Region::whole(self.size),
                is_flipped: false,
            };
            let mut nulls = Vec::new();
            for (row, out) in (first..).zip(out.chunks_exact_mut(row_size)) {
                context.check_cancelled()?;
                if let Some(file) = pictures.files(row).next() {
                    self.crop(file, seeds[row], &mut picture, context)
                        .map_err(|error| pictures.locate(row, error))?;
                    put(&picture, out)?;
                } else {
                    out.fill(T::default());
                    nulls.push(row);
                }
            }
            self.decoded.give(picture.pixels.values);
            Ok(nulls)
        };
        let rows = VALUES_IN_JOB.div_ceil(row_size);
        let jobs = (0..).step_by(rows).zip(values.chunks_mut(rows * row_size));
        Pipeline::new(jobs.map(Ok), context).run(fill_some, |more| {
            nulls.extend(more);
            Ok(())
        })?;
        Ok((values.into(), nulls))
    }

    /// Chooses the crop from the header, and decodes the part that it needs.
    fn crop(&self, file: &[u8], seed: u64, picture: &mut Cropped, context: &Context) -> Result<()> {
        let (opened, options, mut draws) = (Opened::new(file)?, &self.options, Draws(seed));
        let size = (opened.header.width, opened.header.height);
        picture.is_flipped = draws.up_to(1) == 1 && options.flip;
        picture.region = match options.crop {
            None => Region::whole(size),
            Some(Crop::Center) => Region::center(size, self.size, options.resize),
            Some(Crop::Random) => {
                let scale = options.scale.unwrap_or([0.08, 1.0]);
                Region::random(size, scale, options.ratio.unwrap_or([0.75, 4.0 / 3.0]), &mut draws)
            }
        };
        let reused = std::mem::take(&mut picture.pixels.values);
        let mut pixels = opened.decode_around(&mut picture.region.seen, reused, context)?;
        pixels.drop_alpha();
        picture.pixels = if options.channels == 1 { pixels.into_grey() } else { pixels };
        Ok(())
    }

    /// Fills `out` with bytes, channels last.
    fn resize(&self, picture: &Cropped, out: &mut [u8]) -> Result<()> {
        let (Cropped { pixels, region, is_flipped }, count) = (picture, self.size.0 * self.size.1);
        pixels.resize_into(*region, self.size, *is_flipped, &mut out[..count * pixels.channels])?;
        if pixels.channels < self.options.channels {
            for at in (0..count).rev() {
                let grey = out[at];
                out[3 * at..3 * at + 3].fill(grey);
            }
        }
        Ok(())
    }

    /// Fills `out` in the wanted layout, with what `value` makes of each channel's bytes.
    fn arrange<T>(
        &self,
        picture: &Cropped,
        out: &mut [T],
        value: impl Fn(usize, u8) -> T,
    ) -> Result<()> {
        let mut scratch = self.decoded.dirty(out.len())?;
        self.resize(picture, &mut scratch)?;
        let colours = scratch.as_chunks::<3>().0;
        if self.options.channels == 1 {
            out.iter_mut().zip(scratch.iter()).for_each(|(out, &byte)| *out = value(0, byte));
        } else if self.options.layout == ChannelOrder::Last {
            for (out, colour) in out.as_chunks_mut::<3>().0.iter_mut().zip(colours) {
                *out = std::array::from_fn(|channel| value(channel, colour[channel]));
            }
        } else {
            for (channel, plane) in out.chunks_exact_mut(colours.len()).enumerate() {
                for (out, colour) in plane.iter_mut().zip(colours) {
                    *out = value(channel, colour[channel]);
                }
            }
        }
        Ok(())
    }
}

/// A decoded picture and what is to be made of it. Its memory serves one picture after another.
struct Cropped {
    pixels: Pixels,
    region: Region,
    is_flipped: bool,
}
