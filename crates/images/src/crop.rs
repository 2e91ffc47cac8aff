//! Which part of a picture is used. The sizes are rounded as torchvision rounds them.

/// A width and a height.
pub(crate) type Size = (usize, usize);
/// A left, a top, a width and a height.
pub(crate) type Rectangle = [usize; 4];

/// The part of a picture that is resized.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Region {
    /// The pixels that the filter may see.
    pub(crate) seen: Rectangle,
    /// What fills the output, within those.
    pub(crate) shown: [f64; 4],
}

impl Region {
    pub(crate) fn whole((width, height): Size) -> Self {
        Self::cut(0, 0, (width, height))
    }

    fn cut(left: usize, top: usize, (width, height): Size) -> Self {
        Self { seen: [left, top, width, height], shown: [0.0, 0.0, width as f64, height as f64] }
    }

    /// The middle `output` of the picture, once that is resized to a `shorter` side, or else to just
    /// cover the output.
    pub(crate) fn center(picture: Size, output: Size, shorter: Option<usize>) -> Self {
        let (width, height) = picture;
        let resized = match shorter {
            Some(shorter) => with_shorter_side(picture, shorter),
            None if width * output.1 <= height * output.0 => (output.0, height * output.0 / width),
            None => (width * output.1 / height, output.1),
        };
        let middle = |side: usize, resized: usize, output: usize| {
            let scale = side as f64 / resized as f64;
            let start = ((resized - output) as f64 / 2.0).round_ties_even() * scale;
            // Rounding must not take the end past the picture's.
            (start, (output as f64 * scale).min((side as f64 - start).next_down()))
        };
        let (left, shown_width) = middle(width, resized.0, output.0);
        let (top, shown_height) = middle(height, resized.1, output.1);
        Self { shown: [left, top, shown_width, shown_height], ..Self::whole(picture) }
    }

    /// A part with a share of the area within `scale`, and a width to height within `ratio`.
    pub(crate) fn random(
        picture: Size,
        scale: [f64; 2],
        ratio: [f64; 2],
        draws: &mut Draws,
    ) -> Self {
        const TRIES: usize = 10;
        let (width, height) = picture;
        let round = |side: f64| side.round_ties_even() as usize;
        for _ in 0..TRIES {
            let area = (width * height) as f64 * draws.between(scale);
            let aspect = draws.between(ratio.map(f64::ln)).exp();
            let size = (round((area * aspect).sqrt()), round((area / aspect).sqrt()));
            if (1..=width).contains(&size.0) && (1..=height).contains(&size.1) {
                let top = draws.up_to(height - size.1);
                return Self::cut(draws.up_to(width - size.0), top, size);
            }
        }
        let size = match width as f64 / height as f64 {
            aspect if aspect < ratio[0] => (width, round(width as f64 / ratio[0]).max(1)),
            aspect if aspect > ratio[1] => (round(height as f64 * ratio[1]).max(1), height),
            _ => picture,
        };
        Self::cut((width - size.0) / 2, (height - size.1) / 2, size)
    }
}

pub(crate) fn with_shorter_side((width, height): Size, side: usize) -> Size {
    if width <= height { (side, height * side / width) } else { (width * side / height, side) }
}

/// SplitMix64. A seed must give the same crop in every release.
pub(crate) struct Draws(pub(crate) u64);

impl Draws {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn between(&mut self, [least, most]: [f64; 2]) -> f64 {
        least + (most - least) * (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(crate) fn up_to(&mut self, most: usize) -> usize {
        ((u128::from(self.bits()) * (most as u128 + 1)) >> 64) as usize
    }
}
