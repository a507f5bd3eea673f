//! The names that a function declares, and the registers and stack frame behind them.

use std::collections::HashMap;

use super::Result;
use crate::code::{Register, Slot};
use crate::machine::STACK_LIMIT;
use crate::ptx::{Type, Variable};

#[derive(Clone, Copy)]
pub(super) enum Name {
    /// The first of the places that the register takes.
    Register(Register, Type),
    Frame(Slot),
    Shared(u64),
}

/// Numbered registers, as in `%r<12>`.
struct Family {
    first: Register,
    count: u64,
    ty: Type,
}

/// A pair of braces.
#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    names: HashMap<String, Name>,
    families: HashMap<&'a str, Family>,
    labels: HashMap<&'a str, usize>,
    tables: HashMap<&'a str, Vec<&'a str>>,
    /// The end of the variables that are visible here. Inner scopes all start there.
    frame_end: usize,
    /// The furthest end of a closed inner scope. A later variable goes above it, since a loop may
    /// enter that scope again.
    inner_end: usize,
}

/// Closed scopes are kept, since a branch is only resolved at the end of the function.
pub(super) struct Scopes<'a> {
    /// The first holds the parameters, and surrounds the body.
    all: Vec<Scope<'a>>,
    current: usize,
}

/// How many of a call's 64-bit registers hold one of type `ty`.
pub(super) fn places(ty: Type) -> u64 {
    ty.size().div_ceil(8) as u64
}

impl<'a> Scopes<'a> {
    pub(super) fn new() -> Self {
        Self { all: vec![Scope::default()], current: 0 }
    }

    pub(super) fn current(&self) -> usize {
        self.current
    }

    pub(super) fn in_body(&self) -> bool {
        self.current != 0
    }

    pub(super) fn open(&mut self) {
        let frame_end = self.all[self.current].frame_end;
        self.all.push(Scope { parent: Some(self.current), frame_end, ..Scope::default() });
        self.current = self.all.len() - 1;
    }

    pub(super) fn close(&mut self) {
        let Scope { parent, frame_end, inner_end, .. } = self.all[self.current];
        self.current = parent.unwrap_or(0);
        let outer = &mut self.all[self.current];
        outer.inner_end = outer.inner_end.max(frame_end).max(inner_end);
    }

    pub(super) fn declare(&mut self, name: &str, meaning: Name) {
        self.all[self.current].names.insert(name.to_owned(), meaning);
    }

    pub(super) fn declare_family(&mut self, name: &'a str, first: Register, count: u64, ty: Type) {
        self.all[self.current].families.insert(name, Family { first, count, ty });
    }

    pub(super) fn declare_in_frame(&mut self, variable: &Variable) -> Result<Slot> {
        let scope = &mut self.all[self.current];
        let offset = scope.frame_end.max(scope.inner_end).next_multiple_of(variable.align);
        scope.frame_end = offset + variable.size;
        if scope.frame_end > STACK_LIMIT {
            return Err(format!("the stack frame is larger than {STACK_LIMIT} bytes"));
        }
        let slot = Slot { offset, size: variable.size };
        self.declare(&variable.name, Name::Frame(slot));
        Ok(slot)
    }

    pub(super) fn declare_label(&mut self, name: &'a str, step: usize) {
        self.all[self.current].labels.insert(name, step);
    }

    pub(super) fn declare_table(&mut self, name: &'a str, labels: Vec<&'a str>) {
        self.all[self.current].tables.insert(name, labels);
    }

    pub(super) fn resolve(&self, name: &str) -> Option<Name> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[stem.len()..].parse::<u64>().ok();
        self.visible_from(self.current).find_map(|scope| match (scope.families.get(stem), number) {
            (Some(&Family { first, count, ty }), Some(number)) if number < count => {
                Some(Name::Register(first + (number * places(ty)) as Register, ty))
            }
            _ => scope.names.get(name).copied(),
        })
    }

    /// The step that a branch in `scope` to the label `name` goes to.
    pub(super) fn label(&self, scope: usize, name: &str) -> Option<usize> {
        self.visible_from(scope).find_map(|scope| scope.labels.get(name).copied())
    }

    pub(super) fn table(&self, name: &str) -> Option<Vec<&'a str>> {
        self.visible_from(self.current).find_map(|scope| scope.tables.get(name).cloned())
    }

    fn visible_from(&self, scope: usize) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(&self.all[scope]), |scope| Some(&self.all[scope.parent?]))
    }
}
