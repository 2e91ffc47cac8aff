//! Phase sets that go on from one region to the next, by the reads that both regions phased.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use feedline_io::{Location, Output, Publication};
use foldhash::HashMap;

use super::PostprocessOptions;
use super::calls::Call;
use crate::{Context, Error, ErrorKind, InputSet, Result, bgzf, malformed, quoted};

/// A region that `make_examples` phased on its own. They are ordered as they lie in the genome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PhasedRegion {
    number: u32,
    shard: u32,
}

impl PhasedRegion {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let parts = str::from_utf8(text).ok().and_then(|text| text.split_once('-'));
        let region = parts.and_then(|(shard, number)| {
            Some(Self { number: number.parse().ok()?, shard: shard.parse().ok()? })
        });
        region.ok_or_else(|| {
            malformed(format!("expected SHARD-REGION, found {}", quoted(text)))
                .in_column("PS_CONTIG")
        })
    }

    /// The PS that 1.9.0 gives the region's calls.
    pub(super) fn phase_set(self) -> Result<i32> {
        as_phase_set(i64::from(self.shard) * 100_000 + i64::from(self.number))
    }
}

fn as_phase_set(number: i64) -> Result<i32> {
    i32::try_from(number).map_err(|_| {
        Error::new(ErrorKind::Limit, format!("the phase set {number} needs more than 32 bits"))
    })
}

/// How a region's two haplotypes stand to those of the region before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Agreement {
    Same = 0,
    Exchanged = 1,
    Unknown = 2,
}

pub(super) struct PhaseSets {
    agreements: HashMap<PhasedRegion, Agreement>,
    /// The region that the current phase set began in, the latest agreement, and its first base.
    current: Option<(PhasedRegion, Agreement, i64)>,
}

impl PhaseSets {
    /// Reads the phases, and adds the side files that the options ask for to `publication`.
    pub(super) fn read(
        shards: &InputSet,
        options: &PostprocessOptions,
        publication: &mut Publication,
        context: &Context,
    ) -> Result<Self> {
        let mut reads = PhasedReads::read(shards, context)?;
        let agreements = reads.align();
        let mut write = |path: &Option<Location>, lines: &mut dyn Iterator<Item = String>| {
            let Some(path) = path else { return Ok(()) };
            let mut output = BufWriter::new(Output::create(path, context)?);
            for line in lines {
                writeln!(output, "{line}")?;
            }
            publication.add(output.into_inner().map_err(|error| error.into_error())?.stage()?);
            Ok::<_, Error>(())
        };
        let mut switches = agreements.iter().map(|(region, agreement)| {
            format!("{}\t{}\t{}", region.shard, region.number, *agreement as u8)
        });
        write(&options.phased_reads_switches_output_path, &mut switches)?;
        let mut corrected = reads.commoner_phases().map(|(name, phase)| format!("{name}\t{phase}"));
        write(&options.phased_reads_corrected_output_path, &mut corrected)?;
        Ok(Self { agreements: agreements.into_iter().collect(), current: None })
    }

    /// Gives the next call its phase set, and the order of haplotypes in that set.
    pub(super) fn join(&mut self, call: &mut Call) -> Result<()> {
        let Some(region) = call.region else { return Ok(()) };
        let agreement = self.agreements.get(&region).copied().unwrap_or(Agreement::Same);
        let (_, agreement, start) = *self.current.insert(match self.current {
            Some(current) if current.0 == region => current,
            Some((first, _, start))
                if !call.starts_phase_set && agreement != Agreement::Unknown =>
            {
                (first, agreement, start)
            }
            _ => (region, agreement, call.key.start),
        });
        if call.is_phased {
            call.phase_set = Some(as_phase_set(start + 1)?);
            if agreement == Agreement::Exchanged {
                call.genotype.reverse();
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct PhasedReads {
    /// Each read's number, in the order in which they first appear.
    numbers: HashMap<Box<str>, usize>,
    /// The reads of each region by their numbers, each with its phase: 1, 2, or 0 for none.
    regions: BTreeMap<PhasedRegion, Vec<(usize, u8)>>,
}

impl PhasedReads {
    fn read(shards: &InputSet, context: &Context) -> Result<Self> {
        let mut reads = Self::default();
        for (input, shard) in shards.iter().zip(0..) {
            let mut is_first = true;
            bgzf::open_text(input, context)?.for_each_line(|line| match line.trim() {
                "" => Ok(()),
                line if std::mem::take(&mut is_first) && parse_read(line).is_none() => Ok(()),
                line => reads.add(line, shard),
            })?;
        }
        for phases in reads.regions.values_mut() {
            // A read's last line counts.
            phases.reverse();
            phases.sort_by_key(|&(read, _)| read);
            phases.dedup_by_key(|(read, _)| *read);
        }
        Ok(reads)
    }

    fn add(&mut self, line: &str, shard: u32) -> Result<()> {
        let (name, phase, number) = parse_read(line).ok_or_else(|| {
            let found = quoted(line);
            malformed(format!("expected a read, a phase of 0 to 2 and a region, found {found}"))
                .with_hint("columns are separated by tabs")
        })?;
        let next = self.numbers.len();
        let read = *self.numbers.entry(name.into()).or_insert(next);
        self.regions.entry(PhasedRegion { number, shard }).or_default().push((read, phase));
        Ok(())
    }

    /// Exchanges the phases of each region that disagrees with the one before it.
    fn align(&mut self) -> Vec<(PhasedRegion, Agreement)> {
        let (mut agreements, mut before) = (Vec::new(), &[][..]);
        for (region, phases) in &mut self.regions {
            let votes = phases.iter().map(|&(read, phase)| {
                let place = before.binary_search_by_key(&read, |&(read, _): &(usize, u8)| read);
                match (place.map_or(0, |place| before[place].1), phase) {
                    (0, _) | (_, 0) => 0,
                    (earlier, _) if earlier == phase => 1,
                    _ => -1,
                }
            });
            let agreement = match votes.sum::<i64>() {
                2.. => Agreement::Same,
                -1..=1 => Agreement::Unknown,
                _ => Agreement::Exchanged,
            };
            if agreement == Agreement::Exchanged {
                phases.iter_mut().for_each(|(_, phase)| *phase = (3 - *phase) % 3);
            }
            agreements.push((*region, agreement));
            before = phases;
        }
        agreements
    }

    /// Each read with the phase that most regions give it, or 0 on a tie.
    fn commoner_phases(&self) -> impl Iterator<Item = (&str, u8)> {
        let mut reads = vec![("", 0i64); self.numbers.len()];
        self.numbers.iter().for_each(|(name, &read)| reads[read].0 = name);
        for &(read, phase) in self.regions.values().flatten() {
            reads[read].1 += [0, 1, -1][usize::from(phase)];
        }
        reads.into_iter().map(|(name, lead)| (name, u8::from(lead > 0) + 2 * u8::from(lead < 0)))
    }
}

fn parse_read(line: &str) -> Option<(&str, u8, u32)> {
    let mut cells = line.split('\t').map(str::trim);
    let (name, phase, region) = (cells.next()?, cells.next()?, cells.next()?);
    Some((name, phase.parse().ok().filter(|&phase| phase <= 2)?, region.parse().ok()?))
}
