//! The commands that install what is missing. They are Debian's.

use devrt_abi::release::Release;
use std::path::Path;

/// NVIDIA's wheels for CUDA 12 have no nvlink.
pub(super) const INSTALL_CUDA_12: &str = "micromamba create -p ~/cuda-12 -c conda-forge \
    cuda-{nvcc-tools,nvvm-tools,nvvm-impl,cudart-dev}=12 && export CUDA_HOME=~/cuda-12";
pub(super) const INSTALL_CUDA_13: &str = "pip install --target ~/cuda-13 \
    nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime}=='13.0.*' && export CUDA_HOME=~/cuda-13";

pub(super) fn install_clang() -> String {
    let major = Release::newest().major;
    format!("sudo apt install clang-{major} libomp-{major}-dev liboffload-{major}-dev")
}

pub(super) fn install_libomptarget(major: u64) -> String {
    if major == Release::newest().major {
        return format!("sudo apt install libomp-{major}-dev liboffload-{major}-dev");
    }
    // Debian's packages of two majors conflict, so the older are unpacked and not installed.
    format!(
        "apt-get download libomp-{major}-dev libomp5-{major} && mkdir -p ~/toolchains && \
         for deb in libomp*-{major}*.deb; do dpkg-deb -x $deb ~/toolchains/libomp-{major}; done && \
         export DEVRT_TOOLCHAINS=~/toolchains"
    )
}

/// A path as a word for the shell.
pub(super) fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
