//! A user token is a JSON Web Token (HS256), by which a site vouches for a user id to a browser that holds no key.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use masthead_engine::Time;
use serde::Deserialize;
use sha2::Sha256;

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    nbf: Option<f64>,
}

/// Gives the user's id. The header has no say in the algorithm: the signature must be HS256 whatever it claims.
pub(crate) fn verify(token: &str, signing_key: &str, now: Time) -> Result<String, &'static str> {
    let (signed, signature) = token.rsplit_once('.').ok_or("is not a JSON Web Token")?;
    let mac = Hmac::<Sha256>::new_from_slice(signing_key.as_bytes()).expect("HMAC takes a key of any length");
    let signature = BASE64.decode(signature).unwrap_or_default();
    mac.chain_update(signed)
        .verify_slice(&signature)
        .map_err(|_| "is not signed by HS256 with this site's signing key")?;
    let claims = signed.split_once('.').and_then(|(_, claims)| BASE64.decode(claims).ok());
    let claims: Claims = claims
        .and_then(|claims| serde_json::from_slice(&claims).ok())
        .ok_or("needs a string `sub` and a numeric `exp`")?;
    match now.second() as f64 {
        now if now >= claims.exp => Err("has expired"),
        now if claims.nbf.is_some_and(|nbf| now < nbf) => Err("is not valid yet"),
        _ => Ok(claims.sub),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Signed by Python's `hmac` with the key `secret`, for `{"sub":"u7","exp":2000}`.
    const TOKEN: &str =
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ1NyIsImV4cCI6MjAwMH0.ktwbWIVnlQ0S073ZSZ2-vXCyxy6i9yS_SkaFYEomxsU";

    #[test]
    fn a_token_from_another_library_holds_until_it_expires() {
        assert_eq!(verify(TOKEN, "secret", Time::from_second(1_999)).as_deref(), Ok("u7"));
        assert_eq!(verify(TOKEN, "secret", Time::from_second(2_000)), Err("has expired"));
    }

    #[test]
    fn another_key_or_no_signature_is_refused() {
        masthead_fuzz::try_mutants(TOKEN.as_bytes(), 2_000, |mutant| {
            let is_accepted = verify(&String::from_utf8_lossy(mutant), "secret", Time(0)).is_ok();
            assert_eq!(is_accepted, mutant == TOKEN.as_bytes());
            is_accepted
        });
        assert!(verify(TOKEN, "other", Time(0)).is_err());
        assert!(verify(&TOKEN[..=TOKEN.rfind('.').unwrap()], "secret", Time(0)).is_err());
    }
}
