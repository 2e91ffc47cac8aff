//! Opening the inputs of a job, and finding their order of contigs and the header for them.

use std::sync::Arc;

use feedline_io::{Location, Output};

use super::merger::Merger;
use super::shard::{ContigOrder, Order};
use crate::source::{Form, ShardFile};
use crate::vcf::{Fidelity, Look, OmittedFields, Survey, Undeclared};
use crate::{Context, Contigs, Error, ErrorKind, Header, Input, InputSet, Regions, Result, quoted};

/// What the user has given, and what the job needs.
#[derive(Default)]
pub(crate) struct Request<'a> {
    pub(crate) header: Option<&'a Header>,
    pub(crate) contigs: Option<&'a Contigs>,
    pub(crate) sample: Option<&'a str>,
    pub(crate) regions: Option<&'a Regions>,
    pub(crate) is_lossy: bool,
    /// Makes each line a `Variant` record, so that no header is needed.
    pub(crate) fidelity: Option<Fidelity>,
    /// Whether the header must be true of the lines that are copied, as for a BCF.
    pub(crate) declares_lines: bool,
    /// A gVCF has its own rule for regions, and needs every contig in the reference.
    pub(crate) is_gvcf: bool,
}

pub(crate) struct Opened<const N: usize> {
    pub(crate) mergers: [Merger; N],
    /// Absent if lines are made records.
    pub(crate) header: Option<Header>,
    pub(crate) omitted: Option<OmittedFields>,
    /// None at all if they are as the records have them.
    pub(crate) contigs: Contigs,
    pub(crate) regions: Option<Regions>,
}

type Inputs<'a, const N: usize> = [(&'a InputSet, Order); N];

