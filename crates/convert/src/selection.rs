//! From the rows as they are stored to those that the options ask for.
//!
//! ```text
//! stored columns -> partitions -> where -> the table of operations
//! ```

use std::sync::Arc;

use feedline_columns::{Batch, Inference, Schema, Source};
use feedline_io::options::Options;
use feedline_io::{Context, Error, ErrorKind, InputSet, Result};
use feedline_ops::Predicate;

use crate::operations::Effect;
use crate::partitions::Partitions;
use crate::{Content, DataFiles, ReadOptions, Target, Verbatim, VerbatimRequest};

/// What the names of the folders and `where` settle before any file is opened.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub(crate) partitions: Option<Partitions>,
    /// The condition, unless the choice of inputs has fulfilled it.
    pub(crate) filter: Option<Predicate>,
}

impl Selection {
    /// Also gives the inputs that can hold a wanted row, if those are not all.
    pub(crate) fn new(
        inputs: &InputSet,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<(Self, Option<InputSet>)> {
        let filter = options.predicate()?;
        let mut selection =
            Self { partitions: Partitions::find(inputs, options, context)?, filter };
        let (Some(partitions), Some(filter)) = (&selection.partitions, &selection.filter) else {
            return Ok((selection, None));
        };
        let mut matching = partitions.matching(inputs, filter)?;
        if matching.is_empty() {
            matching = inputs[0].clone().into(); // For its schema.
        } else if selection.filters_only_partitions() {
            selection.filter = None;
        }
        Ok((selection, Some(matching).filter(|matching| matching.len() < inputs.len())))
    }

    pub(crate) fn is_partition(&self, name: &str) -> bool {
        self.partitions.as_ref().is_some_and(|partitions| partitions.has(name))
    }

    pub(crate) fn filters_only_partitions(&self) -> bool {
        self.partitions.is_some() && self.filtered().all(|name| self.is_partition(name))
    }

    /// The columns that the condition needs.
    pub(crate) fn filtered(&self) -> impl Iterator<Item = &str> {
        self.filter.iter().flat_map(Predicate::columns)
    }

    /// The options without what they say of partitions, of which a format knows nothing.
    pub(crate) fn for_format(&self, options: &ReadOptions) -> ReadOptions {
        let mut options = options.clone();
        options.column_type.retain(|(name, _)| !self.is_partition(name));
        options.columns = options.columns.take().and_then(|chosen| {
            let mut names = self.stored(chosen.iter().map(String::as_str));
            for name in self.stored(self.filtered()) {
                match names.iter().find(|chosen| is_alike(chosen, &name)) {
                    None => names.push(name),
                    Some(chosen) if *chosen == name => {}
                    // Only the files tell whether `x` and `X` are one column.
                    Some(_) => return None,
                }
            }
            Some(names).filter(|names| !names.is_empty() || chosen.is_empty())
        });
        options
    }

    fn stored<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        names.filter(|name| !self.is_partition(name)).map(String::from).collect()
    }
}

/// Whether a user may mean one column by both names.
pub(crate) fn is_alike(one: &str, other: &str) -> bool {
    one == other || one.to_lowercase() == other.to_lowercase()
}

fn filtered(source: Arc<dyn Source>, filter: Option<&Predicate>) -> Result<Arc<dyn Source>> {
    filter.into_iter().try_fold(source, feedline_ops::filter)
}

impl ReadOptions {
    /// The rows and columns that the options pick from a source that is no file, such as a [`Batch`].
    /// An option that only files can obey is an error.
    pub fn applied_to(&self, source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let effects = [Effect::PicksByNumber, Effect::ChoosesColumns, Effect::ArrangesColumns];
        let obeyed = Vec::from_iter(effects.into_iter().flat_map(Effect::options).chain(["where"]));
        if let Some(name) = self.settings().names().find(|name| !obeyed.contains(name)) {
            let message = format!("`{name}=` has no effect on rows in memory");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        self.check_seed()?;
        self.operate(filtered(source, self.predicate()?.as_ref())?, &effects, None)
    }

    pub(crate) fn check_seed(&self) -> Result<()> {
        if self.seed != 0 && self.sample.is_none() {
            return Err(Error::new(ErrorKind::Usage, "`seed=` has no effect without `sample=`"));
        }
        Ok(())
    }

    pub(crate) fn predicate(&self) -> Result<Option<Predicate>> {
        self.filter.as_deref().map(str::parse).transpose()
    }

    /// What a column is called before it is renamed.
    pub(crate) fn old_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.rename.iter().find(|(_, new)| new == name).map_or(name, |(old, _)| old)
    }

    /// The stored columns whose values or types decide what `target` gets.
    pub(crate) fn columns_looked_at(&self, target: &Target) -> Result<Vec<String>> {
        let predicate = self.predicate()?;
        let given = target.needed_columns().chain(self.rename.iter().map(|(_, new)| new));
        let names = predicate.iter().flat_map(Predicate::columns).chain(given.map(String::as_str));
        Ok(names.map(|name| self.old_name(name).into()).collect())
    }

