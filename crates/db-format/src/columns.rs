//! Columns, their rules, and the configurations that they allow.
//!
//! A cell is only ever matched against a column's words or parsed as a number. What reaches the
//! compiler is the manifest's word or the number printed again, so no cell can become code.

mod rule;
mod value;

pub(crate) use rule::Rule;
pub use value::{Identifier, Value};

use devrt_diagnostic::{Code, Diagnostic, Result, list};
use serde::Deserialize;
use std::fmt;
use value::Values;

/// The most configurations that the defaults of one row may stand for.
const MAX_EXPANSION: usize = 1024;

/// A parameter of the kernel. With neither `values` nor `types`, it is an integer.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// Its name.
    pub name: Identifier,
    #[serde(default)]
    aliases: Vec<Identifier>,
    /// Its words, if it is an enumeration.
    #[serde(default)]
    pub values: Vec<Identifier>,
    /// Its words, if they are the names of C++ types.
    #[serde(default)]
    pub types: Vec<Identifier>,
    min: Option<u32>,
    max: Option<u32>,
    default: Option<Values>,
}

/// Columns and rules that agree with each other.
#[derive(Debug)]
pub struct Schema {
    columns: Vec<Column>,
    rules: Vec<Rule>,
}

/// A value for each column, in the manifest's order. It displays as its key in a database.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Configuration(Vec<(Identifier, Value)>);

/// Why a row stands for no configuration.
#[derive(Debug)]
pub struct Objection {
    /// The index of the column at fault.
    pub column: usize,
    message: String,
    reason: Option<String>,
}

impl Schema {
    pub(crate) fn new(columns: Vec<Column>, rules: Vec<Rule>) -> Result<Self, String> {
        let schema = Self { columns, rules };
        if let Some(name) = repeated(schema.columns.iter().flat_map(Column::names)) {
            return Err(format!("two columns are called {name}"));
        }
        schema.columns.iter().try_for_each(Column::check)?;
        let choices = schema.columns.iter().map(|column| column.defaults().len().max(1));
        if schema.columns.is_empty() || choices.fold(1, usize::saturating_mul) > MAX_EXPANSION {
            return Err(format!("the columns' defaults must make 1 to {MAX_EXPANSION} kernels"));
        }
        for (number, rule) in (1..).zip(&schema.rules) {
            rule.check(&schema.columns).map_err(|cause| format!("rule {number}: {cause}"))?;
        }
        Ok(schema)
    }

    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The index of the column that a heading names, whatever its case and word separators.
    pub fn find(&self, heading: &str) -> Result<usize, String> {
        let wanted = heading.trim().replace([' ', '-', '\u{a0}'], "_");
        let position = self.columns.iter().position(|column| column.is_called(&wanted));
        position.ok_or_else(|| {
            let names: Vec<&str> = self.columns.iter().map(|column| &*column.name).collect();
            format!("{} is not a column; expected {}", quoted(heading), names.join(", "))
        })
    }

    /// The configurations that a row stands for, given a cell for each column.
    ///
    /// An empty cell stands for each of its column's defaults that the rules allow.
    pub fn resolve(&self, cells: &[&str]) -> Result<Vec<Configuration>, Objection> {
        let mut candidates = vec![Configuration(Vec::new())];
        let mut open = Vec::new();
        for (index, (column, cell)) in self.columns.iter().zip(cells).enumerate() {
            let values = column.candidates(cell.trim());
            let values =
                values.map_err(|message| Objection { column: index, message, reason: None })?;
            open.push(values.len() > 1);
            let extend = |Configuration(start): &Configuration| {
                let with =
                    |value: &Value| [start, &[(column.name.clone(), value.clone())][..]].concat();
                values.iter().map(with).map(Configuration).collect::<Vec<_>>()
            };
            candidates = candidates.iter().flat_map(extend).collect();
        }
        let mut objections = Vec::new();
        candidates.retain(|candidate| {
            let objection = self.rules.iter().find_map(|rule| rule.objection(candidate));
            objection.map(|objection| objections.push(objection)).is_none()
        });
        // A cell that the user wrote is a better culprit than one of several defaults.
        match objections.into_iter().min_by_key(|objection| open[objection.column]) {
            Some(objection) if candidates.is_empty() => Err(objection),
            _ => Ok(candidates),
        }
    }

