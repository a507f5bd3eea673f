//! Gives the library its soname. The number rises only when `include/devrt_db.h` breaks its users.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libdevrt_db.so.0");
}
