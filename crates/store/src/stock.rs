//! A runtime under the names, and in the formats, that stock clang looks for.

use devrt_abi::release::Release;
use devrt_diagnostic::{IoContext, Result};
use devrt_format::container::{self, Container};
use devrt_format::{archive, host};
use devrt_target::{Isa, Target};
use devrt_toolchain::files;
use std::path::Path;

/// Clang 19's archive, which is on the host link line: host objects that embed bitcode.
pub const HOST_ARCHIVE: &str = "libomptarget.devicertl.a";
/// Clang 22's archive, which is on the device link line: plain bitcode.
pub const DEVICE_ARCHIVE: &str = "libompdevice.a";

/// Writes the files for a release into `folder`, from the bitcode for each target.
///
/// Clang 22's names carry no target, so it gets the first alone.
pub fn write(folder: &Path, release: &Release, runtimes: &[(Target, &[u8])]) -> Result<()> {
    let mut members = Vec::new();
    for &(target, bitcode) in
        runtimes.iter().take(if release.runtime_on_host_line { usize::MAX } else { 1 })
    {
        let family = if target.isa() == Isa::Nvptx { "nvptx" } else { "amdgpu" };
        let name = if release.runtime_on_host_line {
            let object = host::embed(&Container::openmp(container::BITCODE, target, bitcode));
            members.push((format!("{target}.o"), object));
            format!("libomptarget-{family}-{}.bc", target.processor())
        } else {
            members.push((format!("{target}.bc"), bitcode.to_vec()));
            format!("libomptarget-{family}.bc")
        };
        files::write_atomically(&folder.join(name), bitcode)?;
    }
    let path =
        folder.join(if release.runtime_on_host_line { HOST_ARCHIVE } else { DEVICE_ARCHIVE });
    let members: Vec<(&str, &[u8])> =
        members.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect();
    files::write_atomically(&path, &archive::write(&members).cannot("write", &path)?)
}
