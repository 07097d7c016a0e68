//! The playbook, from a Kubernetes without the operator to a drained machine.

use e2e::prelude::*;
use e2e::run;

use crate::tools::Folder;

const CRD: &str = "crd/m3dbclusters.operator.m3db.io";

/// Returns the number of tasks that changed something.
async fn play(lab: &Lab, folder: &Folder, variables: &Value, arguments: &[&str]) -> Result<u32> {
    let (home, temporary) = (format!("ANSIBLE_HOME={}", folder.path()), format!("TMPDIR={}", folder.path()));
    // Its complaints are on standard output, which `run` keeps only from a success.
    let command = [&home, &temporary, "LC_ALL=C.UTF-8", "sh", "-c", r#"ansible-playbook "$@" 2>&1 || true"#, "sh"];
    let playbook = ["integrations/ansible/m3db.yaml", "--extra-vars", &variables.to_string()];
    let log = run("env", &[&command[..], &playbook, arguments].concat(), "").await?;
    let recap = log.split_once("PLAY RECAP").context(log.clone())?.1;
    let count = |name| recap.split_whitespace().find_map(|word| word.strip_prefix(name)?.parse::<u32>().ok());
    ensure!(count("failed=") == Some(0), "{log}");
    lab.note(&format!("played {arguments:?}: {:?} changed", count("changed=")));
    count("changed=").context(log.clone())
}

#[test]
#[ignore = "needs the lab"]
fn the_playbook_installs_scales_upgrades_and_drains() {
    scenario(async |lab| {
        lab.operator().uninstall().await?;
        lab.kubectl(&["delete", "crd/m3dbbackups.operator.m3db.io"]).await?;
        // The CRD would take with it a cluster that E2E_KEEP has kept. Then the new release adopts it.
        if lab.kubectl(&["get", "m3dbclusters", "-A", "-o", "name"]).await?.is_empty() {
            lab.kubectl(&["annotate", CRD, &key("delete-all-clusters=true")]).await?;
            lab.kubectl(&["delete", CRD]).await?;
        } else {
            let owner = format!("meta.helm.sh/release-namespace={}", lab.namespace());
            lab.kubectl(&["annotate", "--overwrite", CRD, &owner]).await?;
        }
        let (folder, cluster) = (Folder::new()?, lab.cluster("played"));
        let mut variables = json!({
            "m3db_helm": "helm3",
            "m3db_chart": lab.released_chart(),
            "m3db_operator_namespace": lab.namespace(),
            "m3db_operator_values": {"replicas": 1},
            "m3db_namespace": lab.namespace(),
            "m3db_manifest": folder.write("cluster.yaml", Manifest::new("played").sizes(&[1]).json())?,
            "m3db_poll": 1,
            "m3db_timeout": 200,
            "m3db_drain_selectors": [cluster.pod_selector()],
        });
        assert_eq!(play(lab, &folder, &variables, &["--check"]).await?, 2);
        assert_eq!(lab.names(Kind::Pod, "").await?, [""; 0]);
        assert_eq!(play(lab, &folder, &variables, &[]).await?, 2);
        assert_eq!(cluster.placement().await?.instances.len(), 1);

        variables["m3db_nodes_per_group"] = json!(2);
        variables["m3db_image"] = json!(NEXT_IMAGE);
        assert_eq!(play(lab, &folder, &variables, &["--check", "--tags=apply"]).await?, 1);
        assert_eq!(cluster.get().await?["spec"]["image"], IMAGE);
        assert_eq!(play(lab, &folder, &variables, &["--tags=apply"]).await?, 2);
        // With no wait of our own: the playbook must not have ended on the Ready from before.
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 2]);
        assert_eq!(cluster.placement().await?.instances.len(), 2);
        assert_eq!(play(lab, &folder, &variables, &[]).await?, 0);

        let machines = async || cluster.each_pod(|pod| text(&pod["spec"]["nodeName"])).await;
        variables["m3db_drain"] = json!("node-1");
        assert_eq!(play(lab, &folder, &variables, &["--check", "--tags=drain"]).await?, 1);
        assert_eq!(machines().await?, ["node-1"; 2]);
        assert_eq!(play(lab, &folder, &variables, &["--tags=drain"]).await?, 1);
        assert!(machines().await?.iter().all(String::is_empty));
        assert_eq!(play(lab, &folder, &variables, &["--tags=drain"]).await?, 0);

        variables["m3db_uncordon"] = std::mem::replace(&mut variables["m3db_drain"], json!(""));
        assert_eq!(play(lab, &folder, &variables, &["--tags=drain"]).await?, 1);
        cluster.wait_status("to run again", |status| (status["nodes"] == "2/2").then_some(())).await
    });
}
