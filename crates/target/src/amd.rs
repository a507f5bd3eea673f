//! AMD target IDs: a processor, and for each of two modes "on", "off" or "either".

use std::fmt;

/// An AMD GPU and the modes that code for it requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gfx {
    /// The digits of the name, read as hexadecimal: `0x90a`.
    pub number: u16,
    /// The required setting of SRAM ECC, or `None` if the code runs under both.
    pub sramecc: Option<bool>,
    /// The required setting of XNACK replay, or `None` if the code runs under both.
    pub xnack: Option<bool>,
}

impl Gfx {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let mut parts = name.strip_prefix("gfx")?.split(':');
        let digits = parts.next().filter(|digits| !digits.starts_with(['+', '0']))?;
        let number = u16::from_str_radix(digits, 16).ok().filter(|&number| number >= 0x600)?;
        let mut gfx = Self { number, sramecc: None, xnack: None };
        for setting in parts {
            let mode = match setting.strip_suffix(['+', '-'])? {
                "sramecc" => &mut gfx.sramecc,
                "xnack" => &mut gfx.xnack,
                _ => return None,
            };
            if mode.replace(setting.ends_with('+')).is_some() {
                return None;
            }
        }
        Some(gfx)
    }

    pub(crate) fn processor(self) -> String {
        format!("gfx{:x}", self.number)
    }

    /// The modes that are required, each with `+` or `-`, in the canonical order.
    pub fn settings(self) -> impl Iterator<Item = (&'static str, char)> {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
            .into_iter()
            .filter_map(|(name, on)| Some((name, if on? { '+' } else { '-' })))
    }

    pub(crate) fn serves(self, image: Self) -> bool {
        let agrees = |code: Option<bool>, image: Option<bool>| code.is_none() || code == image;
        self.number == image.number
            && agrees(self.sramecc, image.sramecc)
            && agrees(self.xnack, image.xnack)
    }
}

impl fmt::Display for Gfx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor())?;
        self.settings().try_for_each(|(name, sign)| write!(f, ":{name}{sign}"))
    }
}
