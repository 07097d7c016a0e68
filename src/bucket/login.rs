//! From a destination and environment variables to a client.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};

use super::store::{Bucket, Result};
use crate::api::{Problem, Store};

/// The variables that are a login and nothing more. Others can name a file to read or a host to call.
pub const CREDENTIALS: [&str; 11] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
    "AZURE_STORAGE_ACCOUNT_NAME",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_SAS_KEY",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_TENANT_ID",
    AUTHORITY,
];
/// In PEM, for a store whose certificate no public authority has signed.
const AUTHORITY: &str = "CA_CERTIFICATE";
/// Of one request, which carries at most one piece.
const DEADLINE: Duration = Duration::from_secs(60);

/// This process's variables, without those that are not text.
pub fn environment() -> BTreeMap<String, String> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

/// For a store that has passed validation.
pub fn open(store: &Store, mut variables: BTreeMap<String, String>) -> Result<Bucket> {
    // An editor or `echo` leaves a line break in a Secret.
    variables.values_mut().for_each(|value| *value = value.trim().into());
    let is_secret = |name: &str| ["KEY", "SECRET", "TOKEN", "PASSWORD"].iter().any(|word| name.contains(word));
    let secrets = variables.iter().filter(|(name, value)| is_secret(name) && value.len() > 3);
    let secrets: Vec<_> = secrets.map(|(_, value)| value.clone()).collect();
    let (scheme, path) = store.destination.split_once("://").unwrap_or_default();
    let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
    check_login(store, scheme, &variables)?;
    let client = connect(store, scheme, name, variables);
    Bucket::new(client, prefix, &store.destination, secrets)
}

/// A Secret with a misspelt key must not end in a search for a cloud identity.
fn check_login(store: &Store, scheme: &str, variables: &BTreeMap<String, String>) -> Result<()> {
    let needed: &[&str] = match scheme {
        _ if store.secret_name.is_empty() => &[],
        "s3" => &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
        "gs" => &["GOOGLE_SERVICE_ACCOUNT_KEY"],
        _ => &["AZURE_STORAGE_ACCOUNT_NAME"],
    };
    if let Some(name) = needed.iter().find(|name| variables.get(**name).is_none_or(String::is_empty)) {
        return Err(Problem::refused(format!("secret/{} has no key {name}", store.secret_name)));
    }
    let has = |name: &&str| variables.get(*name).is_some_and(|it| !it.is_empty());
    let azure_logins: [&[&str]; 3] = [
        &["AZURE_STORAGE_ACCOUNT_KEY"],
        &["AZURE_STORAGE_SAS_KEY"],
        &["AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZURE_TENANT_ID"],
    ];
    // Azure's identities need the account's name too, so a Secret may have that alone. It then gets no endpoint of its own.
    if scheme == "az"
        && !needed.is_empty()
        && !store.endpoint.is_empty()
        && !azure_logins.iter().any(|it| it.iter().all(has))
    {
        return Err(Problem::refused(format!("secret/{} has no key AZURE_STORAGE_ACCOUNT_KEY", store.secret_name)));
    }
    // These go into headers, where the client would panic at them.
    let is_header = |name: &str| name.starts_with("AWS_") || name.starts_with("AZURE_");
    let is_unfit = |value: &str| !value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    match variables.iter().find(|(name, value)| is_header(name) && is_unfit(value)) {
        Some((name, _)) => Err(Problem::refused(format!("{name} has a line break, or a character that is not ASCII"))),
        None => Ok(()),
    }
}

fn connect(
    store: &Store,
    scheme: &str,
    name: &str,
    variables: BTreeMap<String, String>,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    let is_plain = store.endpoint.starts_with("http://");
    let options = ClientOptions::new().with_timeout(DEADLINE).with_allow_http(is_plain);
    let mut options = options.with_no_system_certificates(is_plain && !store.secret_name.is_empty());
    for pem in variables.get(AUTHORITY).iter() {
        options = Certificate::from_pem_bundle(pem.as_bytes())?
            .into_iter()
            .fold(options, ClientOptions::with_root_certificate);
    }
    let retry = RetryConfig { max_retries: 6, retry_timeout: DEADLINE, ..Default::default() };
    // The three builders have the same methods, and no trait.
    macro_rules! build {
        ($builder:expr, $prefix:literal, $($key:literal = $value:expr),*) => {{
            let own = variables.iter().filter(|(name, _)| name.starts_with($prefix));
            let given = [$(($key.to_owned(), &$value)),*].into_iter().filter(|(_, value)| !value.is_empty());
            let settings = own.map(|(name, value)| (name.to_lowercase(), value)).chain(given);
            let settings = settings.filter_map(|(key, value)| Some((key.parse().ok()?, value)));
            let builder = $builder.with_client_options(options).with_retry(retry);
            Arc::new(settings.fold(builder, |builder, (key, value)| builder.with_config(key, value)).build()?)
        }};
    }
    let (endpoint, region) = (store.endpoint.trim_end_matches('/').to_owned(), store.region.clone());
    Ok(match scheme {
        "gs" => {
            build!(GoogleCloudStorageBuilder::new().with_bucket_name(name), "GOOGLE_", "google_base_url" = endpoint)
        }
        "az" => build!(MicrosoftAzureBuilder::new().with_container_name(name), "AZURE_", "azure_endpoint" = endpoint),
        _ => build!(
            AmazonS3Builder::new().with_bucket_name(name),
            "AWS_",
            "aws_endpoint" = endpoint,
            "aws_region" = region
        ),
    })
}
