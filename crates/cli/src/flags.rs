//! Flags, made from the libraries' declarations of their options.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command, error};
use feedline::convert::{FormatName, ReadOptions, WriteOptions};
use feedline::io::options::{Declaration, Kind, Options, Settings, Spelling};

/// The headings of help. Flags of input and output say which formats obey them.
pub(crate) const INPUT: &str = "Input";
pub(crate) const OUTPUT: &str = "Output";
/// These flags may also stand before the command.
pub(crate) const EVERYWHERE: &str = "Everywhere";

/// The flags of a set of options, for a command to flatten into its own.
#[derive(Debug)]
pub(crate) struct Flags<T>(pub(crate) T);

impl<T: Options> clap::Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        let heading = command.get_next_help_heading().unwrap_or_default().to_owned();
        // An option of both reading and writing is one flag, which both sets get.
        let mut options = T::declarations();
        options.retain(|option| command.get_arguments().all(|flag| flag.get_id() != option.name));
        let flags = options.into_iter().flat_map(|option| {
            let formats = match heading.as_str() {
                INPUT => ReadOptions::formats_obeying(option.name),
                OUTPUT => WriteOptions::formats_obeying(option.name),
                _ => Vec::new(),
            };
            flags(&option, formats)
        });
        command.args(flags.map(|flag| flag.global(heading == EVERYWHERE)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Options> clap::FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Settings::new();
        for option in T::declarations() {
            for id in [option.name.to_owned(), negated(option.name)] {
                if let Ok(Some(texts)) = matches.try_get_many::<String>(&id) {
                    settings.insert(option.name, texts.cloned().collect());
                }
            }
        }
        T::parse(settings).map(Self).map_err(refusal)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// The flag of an option, and for a switch that can be turned off its `--no-` form too.
fn flags(option: &Declaration, formats: Vec<FormatName>) -> impl Iterator<Item = Arg> + use<> {
    let formats = Vec::from_iter(formats.into_iter().map(FormatName::name)).join(", ");
    let formats = if formats.is_empty() { formats } else { format!(" [formats: {formats}]") };
    let flag = |name: String, help: String| {
        let help = Spelling::Flag.apply(help.trim_end_matches('.')).replace('`', "");
        Arg::new(name.clone())
            .long(Spelling::Flag.name(&name))
            .help(format!("{help}{}{formats}", shown_default(option)))
            .value_parser(DeclaredValue(*option))
            .hide_short_help(option.is_rare)
    };
    let switch =
        |flag: Arg, value| flag.action(ArgAction::Set).num_args(0).default_missing_value(value);
    let on = flag(option.name.into(), option.help());
    let on = match option.kind() {
        Kind::Switch if option.value_name.is_empty() => {
            switch(on, "true").hide(option.default_texts() == ["true"])
        }
        Kind::Names => on.action(ArgAction::Append).value_delimiter(','),
        Kind::Texts | Kind::Pairs => on.action(ArgAction::Append).allow_negative_numbers(true),
        _ => on,
    };
    let on = if option.value_name.is_empty() { on } else { on.value_name(option.value_name) };
    let off = option.help_when_off.map(|help| {
        switch(flag(negated(option.name), help.into()), "false").conflicts_with(option.name)
    });
    std::iter::once(on).chain(off)
}

fn negated(name: &str) -> String {
    format!("no_{name}")
}

fn shown_default(option: &Declaration) -> String {
    match (option.kind(), option.default_texts().concat()) {
        (Kind::Texts | Kind::Pairs, _) => "; may be repeated".into(),
        (kind, default) if kind == Kind::Switch || default.is_empty() => String::new(),
        (Kind::Size, default) => format!(" [default: {}]", with_unit(default)),
        (_, default) => format!(" [default: {default}]"),
    }
}

fn with_unit(size: String) -> String {
    let bytes: u64 = size.parse().unwrap_or(0);
    let unit = [(30, 'G'), (20, 'M')].into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits);
    unit.filter(|_| bytes > 0).map_or(size, |(bits, unit)| format!("{}{unit}", bytes >> bits))
}

fn refusal(error: feedline::Error) -> clap::Error {
    clap::Error::raw(
        error::ErrorKind::ValueValidation,
        format!("{}\n", error.spelt(Spelling::Flag)),
    )
}

/// Checks a value as the library does, and lists its choices in help and completions.
#[derive(Clone)]
struct DeclaredValue(Declaration);

impl TypedValueParser for DeclaredValue {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        let text = StringValueParser::new().parse_ref(command, flag, value)?;
        self.0.check(std::slice::from_ref(&text)).map_err(refusal)?;
        Ok(text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let Kind::Choice(names) = self.0.kind() else { return None };
        Some(Box::new(names.iter().map(PossibleValue::new)))
    }
}
