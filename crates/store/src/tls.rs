//! The cryptography behind every client that speaks TLS.

/// Every client that speaks TLS needs this to have been called.
#[expect(
    deprecated,
    reason = "it lacks only post-quantum key exchange, and the other provider builds a large C library"
)]
pub fn set_up_tls() {
    rustls::crypto::ring::default_provider().install_default().ok();
}
