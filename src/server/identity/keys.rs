//! The emulator's two keys. Each is made on first use, so that start-up does not wait for it.

use std::io;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints,
    PKCS_ECDSA_P256_SHA256,
};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::sync::OnceCell;

use crate::api::{Result, Status};
use crate::server::hosts::GOOGLE_DOMAINS;
use crate::store::Secrets;

pub struct Keys {
    secrets: Secrets,
    /// Whether a signature by the account key lets a caller in, as it does under `--token`.
    account_is_secret: bool,
    authority: OnceCell<Authority>,
    account: OnceCell<AccountKey>,
}

/// The certificate authority that clients are told to trust.
pub struct Authority {
    pub certificate_pem: String,
    issuer: Issuer<'static, KeyPair>,
}

/// The key of the fake service accounts. Google has never seen it, so it opens nothing there.
pub struct AccountKey {
    pub private_pem: String,
    /// Absent for the well-known key, whose signature proves nothing.
    public: Option<UnparsedPublicKey<Vec<u8>>>,
}

impl Keys {
    pub fn new(secrets: Secrets, account_is_secret: bool) -> Self {
        Self { secrets, account_is_secret, authority: OnceCell::new(), account: OnceCell::new() }
    }

    pub async fn authority(&self) -> Result<&Authority> {
        self.authority.get_or_try_init(|| self.make(Authority::new)).await
    }

    /// For a server that plays one of Google's hosts. No one wildcard covers them all, and a
    /// certificate takes less time to make than a handshake does.
    pub async fn tls(&self, host: &str) -> Result<Arc<ServerConfig>> {
        self.authority().await?.server(host).map_err(unavailable)
    }

    pub async fn account(&self) -> Result<&AccountKey> {
        let make = async || {
            if self.account_is_secret {
                self.make(AccountKey::secret).await
            } else {
                Ok(AccountKey::well_known())
            }
        };
        self.account.get_or_try_init(make).await
    }

    async fn make<T: Send + 'static>(&self, make: fn(&Secrets) -> anyhow::Result<T>) -> Result<T> {
        let secrets = self.secrets.clone();
        let made =
            tokio::task::spawn_blocking(move || make(&secrets)).await.map_err(Into::into).flatten();
        made.map_err(unavailable)
    }
}

fn unavailable(error: anyhow::Error) -> Status {
    Status::precondition(format!("The emulator cannot make or read its key: {error}"))
}

/// Its keys are P-256. The library's default, P-384, takes milliseconds for each `run` and each tunnel.
impl Authority {
    fn new(secrets: &Secrets) -> anyhow::Result<Self> {
        let key_pem = secrets.get_or_create("ca-key.pem", || {
            Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
                .map_err(io::Error::other)?
                .serialize_pem())
        })?;
        let (key, mut authority) = (KeyPair::from_pem(&key_pem)?, CertificateParams::default());
        authority.distinguished_name.push(DnType::CommonName, "dataproc-emulator local CA");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        // Whoever trusts it trusts it for Google's API hosts alone. Without the exclusions it
        // could still vouch for any IP address.
        authority.name_constraints = Some(NameConstraints {
            permitted_subtrees: GOOGLE_DOMAINS.map(|it| GeneralSubtree::DnsName(it.into())).into(),
            excluded_subtrees: [CidrSubnet::V4([0; 4], [0; 4]), CidrSubnet::V6([0; 16], [0; 16])]
                .map(GeneralSubtree::IpAddress)
                .into(),
        });
        let certificate_pem = authority.self_signed(&key)?.pem();
        Ok(Self { certificate_pem, issuer: Issuer::new(authority, key) })
    }

    fn server(&self, host: &str) -> anyhow::Result<Arc<ServerConfig>> {
        let (leaf_key, mut leaf) = (
            KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
            CertificateParams::new([host.into()])?,
        );
        leaf.distinguished_name.push(DnType::CommonName, "dataproc-emulator");
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let chain = vec![leaf.signed_by(&leaf_key, &self.issuer)?.der().clone()];
        #[expect(
            deprecated,
            reason = "aws-lc adds minutes to a build, to guard local test traffic"
        )]
        let mut tls =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, PrivateKeyDer::Pkcs8(leaf_key.serialize_der().into()))?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(tls.into())
    }
}

impl AccountKey {
    fn secret(secrets: &Secrets) -> anyhow::Result<Self> {
        let private_pem = secrets.get_or_create("account-key.pem", || {
            let key = rsa::PrivateKey::new(&mut rand::rng(), 2048).map_err(io::Error::other)?;
            Ok(key.to_pkcs8_pem(LineEnding::LF).map_err(io::Error::other)?.to_string())
        })?;
        let pair = RsaKeyPair::from_pkcs8(pem::parse(&private_pem)?.contents())
            .map_err(|error| anyhow::anyhow!("{error}"))?;
        let public =
            UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public().as_ref().into());
        Ok(Self { private_pem, public: Some(public) })
    }

    /// Clients insist on a valid key, but without `--token` it guards nothing. Making one would take
    /// longer than the rest of `run`.
    fn well_known() -> Self {
        let pkcs8 = include_str!("well-known-key.base64");
        let private_pem =
            format!("-----BEGIN PRIVATE KEY-----\n{pkcs8}-----END PRIVATE KEY-----\n");
        Self { private_pem, public: None }
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.public.as_ref().is_some_and(|key| key.verify(message, signature).is_ok())
    }
}
