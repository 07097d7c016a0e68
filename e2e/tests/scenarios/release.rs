//! What `scripts/release` writes.

use crate::tools::Folder;
use e2e::built_programs;
use e2e::prelude::*;
use e2e::release::{REGISTRY, VERSION};
use e2e::run;

/// The lab's `/proc` has only the lab's own processes, and the script's tools need theirs.
async fn release(arguments: &[&str]) -> Result<String> {
    run("unshare", &[&["--mount-proc", "scripts/release"], arguments].concat(), "").await
}

fn is_optimised() -> bool {
    std::env::var_os("OPTIMISED").is_some_and(|it| !it.is_empty())
}

#[test]
#[ignore = "needs the lab"]
fn a_second_run_gives_the_same_digests() {
    scenario(async |lab| {
        let (folder, built) = (Folder::new()?, built_programs()?.display().to_string());
        let programs = if is_optimised() { ["--arch", "amd64"] } else { ["--programs", &built] };
        let chart = format!("{REGISTRY}/charts/m3db-operator:{VERSION}");
        let pushed = async || run("crane", &["digest", "--insecure", &chart], "").await;
        let first = pushed().await?;
        release(&[&programs[..], &["--out", &folder.path(), "--push", REGISTRY, "--plain-http"]].concat()).await?;
        let sums = [format!("{}/SHA256SUMS", folder.path()), lab.released("SHA256SUMS")];
        assert_eq!(std::fs::read_to_string(&sums[0])?, std::fs::read_to_string(&sums[1])?);
        assert_eq!(pushed().await?, first);
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_image_holds_the_operator_and_certificates_and_the_bill_lists_what_is_linked() {
    scenario(async |lab| {
        let image = lab.released_image().await?;
        let listing = run("sh", &["-c", r#"crane export --insecure "$0" - | tar -t"#, &image], "").await?;
        let is_library = |path: &str| !is_optimised() && path.contains(".so");
        let files: Vec<_> = listing.lines().filter(|path| !is_library(path)).collect();
        let leaves = files.iter().filter(|it| !listing.lines().any(|other| other.starts_with(&format!("{it}/"))));
        assert_eq!(
            Vec::from_iter(leaves.copied()),
            ["etc/ssl/certs/ca-certificates.crt", "usr/local/bin/m3db-operator"]
        );

        let bill = std::fs::read_to_string(lab.released(&format!("m3db-operator-{VERSION}.cdx.json")))?;
        let bill: Value = serde_json::from_str(&bill)?;
        let named = |name| find(&bill["components"], "name", name);
        assert_eq!(text(&named("rustls")["hashes"][0]["content"]).len(), 64);
        assert!(named("ca-certificates").is_object() && named("proptest").is_null() && named("serde_derive").is_null());
        assert!(image.ends_with(text(&bill["metadata"]["component"]["purl"]).rsplit("%3A").next().unwrap_or("none")));
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_mistake_is_named_and_costs_no_file() {
    scenario(async |_| {
        let folder = Folder::new()?;
        let own = folder.write("notes.json", &json!("mine"))?;
        std::fs::write(format!("{}/SHA256SUMS", folder.path()), format!("{:064}  notes.json\n", 0))?;
        for (arguments, words) in [
            (["--push", "oci://example.com"], "--push needs a host"),
            (["--arch", "amd64,s390x"], "not 's390x'"),
            (["--plugin", "darwin-arm64=absent"], "there is no file"),
            (["--out", &folder.path()], "no release"),
        ] {
            let refusal = release(&arguments).await.expect_err(words).root_cause().to_string();
            assert!(refusal.contains(words), "{refusal}");
        }
        assert!(std::fs::exists(own)?);
        Ok(())
    });
}
