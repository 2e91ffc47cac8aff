//! The findings, laid out for a terminal.

use std::fmt::{self, Display, Formatter};

use feedline_io::text::printable;
use serde_json::Value;

use super::facts::{Bins, ColumnFacts, Facts, FileFacts, Inspection, Range, ValueCount};

const COLUMNS_SHOWN: usize = 60;
const ITEMS_SHOWN: usize = 12;
const WIDEST_TEXT: usize = 32;

impl Display for Inspection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Display for Facts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_table(f, &self.summary())?;
        if !self.columns.is_empty() {
            let header = ["column", "type", "present", "distinct", "values", "quartiles", ""]
                .map(String::from);
            let shown = self.columns.iter().take(COLUMNS_SHOWN);
            let rows = shown.map(|column| column_row(column, self.rows_read));
            writeln!(f)?;
            write_table(f, &Vec::from_iter([header].into_iter().chain(rows)))?;
        }
        if let more @ 1.. = self.columns.len().saturating_sub(COLUMNS_SHOWN) {
            writeln!(f, "and {} more; the JSON form has them all", grouped(more as u64))?;
        }
        self.extra.density.as_ref().map_or(Ok(()), |grid| write_grid(f, grid))
    }
}

impl Facts {
    fn summary(&self) -> Vec<[String; 2]> {
        let content = self.content.as_ref().map(|content| format!(", holding {content} payloads"));
        let rows = match (self.rows, self.rows_estimated) {
            (Some(rows), _) => grouped(rows),
            (None, Some(rows)) => format!("about {}", grouped(rows)),
            (None, None) => format!("at least {}", grouped(self.rows_read)),
        };
        let sampled =
            format!("the first {} rows; an exact inspection reads all", grouped(self.rows_read));
        let label = self.columns.iter().find(|column| Some(&column.name) == self.label.as_ref());
        let facts = [
            ("format", Some(self.format.clone() + &content.unwrap_or_default())),
            ("compression", Some(self.compression.clone())),
            ("size", self.bytes.map(size)),
            ("shards", (self.files.len() > 1).then(|| balance(&self.files))),
            ("rows", Some(rows)),
            ("sampled", (!self.exact).then_some(sampled)),
            ("features", self.feature_dimension.map(|width| grouped(width as u64))),
            ("labels", label.and_then(|label| common_values(label, ITEMS_SHOWN))),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?]));
        let details = self.extra.details.iter().filter(|(_, value)| !value.is_null());
        let details = details.flat_map(|(name, value)| match value.as_object() {
            Some(columns) if ["images", "class_names"].contains(&&**name) => {
                let show = if name == "images" { pictures } else { detail };
                let line = |(column, facts)| {
                    [name.replace('_', " "), format!("{column}: {}", show(facts))]
                };
                columns.iter().map(line).collect()
            }
            _ => vec![[name.replace('_', " "), detail(value)]],
        });
        facts.chain(details).collect()
    }
}

fn pictures(facts: &Value) -> String {
    let side =
        |name: &str| format!("{} to {}", detail(&facts[name]["min"]), detail(&facts[name]["max"]));
    let channels =
        facts["channels"].as_object().into_iter().flat_map(|counts| counts.keys().cloned());
    let (formats, channels) = (detail(&facts["formats"]), Vec::from_iter(channels).join(" or "));
    format!("{formats}; {} wide, {} high, {channels} channels", side("width"), side("height"))
}

fn balance(files: &[FileFacts]) -> String {
    let spread = |of: fn(&FileFacts) -> Option<u64>, show: fn(u64) -> String, unit: &str| {
        let all: Vec<u64> = files.iter().map(of).collect::<Option<_>>()?;
        Some(format!(", {} to {}{unit}", show(*all.iter().min()?), show(*all.iter().max()?)))
    };
    let sizes = spread(|file| file.bytes, size, "").unwrap_or_default();
    let rows = spread(|file| file.rows, grouped, " rows").unwrap_or_default();
    format!("{}{sizes}{rows}", grouped(files.len() as u64))
}

fn detail(value: &Value) -> String {
    let items: Vec<String> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(detail).collect(),
        Value::Object(map) => map.iter().map(|(key, v)| format!("{key} {}", detail(v))).collect(),
        Value::Bool(holds) => return if *holds { "yes" } else { "no" }.into(),
        other => return other.as_u64().map_or_else(|| other.to_string(), grouped),
    };
    if items.is_empty() {
        return "none".into();
    }
    listed(items.len(), items.into_iter().take(ITEMS_SHOWN))
}

fn listed(total: usize, shown: impl Iterator<Item = String>) -> String {
    let mut items: Vec<String> = shown.collect();
    if total > items.len() {
        items.push(format!("and {} more", grouped((total - items.len()) as u64)));
    }
    items.join(", ")
}

