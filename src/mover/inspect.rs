//! Whether a backup fits the spec of the cluster that is to start from it.

use crate::api::{Problem, Report, duration, names};
use crate::bucket::format::Manifest;
use crate::bucket::{Bucket, Result, catalog};
use crate::plan::retention_consent;
use crate::render::mover::Shape;

pub async fn inspect(bucket: &Bucket, name: &str, shape: &Shape, now: i64) -> Result<Report> {
    let (name, manifest) = catalog::choose(bucket, name).await?;
    let misfits = misfits(&manifest, shape, now);
    let problem = (!misfits.is_empty()).then(|| Problem::refused(misfits.join(". ")));
    Ok(Report {
        problem,
        name,
        time: manifest.contents.time,
        bytes: manifest.bytes.cast_signed(),
        ..Default::default()
    })
}

fn misfits(manifest: &Manifest, shape: &Shape, now: i64) -> Vec<String> {
    let (contents, mut found) = (&manifest.contents, Vec::new());
    let counts =
        [("numberOfShards", shape.shards, contents.shards), ("replicationFactor", shape.replicas, contents.replicas)];
    for (field, wanted, had) in counts.into_iter().filter(|(_, wanted, had)| wanted != had) {
        found.push(format!("spec.{field} is {wanted}, and the backup has {had}; create the cluster anew with that"));
    }
    for (name, had) in contents.namespaces.iter().filter(|(name, _)| !shape.left_out.contains(name)) {
        let Some((index, (_, wanted, may_drop))) = shape.namespaces.iter().enumerate().find(|(_, it)| it.0 == *name)
        else {
            found.push(format!(
                "spec.namespaces lacks {name:?}; add it, or list it in spec.deleteNamespaces to leave it out"
            ));
            continue;
        };
        let field = format!("spec.namespaces[{index}].options.retentionOptions");
        if wanted.block_size != had.block_size {
            let [wanted, had] = [wanted.block_size, had.block_size].map(duration::format);
            found.push(format!("{field}.blockSize is {wanted}, and the backup has {had}; use that"));
        } else if let Some(needed) =
            manifest.retention_needed(name, now).filter(|it| *it > wanted.retention && !may_drop)
        {
            found.push(format!(
                "{field}.retentionPeriod is {}, so M3 would drop the oldest blocks at once; make it over {}, or give them up \
                 with the annotation {}={}",
                duration::format(wanted.retention),
                duration::format(needed),
                names::SHORTEN_RETENTION,
                retention_consent(name, wanted.retention),
            ));
        }
    }
    found
}