    /// The one configuration that a text such as `size=64,exec_op=block` stands for.
    pub fn configuration(&self, text: &str) -> Result<Configuration> {
        let place = || format!("the configuration {}", quoted(text));
        let bad = |cause: String| {
            Diagnostic::new(Code::BadConfiguration, format!("{}: {cause}", place()))
        };
        let mut cells = vec![""; self.columns.len()];
        for setting in devrt_target::split_list(text) {
            let (name, cell) = (setting.split_once('='))
                .ok_or_else(|| bad(format!("{} is not COLUMN=VALUE", quoted(setting))))?;
            if !std::mem::replace(&mut cells[self.find(name).map_err(bad)?], cell).is_empty() {
                return Err(bad(format!("it sets {name} twice")).into());
            }
        }
        let mut found = self.resolve(&cells).map_err(|objection| objection.at(place()))?;
        match Configuration::differences(&found).first() {
            Some(name) => Err(bad(format!("{name} needs a value")).into()),
            None => Ok(found.swap_remove(0)),
        }
    }
}

impl Column {
    /// Whether it holds numbers.
    pub fn is_integer(&self) -> bool {
        self.words().next().is_none()
    }

    /// What an empty cell stands for; nothing if a value is required.
    pub fn defaults(&self) -> &[Value] {
        self.default.as_deref().unwrap_or_default()
    }

    fn names(&self) -> impl Iterator<Item = &Identifier> {
        [&self.name].into_iter().chain(&self.aliases)
    }

    fn words(&self) -> impl Iterator<Item = &Identifier> {
        self.values.iter().chain(&self.types)
    }

    fn is_called(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
    }

    fn check(&self) -> Result<(), String> {
        let name = &self.name;
        let kinds =
            [!self.values.is_empty(), !self.types.is_empty(), self.min.or(self.max).is_some()];
        if kinds.into_iter().filter(|&kind| kind).count() > 1 {
            return Err(format!("{name} may have only one of `values`, `types` and a range"));
        }
        if let Some(word) = repeated(self.words()) {
            return Err(format!("{name} has the value {word} twice"));
        }
        (self.defaults().iter().try_for_each(|value| self.check_literal(value)))
            .map_err(|cause| format!("the default of {name}: {cause}"))
    }

    /// Checks a value that the manifest itself gives.
    fn check_literal(&self, value: &Value) -> Result<(), String> {
        let read = self.parse(&value.to_string())?;
        if read == *value { Ok(()) } else { Err(format!("{value} must be spelled {read}")) }
    }

    /// Whether `cell` is one of its values.
    pub fn takes(&self, cell: &str) -> bool {
        self.parse(cell).is_ok()
    }

    fn candidates(&self, cell: &str) -> Result<Vec<Value>, String> {
        match (cell, self.defaults()) {
            ("", []) => Err(format!("{} needs a value: {}", self.name, self.expected())),
            ("", defaults) => Ok(defaults.to_vec()),
            _ => Ok(vec![self.parse(cell)?]),
        }
    }

    fn parse(&self, cell: &str) -> Result<Value, String> {
        let value = if self.is_integer() {
            whole_number(cell).filter(|number| self.range().contains(number)).map(Value::Integer)
        } else {
            // As in C++, a word may come with its enumeration's name.
            let qualified = cell.split_once("::").filter(|(scope, _)| self.is_called(scope));
            let word = qualified.map_or(cell, |(_, word)| word);
            self.words().find(|own| own.eq_ignore_ascii_case(word)).cloned().map(Value::Word)
        };
        value.ok_or_else(|| {
            format!("{} is {}, but must be {}", self.name, quoted(cell), self.expected())
        })
    }