impl Request<'_> {
    pub(crate) fn undeclared(&self) -> Undeclared {
        if self.header.is_some() || self.is_lossy { Undeclared::Noted } else { Undeclared::Refused }
    }

    /// Does a job on the inputs. If they turn out to need another header or order than their start
    /// suggests, it is done again after a full look at them.
    pub(crate) fn run<const N: usize, T>(
        &self,
        inputs: Inputs<'_, N>,
        outputs: &[&Location],
        context: &Context,
        job: impl Fn(Opened<N>) -> Result<T>,
    ) -> Result<T> {
        let attempt = |look| job(self.open(inputs, look, context)?);
        let (are_files, is_direct) =
            (size(inputs).is_some(), outputs.iter().any(|path| Output::is_direct(*path)));
        if are_files && is_direct && self.declares_lines {
            return attempt(Look::All);
        }
        Look::try_both(are_files && !is_direct, attempt)
    }

    pub(crate) fn open<const N: usize>(
        &self,
        inputs: Inputs<'_, N>,
        look: Look,
        context: &Context,
    ) -> Result<Opened<N>> {
        let all = Vec::from_iter(inputs.iter().flat_map(|(set, _)| set.iter().cloned()));
        let mut survey = Survey::default();
        if self.header.is_none() && self.fidelity.is_none() || look == Look::All {
            inputs
                .iter()
                .try_for_each(|(set, _)| survey.add(set, look, self.declares_lines, context))?;
        }
        let regions = self.load_regions(&all, context)?;
        context.begin_pass(size(inputs));
        let (mut files, own) = ShardFile::open_all(&all, regions.as_ref(), context)?;
        let are_lines = files.iter().all(|file| file.header().is_some());
        let Some(order) = self.order(own.as_ref(), &survey, are_lines, files.len(), look)? else {
            if are_lines && look == Look::Start && size(inputs).is_some() {
                return self.open(inputs, Look::All, context);
            }
            return Err(Error::new(ErrorKind::Usage, "the order of the contigs is not known")
                .with_hint("give `reference=`, or a `header=` that has ##contig lines"));
        };
        let contigs = match &order {
            ContigOrder::Given(contigs) | ContigOrder::Assumed(contigs) => contigs.clone(),
            ContigOrder::AsFound => Contigs::default(),
        };
        let given = self.header.or(own.as_ref());
        let overlapped = regions.clone().filter(|_| !self.is_gvcf).map(Arc::new);
        if let Some(fidelity) = self.fidelity {
            files = files
                .into_iter()
                .map(|file| file.parsed(fidelity, self.is_lossy, overlapped.clone(), context))
                .collect();
        } else if let Some(header) = given {
            for file in &files {
                file.header()
                    .map_or(Ok(()), |own| check_samples(&file.origin.file, own, header))?;
            }
        }

        let mut mergers = Vec::new();
        for (set, of_records) in inputs {
            let files = files.drain(..set.len()).collect();
            mergers.push(Merger::new(files, &order, of_records, overlapped.as_ref(), context)?);
        }
        let header = self
            .fidelity
            .is_none()
            .then(|| self.header_for(given, &survey, &mergers, &contigs, context));
        let header = header.transpose()?;
        let headers = own.as_ref().zip(self.header).filter(|_| header.is_some());
        let omitted = headers.and_then(|(own, given)| OmittedFields::find(own, given, context));
        let mergers = mergers.try_into().ok().expect("each set has a merger");
        Ok(Opened { mergers, header, omitted, contigs, regions })
    }

    /// The regions as ranges. Their names are read by the first list of contigs that there is.
    fn load_regions(&self, inputs: &[Input], context: &Context) -> Result<Option<Regions>> {
        let Some(regions) = self.regions else { return Ok(None) };
        let mut known = Vec::from_iter(
            self.header.map(Header::contigs).into_iter().chain(self.contigs).cloned(),
        );
        for input in inputs {
            if Form::of(input)?.is_lines() {
                let own = Header::read(input, context)?.contigs().clone();
                if !known.iter().any(|known| known.iter().eq(own.iter())) {
                    known.push(own);
                }
            }
        }
        regions.load(&Contigs::in_common_order(&Vec::from_iter(&known), &[])?, context).map(Some)
    }

    /// None if it is not known yet.
    fn order(
        &self,
        own: Option<&Header>,
        survey: &Survey,
        are_lines: bool,
        inputs: usize,
        look: Look,
    ) -> Result<Option<ContigOrder>> {
        let [given, own] =
            [self.header, own].map(|it| it.map(Header::contigs).filter(|it| !it.is_empty()));
        let is_alone = inputs == 1 && self.contigs.is_none() && given.is_none();
        let is_read = self.fidelity == Some(Fidelity::Held) || self.declares_lines;
        if is_alone && (are_lines || is_read) {
            return Ok(Some(ContigOrder::AsFound));
        }
        // A reader is told its order. A file that is written keeps that of its header.
        let own = own.filter(|_| self.contigs.is_none() || self.fidelity != Some(Fidelity::Held));
        let is_assumed =
            given.is_none() && !self.is_gvcf && (own.is_some() || self.contigs.is_none());
        let listed = given.or(own).or(self.contigs);
        Ok(match (is_assumed, look) {
            (true, Look::All) if are_lines || listed.is_some() => {
                let known = Vec::from_iter(listed.into_iter().chain(self.contigs));
                Some(ContigOrder::Given(Contigs::in_common_order(
                    &known,
                    &Vec::from_iter(&survey.contigs),
                )?))
            }
            (true, _) => listed.cloned().map(ContigOrder::Assumed),
            (false, _) => listed.cloned().map(ContigOrder::Given),
        })
    }

    /// The user's header, or else that of the inputs or DeepVariant's, with what the records add.
    fn header_for(
        &self,
        given: Option<&Header>,
        survey: &Survey,
        mergers: &[Merger],
        contigs: &Contigs,
        context: &Context,
    ) -> Result<Header> {
        let mut header = match given {
            Some(header) if header.contigs().is_empty() && self.contigs.is_some() => {
                context.note("the header lists no contig, so it gets those of the reference");
                header.with_contigs(contigs)?
            }
            Some(header) => header.clone(),
            None => {
                let samples =
                    mergers.iter().find_map(|merger| merger.samples().transpose()).transpose()?;
                let samples = samples.or(survey.samples.clone());
                let samples =
                    samples.unwrap_or_else(|| vec![self.sample.unwrap_or("default").into()]);
                Header::deepvariant(contigs, &samples)?
            }
        };
        if self.header.is_none() {
            header = survey.complete(&header)?;
        }
        if self.declares_lines { survey.with_found_contigs(header) } else { Ok(header) }
    }
}

fn size<const N: usize>(inputs: Inputs<'_, N>) -> Option<u64> {
    inputs.iter().map(|(set, _)| set.size()).sum()
}

/// Lines are copied whole, so their samples must be the header's.
pub(crate) fn check_samples(file: &str, own: &Header, header: &Header) -> Result<()> {
    let (own, wanted) = (own.samples(), header.samples());
    let message = match own.iter().zip(wanted).find(|(own, wanted)| own != wanted) {
        Some((own, wanted)) => {
            format!("it has the sample {} where the header has {}", quoted(own), quoted(wanted))
        }
        None if own.len() == wanted.len() => return Ok(()),
        None => format!("it has {} samples, but the header has {}", own.len(), wanted.len()),
    };
    Err(Error::new(ErrorKind::Schema, message)
        .in_file(file)
        .with_hint("all inputs must have the same samples, in the same order"))
}