    /// Reads a column besides the chosen ones.
    pub(crate) fn add_column(&mut self, name: &str) {
        let name = self.old_name(name).to_owned();
        if let Some(columns) = &mut self.columns
            && !columns.iter().any(|column| is_alike(column, &name))
        {
            columns.push(name);
        }
    }

    /// Reads just these of the columns that the options give, by their new names.
    pub(crate) fn narrowed<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(names.into_iter().map(|name| self.old_name(name).to_owned()));
        let mut options = self.clone();
        options.rename.retain(|(old, _)| names.contains(old));
        options.in_place_of_exclusion(names)
    }

    /// Reads just these columns, which are not excluded, though some of their fields may be.
    fn in_place_of_exclusion(mut self, columns: Vec<String>) -> Self {
        self.exclude.retain(|name| {
            let is_chosen = |parent: &str| columns.iter().any(|column| is_alike(column, parent));
            name.match_indices('.').any(|(dot, _)| is_chosen(&name[..dot]))
        });
        self.columns(columns)
    }
}

impl DataFiles {
    /// Whether some rows of the inputs are left out.
    pub(crate) fn picks_rows(&self) -> bool {
        self.selection.filter.is_some() || self.numbers_rows()
    }

    /// Whether a row's fate depends on how many come before it, in other inputs too.
    pub(crate) fn numbers_rows(&self) -> bool {
        self.options().asks_for(Effect::PicksByNumber)
    }

    /// Whether the rows are those that the format gives, but for `columns`, which it knows of.
    pub(crate) fn is_as_stored(&self) -> bool {
        !self.picks_rows() && !self.alters_columns()
    }

    pub(crate) fn alters_columns(&self) -> bool {
        self.selection.partitions.is_some()
            || self.options().asks_for(Effect::ArrangesColumns)
            || self.options().asks_for(Effect::NeedsValues)
    }

    /// The rows and the columns that the options ask for.
    pub(crate) fn selected(&self) -> Result<Arc<dyn Source>> {
        self.looking_further(Self::open_selected)
    }

    /// Opens again on the schema of all rows, if the options name a column that may first occur in
    /// a later row, or first show its type there.
    fn looking_further<T>(&self, open: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let options = self.options();
        let names_some = self.selection.filter.is_some()
            || !options.exclude.is_empty()
            || !options.rename.is_empty();
        let has_more = options.inference != Inference::All && self.inputs().size().is_some();
        open(self).or_else(|error| {
            let is_of_guessed_type = error.position().column.is_some() && self.format.is_text();
            let may_pass = is_of_guessed_type || !self.format.names_all_columns(self);
            if error.kind() == ErrorKind::Schema && names_some && has_more && may_pass {
                return open(&self.with_options(options.clone().inference(Inference::All)));
            }
            Err(error)
        })
    }

    fn open_selected(&self) -> Result<Arc<dyn Source>> {
        let (options, are_files) = (self.options(), self.inputs().size().is_some());
        let names_all = self.format.names_all_columns(self);
        if names_all && are_files && options.columns.is_none() && !options.exclude.is_empty() {
            // The format can leave a column unread only if it is told all the others.
            let first_look = self.with_options(options.clone().inference(Inference::Sample));
            let kept =
                feedline_ops::exclude(first_look.without_notes().whole()?, &options.exclude)?;
            let names = kept.schema().iter().map(|field| field.name.clone());
            let options = options.clone().in_place_of_exclusion(names.collect());
            return self.with_options(options).open_selected();
        }
        self.operated(self.whole()?, &Effect::ALL)
    }

    #[cfg(not(feature = "images"))]
    pub(crate) fn with_pictures(&self, _: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let error = Error::new(ErrorKind::Unsupported, "this build decodes no pictures");
        Err(error.with_hint("enable the `images` feature"))
    }

    /// All rows, in the columns that are needed.
    fn whole(&self) -> Result<Arc<dyn Source>> {
        self.with_partitions(self.format.source(&self.for_format())?)
    }

    fn for_format(&self) -> Self {
        self.with_options(self.selection.for_format(self.options()))
    }

    fn with_partitions(&self, source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        match &self.selection.partitions {
            Some(partitions) => partitions.added_to(source, self.inputs()),
            None => Ok(source),
        }
    }

    fn operated(&self, source: Arc<dyn Source>, effects: &[Effect]) -> Result<Arc<dyn Source>> {
        let source = filtered(source, self.selection.filter.as_ref())?;
        self.options().operate(source, effects, Some(self))
    }

    fn picked(&self, source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        self.operated(source, &[Effect::PicksByNumber])
    }

