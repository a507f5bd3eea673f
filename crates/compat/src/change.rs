//! One difference between two releases.

use crate::version::Bump;
use devrt_abi::digest::Audience;
use devrt_diagnostic::{Code, Diagnostic};

/// A difference, and what it means for the version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) diagnostic: Diagnostic,
    /// What a waiver calls it.
    pub(crate) subject: String,
    /// Whose ABI it is part of; `None` if both.
    pub(crate) audience: Option<Audience>,
    pub(crate) needs: Bump,
}

impl Change {
    /// A breaking change to both ABIs.
    pub(crate) fn of(subject: impl ToString, diagnostic: Diagnostic) -> Self {
        Self { diagnostic, subject: subject.to_string(), audience: None, needs: Bump::Major }
    }

    /// As [`Self::of`], with a diagnostic that has no notes.
    pub(crate) fn new(subject: impl ToString, code: Code, message: String) -> Self {
        Self::of(subject, Diagnostic::new(code, message))
    }

    pub(crate) fn needing(self, needs: Bump) -> Self {
        Self { needs, ..self }
    }

    pub(crate) fn facing(self, audience: Audience) -> Self {
        Self { audience: Some(audience), ..self }
    }
}
