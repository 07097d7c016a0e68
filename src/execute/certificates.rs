//! The files of a managed etcd's two Secrets, in PEM. An authority keeps its key and its name when it is renewed, so
//! that earlier and later certificates accept each other.

use std::time::{Duration, UNIX_EPOCH};

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, DnType, Error, IsCa, Issuer, KeyPair, KeyUsagePurpose};

use crate::api::{Etcd, M3DBCluster, StringMap, names};
use crate::render::etcd::peer_keys;
use crate::render::etcd_record::Terms;

/// For clocks that differ, in seconds.
const BACKDATED: i64 = 3600;

fn params(name: &str, hosts: Vec<String>, begins: i64, ends: i64) -> Result<CertificateParams, Error> {
    // Up to the year 9999, the last that a certificate can have.
    let time =
        |seconds: i64| (UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, 253_402_000_000).unsigned_abs())).into();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (time(begins.saturating_sub(BACKDATED)), time(ends));
    Ok(params)
}

fn authority(name: &str, terms: Terms) -> Result<CertificateParams, Error> {
    let mut params = params(name, Vec::new(), terms.authority, terms.authority_ends)?;
    (params.is_ca, params.key_usages) =
        (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
    Ok(params)
}

fn stored_key(files: &StringMap, name: &str) -> Result<KeyPair, Error> {
    KeyPair::from_pem(files.get(name).unwrap_or_default())
}

/// `earlier` is what the Secret has, if it exists. A member reads its two files one after the other, so it keeps its key.
pub fn for_members(cluster: &M3DBCluster, earlier: Option<&StringMap>, terms: Terms) -> Result<StringMap, Error> {
    let own = ["ca.crt", "ca.key", "tls.crt", "tls.key"].map(String::from);
    let mut files = StringMap::default();
    for (name, keys) in [("etcd".to_owned(), own), (format!("etcd peers {}", terms.token), peer_keys(terms.token))] {
        let key = |file: &str| match earlier.filter(|it| it.contains_key(file) || file == "ca.key") {
            Some(earlier) => stored_key(earlier, file),
            None => KeyPair::generate(),
        };
        let (signer, holder, authority) = (key(&keys[1])?, key(&keys[3])?, authority(&name, terms)?);
        let hosts = (0..Etcd::MOST_MEMBERS).map(|index| names::etcd_host(cluster.name(), index)).collect();
        let mut member = params("member", hosts, terms.members_begin, terms.members_end)?;
        member.extended_key_usages = vec![ServerAuth, ClientAuth];
        let certificate = member.signed_by(&holder, &Issuer::from_params(&authority, &signer))?;
        let contents =
            [authority.self_signed(&signer)?.pem(), signer.serialize_pem(), certificate.pem(), holder.serialize_pem()];
        files.extend(keys.into_iter().zip(contents));
    }
    Ok(files)
}

/// `of_members` is what the members' Secret has.
pub fn for_clients(of_members: &StringMap, terms: Terms, now: i64) -> Result<StringMap, Error> {
    let (signer, holder, authority) =
        (stored_key(of_members, "ca.key")?, KeyPair::generate()?, authority("etcd", terms)?);
    let mut client = params("client", Vec::new(), now, terms.authority_ends)?;
    client.extended_key_usages = vec![ClientAuth];
    let certificate = client.signed_by(&holder, &Issuer::from_params(&authority, &signer))?;
    let contents = [authority.self_signed(&signer)?.pem(), certificate.pem(), holder.serialize_pem()];
    Ok(["ca.crt", "tls.crt", "tls.key"].map(String::from).into_iter().zip(contents).collect())
}