    /// Counts the rows that are picked, and decodes only what the condition needs.
    pub(crate) fn count_picked(&self) -> Result<u64> {
        let options = self.options();
        if self.selection.filter.is_none() {
            let all = self.with_options(ReadOptions { sample: None, skip: 0, ..options.clone() });
            let rows = Batch::new(Schema::default(), Vec::new(), all.count_rows()? as usize)?;
            return self.picked(Arc::new(rows))?.count_rows(self.context());
        }
        let mut needed = Vec::from_iter(self.selection.filtered());
        needed.truncate(1); // The others follow.
        let plain = ReadOptions { exclude: Vec::new(), rename: Vec::new(), ..options.clone() };
        let data = self.with_options(if plain.has_spec() { plain } else { plain.columns(needed) });
        data.read(|source| source.count_rows(self.context()))
    }

    /// The picked rows as they are stored, if they can go to `target` so. The partitions that they
    /// gain, and the columns that `target` is partitioned by, follow under their new names.
    pub(crate) fn verbatim(&self, target: &Target) -> Result<Option<Verbatim>> {
        self.looking_further(|data| data.open_verbatim(target))
    }

    fn open_verbatim(&self, target: &Target) -> Result<Option<Verbatim>> {
        let (options, selection) = (self.options(), &self.selection);
        if options.asks_for(Effect::NeedsValues) {
            return Ok(None);
        }
        let keys = target.options().partition_by.iter().map(|key| options.old_name(key));
        let keys = Vec::from_iter(keys);
        let removed =
            Vec::from_iter(options.exclude.iter().map(String::as_str).chain(keys.clone()));
        let is_kept = |name: &&str| !removed.iter().any(|removed| is_alike(removed, name));
        let chosen = (options.columns.as_ref())
            .map(|names| Vec::from_iter(names.iter().map(String::as_str).filter(is_kept)));
        let added = match &chosen {
            Some(names) => {
                Vec::from_iter(names.iter().copied().filter(|it| selection.is_partition(it)))
            }
            None => self.partitions_to_add().filter(is_kept).collect(),
        };
        // A format adds columns only after some of its own.
        if chosen.as_ref().is_some_and(|names| !names.ends_with(&added) || *names == added) {
            return Ok(None);
        }
        let beside = [&added[..], &keys].concat();
        let (renamed_beside, mut rename): (Vec<_>, Vec<_>) = (options.rename.iter().cloned())
            .partition(|(old, _)| beside.iter().any(|name| is_alike(name, old)));
        rename.retain(|(old, _)| !selection.is_partition(old));
        let mut request = VerbatimRequest {
            decoded: selection.stored(selection.filtered().chain(keys.iter().copied())),
            partition_by: selection.stored(keys.into_iter()),
            exclude: if chosen.is_some() {
                Vec::new()
            } else {
                selection.stored(removed.iter().copied())
            },
            columns: chosen.map(|names| selection.stored(names.into_iter())),
            rename,
            adds_columns: !added.is_empty(),
        };
        request.decoded.sort_unstable();
        request.decoded.dedup();
        let data = self.for_format();
        let mut found = self.format.verbatim(&data, target, &request)?;
        if found.is_some() && request.adds_columns && request.columns.is_none() {
            // A writer may have stored a partition's value in each row too.
            let stored = self.format.source(&data.without_notes())?;
            let twins = stored.schema().iter().filter(|field| selection.is_partition(&field.name));
            let twins = Vec::from_iter(twins.map(|field| field.name.clone()));
            if !twins.is_empty() {
                request.exclude.extend(twins);
                found = self.format.verbatim(&data, target, &request)?;
            }
        }
        let Some(found) = found else { return Ok(None) };
        let row = found.source.schema()[0].name.clone();
        let mut source = self.picked(self.with_partitions(Arc::clone(&found.source))?)?;
        if source.schema().len() > 1 {
            let columns =
                feedline_ops::select(as_spelt(source)?, &[&[&*row], &beside[..]].concat())?;
            source = feedline_ops::rename(columns, &renamed_beside)?;
        }
        Ok(Some(Verbatim { source, ..found }))
    }

    /// A payload that is not made of named columns can gain none.
    fn partitions_to_add(&self) -> impl Iterator<Item = &str> {
        let is_opaque =
            matches!(self.content(), Some(Content::Raw | Content::Image | Content::Variant));
        let partitions = self.selection.partitions.iter().filter(move |_| !is_opaque);
        partitions.flat_map(|all| all.schema().iter().map(|field| field.name.as_str()))
    }
}

/// Each column that has a [spelling](VerbatimRequest::partition_by) gives way to that.
fn as_spelt(source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let schema = source.schema().clone();
    let names = schema.iter().filter_map(|it| Some((&*it.name, it.name.strip_suffix('\0')?)));
    let names = Vec::from_iter(names);
    let values = Vec::from_iter(names.iter().map(|(_, value)| *value));
    feedline_ops::rename(feedline_ops::exclude(source, &values)?, &names)
}
