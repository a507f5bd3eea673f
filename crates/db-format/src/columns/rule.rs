//! The rules between a kernel's columns.
//!
//! Rules are data and not expressions. That covers less, but a broken rule can then say which cell
//! is wrong and what it may be. The source's own `static_assert` can check the rest.

use super::value::Values;
use super::{Column, Configuration, Identifier, Objection, Value};
use devrt_diagnostic::{Result, list};
use serde::Deserialize;
use std::collections::BTreeMap;

/// Narrows a column when other columns have certain values. A bound may name a column.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    #[serde(default)]
    when: BTreeMap<Identifier, Values>,
    column: Identifier,
    values: Option<Values>,
    min: Option<Value>,
    max: Option<Value>,
    multiple_of: Option<Value>,
    reason: Option<String>,
}

impl Rule {
    /// Checks that it names `columns` and their values, as a manifest must.
    pub(super) fn check(&self, columns: &[Column]) -> Result<(), String> {
        let column = |name: &Identifier| {
            let found = columns.iter().find(|column| column.name == *name);
            found.ok_or_else(|| format!("there is no column {name}"))
        };
        let subject = column(&self.column)?;
        for (name, values) in self.when.iter().chain(self.values.iter().map(|v| (&self.column, v)))
        {
            values.iter().try_for_each(|value| column(name)?.check_literal(value))?;
        }
        for bound in [&self.min, &self.max, &self.multiple_of].into_iter().flatten() {
            let other = if let Value::Word(name) = bound { column(name)? } else { subject };
            if let Some(column) = [subject, other].iter().find(|column| !column.is_integer()) {
                return Err(format!("{} is not an integer column", column.name));
            }
        }
        Ok(())
    }

    /// How `candidate` breaks it, if it does.
    pub(super) fn objection(&self, candidate: &Configuration) -> Option<Objection> {
        let value_of = |name: &Identifier| candidate.0.iter().find(|(own, _)| own == name);
        let holds =
            |(name, values): (_, &Values)| values.contains(&value_of(name)?.1).then_some(());
        self.when.iter().try_for_each(holds)?;
        let column = candidate.0.iter().position(|(name, _)| *name == self.column)?;
        let value = &candidate.0[column].1;

        let broken = |bound: &Option<Value>, words: &str, allows: fn(u32, u32) -> bool| {
            let (limit, shown) = match bound.as_ref()? {
                Value::Word(name) => {
                    value_of(name).map(|(_, limit)| (limit, format!("{name} ({limit})")))?
                }
                limit => (limit, limit.to_string()),
            };
            let (Value::Integer(number), Value::Integer(limit)) = (value, limit) else {
                return None;
            };
            (!allows(*number, *limit)).then(|| format!("{words} {shown}"))
        };
        let values = self.values.as_deref().filter(|values| !values.contains(value));
        let expected = (values.map(|values| list(values).replace(", ", " or ")))
            .or_else(|| broken(&self.min, "at least", |number, min| number >= min))
            .or_else(|| broken(&self.max, "at most", |number, max| number <= max))
            .or_else(|| broken(&self.multiple_of, "a multiple of", u32::is_multiple_of))?;
        let conditions = self.when.keys().filter_map(value_of);
        let conditions: Vec<_> =
            conditions.map(|(name, value)| format!("{name} is {value}")).collect();
        let when = if conditions.is_empty() { "" } else { " when " };
        let message = format!(
            "{} is {value}, but must be {expected}{when}{}",
            self.column,
            conditions.join(" and ")
        );
        Some(Objection { column, message, reason: self.reason.clone() })
    }
}