    fn range(&self) -> std::ops::RangeInclusive<u32> {
        self.min.unwrap_or(0)..=self.max.unwrap_or(u32::MAX)
    }

    fn expected(&self) -> String {
        if self.is_integer() {
            let (min, max) = self.range().into_inner();
            format!("a whole number from {min} to {max}, in plain digits")
        } else {
            format!("one of {}", list(self.words()))
        }
    }
}

impl Objection {
    /// The diagnostic, for a cell at `place`.
    pub fn at(self, place: impl fmt::Display) -> Diagnostic {
        let message = format!("{place}: {}", self.message);
        self.reason
            .into_iter()
            .fold(Diagnostic::new(Code::BadConfiguration, message), Diagnostic::note)
    }
}

impl Configuration {
    /// Each column's name and value.
    pub fn settings(&self) -> &[(Identifier, Value)] {
        &self.0
    }

    /// The columns in which some of `configurations` differ.
    pub fn differences(configurations: &[Self]) -> Vec<&Identifier> {
        let settings = configurations.first().into_iter().flat_map(|first| &first.0);
        let varies = |setting: &&_| configurations.iter().any(|other| !other.0.contains(setting));
        settings.filter(varies).map(|(name, _)| name).collect()
    }
}

/// A spreadsheet may save 64 as `64.00` or `6.40E+01`. Two forms are refused as doubtful: `1.000`,
/// which in some languages is a thousand, and `1.02E+03`, which may have been 1024.
fn whole_number(cell: &str) -> Option<u32> {
    let (number, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    let (more, zeros) = fraction.split_at_checked(exponent.parse().ok()?)?;
    let is_grouped = number == cell && fraction.len() == 3;
    let is_whole = zeros.bytes().all(|digit| digit == b'0');
    format!("{whole}{more}").parse().ok().filter(|_| is_whole && !is_grouped)
}

fn repeated<'a>(words: impl Iterator<Item = &'a Identifier>) -> Option<&'a Identifier> {
    let mut seen = std::collections::HashSet::new();
    words.into_iter().find(|word| !seen.insert(word.to_ascii_lowercase()))
}

/// A user's text in quotes, cut short if it is long.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, (name, value))| {
            write!(f, "{}{name}={value}", if index == 0 { "" } else { "," })
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::manifest::Manifest;

    fn read(text: &str) -> String {
        let found = Manifest::open(None).unwrap().schema.configuration(text);
        found.map_or_else(|error| error.to_string(), |configuration| configuration.to_string())
    }

    #[test]
    fn spellings_and_defaults_lead_to_one_key() {
        let key = "size=64,exec_op=block,type=c2r,direction=inverse,precision=float,\
                   real_mode=normal,elements_per_thread=0";
        assert_eq!(read(&key.replace("64", "6.400E+01")), key);
        assert_eq!(
            read("TYPE=fft_type::C2R; execution_type=execution_type::block size=064.0"),
            key
        );
    }

    #[test]
    fn an_objection_names_the_cell_and_what_it_may_be() {
        for (text, expected) in [
            ("size=8", "direction needs a value"),
            ("size=8 size=9", "sets size twice"),
            ("size=1", "from 2 to 32768"),
            ("size=2.000", "in plain digits"),
            ("size=1.02E+03", "in plain digits"),
            ("size=8 sise=8", "\"sise\" is not a column"),
            ("size=8 type=real_mode::c2c", "one of c2c, r2c, c2r"),
            ("size=8 type=r2c direction=inverse", "must be forward when type is r2c"),
            ("size=7 type=c2r real_mode=folded", "size is 7, but must be a multiple of 2 when"),
            ("size=4 elements_per_thread=8", "at most size (4)"),
        ] {
            let error = read(&format!("exec_op=block {text}"));
            assert!(error.contains(expected), "{error}");
        }
    }
}