fn column_row(column: &ColumnFacts, rows: u64) -> [String; 7] {
    let present = match column.present {
        all if all == rows => "all".into(),
        // Rounded down, so that a single null never shows as 100%.
        some => format!("{:.1}%", (some as f64 / rows as f64 * 1000.0).floor() / 10.0),
    };
    let is_ordered = column.values.is_some() || column.earliest.is_some();
    let has_few = !is_ordered || column.distinct.is_some_and(|count| count <= 3);
    let summary = common_values(column, 3).filter(|_| has_few).or_else(|| {
        let deviation =
            column.deviation.map(|it| format!(", sd {}", number(it))).unwrap_or_default();
        let numbers = (column.values.as_ref())
            .map(|values| format!("{}, mean {}{deviation}", span(values), number(values.mean)));
        let times = column.earliest.as_ref().zip(column.latest.as_ref());
        let times = times.map(|(earliest, latest)| format!("{earliest} to {latest}"));
        numbers
            .or(times)
            .or(column.string_bytes.as_ref().map(|bytes| format!("{} bytes", span(bytes))))
    });
    let lengths = column.lengths.as_ref().map(|lengths| format!("{} a row", span(lengths)));
    let odd = (column.not_finite > 0).then(|| format!("{} not finite", grouped(column.not_finite)));
    let values: Vec<String> = [lengths, summary, odd].into_iter().flatten().collect();
    let bars = column.histogram.as_ref().filter(|_| !has_few).map(bars);
    let estimated = column.distinct_estimated.map(|count| format!("about {}", grouped(count)));
    let distinct = column.distinct.map(|count| grouped(count as u64)).or(estimated);
    let quartiles = column.quantiles.as_ref().filter(|_| !has_few);
    let quartiles = quartiles.map(|it| [it.p25, it.p50, it.p75].map(number).join(", "));
    [
        shortened(&column.name),
        column.kind.clone(),
        present,
        distinct.unwrap_or_default(),
        values.join("; "),
        quartiles.unwrap_or_default(),
        bars.unwrap_or_default(),
    ]
}

fn common_values(column: &ColumnFacts, most: usize) -> Option<String> {
    let entry =
        |ValueCount { value, count }: &_| format!("{} ({})", shortened(value), grouped(*count));
    let distinct = column.distinct.filter(|_| !column.common.is_empty())?;
    Some(listed(distinct, column.common.iter().take(most).map(entry)))
}

/// The mark for an amount, on a scale whose first mark stands for zero alone.
fn mark(scale: &[char], amount: f64, most: f64) -> char {
    scale[(amount / most * (scale.len() - 1) as f64).ceil() as usize]
}

fn bars(bins: &Bins) -> String {
    let merged = bins.counts.chunks(bins.counts.len().div_ceil(16));
    let counts: Vec<u64> = merged.map(|bins| bins.iter().sum()).collect();
    let most = counts.iter().copied().max().unwrap_or(0);
    counts
        .iter()
        .map(|&n| mark(&[' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'], n as f64, most as f64))
        .collect()
}

fn write_grid(f: &mut Formatter<'_>, grid: &[Vec<f64>]) -> fmt::Result {
    let most = grid.iter().flatten().copied().fold(0.0, f64::max);
    let edge = "─".repeat(2 * grid.first().map_or(0, Vec::len));
    writeln!(f, "\nnon-zeros\n┌{edge}┐")?;
    for row in grid {
        let marks =
            row.iter().flat_map(|&share| [mark(&[' ', '░', '▒', '▓', '█'], share, most); 2]);
        writeln!(f, "│{}│", String::from_iter(marks))?;
    }
    writeln!(f, "└{edge}┘")
}

/// All text passes through here, so nothing from a file reaches the terminal unescaped.
fn write_table<const N: usize>(f: &mut Formatter<'_>, rows: &[[String; N]]) -> fmt::Result {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|at| width(at).min(4 * WIDEST_TEXT));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(f, "{}", String::from_iter(cells).trim_end())
    })
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(WIDEST_TEXT) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None if text.is_empty() => "\"\"".into(),
        None => text.into(),
    }
}

fn span(range: &Range) -> String {
    if range.min == range.max {
        number(range.min)
    } else {
        format!("{} to {}", number(range.min), number(range.max))
    }
}

/// A whole number in full, and any other to four digits.
fn number(value: f64) -> String {
    let rounded = format!("{value:.3e}");
    match value.abs() {
        size if size < 1e15 && size.fract() == 0.0 => value.to_string(),
        1e-4..1e7 => rounded.parse().unwrap_or(value).to_string(),
        _ => rounded,
    }
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let scaled = bytes as f64 / (1u64 << (10 * power)) as f64;
    let decimals = usize::from(power > 0);
    format!("{scaled:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}
