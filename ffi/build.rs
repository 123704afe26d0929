//! How the shared library is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The number changes only if the ABI breaks, which it must not.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgpulse.so.1");
        // A thread that was left behind in a hung driver may yet return to our code, so dlclose must not unmap it.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
