//! From the components' samples to pixels, rounded as libjpeg and Pillow round them.

use feedline_io::vectorised;

use super::frame::Frame;
use super::plane::Plane;
use super::segments::Segments;
use crate::crop::Rectangle;

/// What the components mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Colours {
    Grey,
    Rgb,
    YCbCr,
    /// Inverted, as Adobe stores inks.
    Cmyk,
    Ycck,
}

impl Colours {
    pub(super) fn of(frame: &Frame, segments: &Segments<'_>) -> Self {
        let is_named_rgb = frame.components.iter().map(|it| it.id).eq(*b"RGB");
        match (frame.components.len(), segments.adobe_transform) {
            (1, _) => Self::Grey,
            (3, _) if segments.is_jfif => Self::YCbCr,
            (3, Some(0)) => Self::Rgb,
            (3, None) if is_named_rgb => Self::Rgb,
            (3, _) => Self::YCbCr,
            (_, None | Some(0)) => Self::Cmyk,
            _ => Self::Ycck,
        }
    }

    pub(super) fn channels(self) -> usize {
        if self == Self::Grey { 1 } else { 3 }
    }

    pub(super) fn convert(self, planes: &[Plane], part: Rectangle, out: &mut [u8]) {
        let [left, top, width, _] = part;
        let mut lines: [Line; 4] = Default::default();
        vectorised(
            #[inline(always)]
            || {
                for (row, out) in (top..).zip(out.chunks_exact_mut(width * self.channels())) {
                    let mut samples: [&[u8]; 4] = [&[]; 4];
                    for ((samples, line), plane) in samples.iter_mut().zip(&mut lines).zip(planes) {
                        *samples = line.stretched(plane, row, left, width);
                    }
                    self.convert_row(samples, out);
                }
            },
        );
    }

    #[inline(always)]
    fn convert_row(self, [first, second, third, black]: [&[u8]; 4], out: &mut [u8]) {
        if self == Self::Grey {
            return out.copy_from_slice(first);
        }
        // Bytes that are stored one by one are vectorised, and an array of three is not.
        let pixels = out.chunks_exact_mut(3).zip(first.iter().zip(second).zip(third));
        if matches!(self, Self::YCbCr | Self::Ycck) {
            for (out, ((&luma, &blue), &red)) in pixels {
                (out[0], out[1], out[2]) = to_rgb(luma, blue, red);
            }
        } else {
            for (out, ((&first, &second), &third)) in pixels {
                (out[0], out[1], out[2]) = (first, second, third);
            }
        }
        for (out, &light) in out.chunks_exact_mut(3).zip(black) {
            for value in out {
                let ink = if self == Self::Cmyk { !*value } else { *value };
                let absorbed = u32::from(ink) * u32::from(light) + 128;
                *value = light - ((absorbed + (absorbed >> 8)) >> 8) as u8;
            }
        }
    }
}

#[inline(always)]
fn to_rgb(luma: u8, blue: u8, red: u8) -> (u8, u8, u8) {
    let (luma, blue, red) = (i32::from(luma), i32::from(blue) - 128, i32::from(red) - 128);
    let channel = |offset: i32| (luma + ((offset + (1 << 15)) >> 16)).clamp(0, 255) as u8;
    (channel(91881 * red), channel(-22554 * blue - 46802 * red), channel(116_130 * blue))
}

/// Room to stretch a row of samples.
#[derive(Default)]
struct Line {
    /// Four times each sample, blended from two rows, with one more at each end.
    blended: Vec<u16>,
    pixels: Vec<u8>,
}

impl Line {
    /// A sample for each of `width` pixels. Where samples are doubled, each pixel takes a quarter
    /// from the next nearest. Other stretches only repeat them.
    #[inline(always)]
    fn stretched<'a>(
        &'a mut self,
        plane: &'a Plane,
        row: usize,
        left: usize,
        width: usize,
    ) -> &'a [u8] {
        let (component, (across, down)) = (&plane.component, plane.component.stretch);
        let (near, columns) = (row / down, left / across..(left + width).div_ceil(across));
        let far = match (down, row % 2) {
            (2, 0) => near.saturating_sub(1),
            (2, _) => (near + 1).min(component.height - 1),
            _ => near,
        };
        self.pixels.resize(columns.len() * across, 0);
        match (across, down) {
            (1, 1) => return plane.samples(row, columns),
            (1, 2) => {
                let rows =
                    plane.samples(near, columns.clone()).iter().zip(plane.samples(far, columns));
                for (pixel, (&near, &far)) in self.pixels.iter_mut().zip(rows) {
                    *pixel = ((blend(near, far) + 1 + row as u16 % 2) >> 2) as u8;
                }
            }
            (2, 1 | 2) if component.width > 2 => {
                let wider = columns.start.saturating_sub(1)..(columns.end + 1).min(component.width);
                let (lead, count) = (usize::from(columns.start == 0), wider.len());
                let blended = &mut self.blended;
                blended.resize(columns.len() + 2, 0);
                let rows = plane.samples(near, wider.clone()).iter().zip(plane.samples(far, wider));
                for (sum, (&near, &far)) in blended[lead..].iter_mut().zip(rows) {
                    *sum = blend(near, far);
                }
                blended[0] = blended[lead];
                blended[columns.len() + 1] = blended[lead + count - 1];
                let rounding = if down == 1 { [4, 8] } else { [8, 7] };
                let sums = blended.iter().zip(&blended[1..]).zip(&blended[2..]);
                for (pair, ((before, own), after)) in
                    self.pixels.as_chunks_mut().0.iter_mut().zip(sums)
                {
                    let pixel = |next: u16, rounding: u16| ((3 * own + next + rounding) >> 4) as u8;
                    *pair = [pixel(*before, rounding[0]), pixel(*after, rounding[1])];
                }
            }
            _ => {
                let samples = plane.samples(near, columns);
                for (pixels, &sample) in self.pixels.chunks_exact_mut(across).zip(samples) {
                    pixels.fill(sample);
                }
            }
        }
        &self.pixels[left % across..][..width]
    }
}

#[inline(always)]
fn blend(near: u8, far: u8) -> u16 {
    3 * u16::from(near) + u16::from(far)
}
