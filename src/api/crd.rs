//! The CustomResourceDefinition: the schema from the types, plus what the API server can refuse at apply time.
//!
//! No rule may assume that a field is present or well formed. Kubernetes forgives a stored resource for a rule that is
//! false, but not for one that cannot be evaluated, and could then neither write its status nor delete it.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::validate::{DNS_POLICIES, PULL_POLICIES};
use super::{
    Aggregator, Coordinator, Etcd, IdentitySources, M3DBBackup, M3DBCluster, PRESETS, Preset, Rules, RuntimeOptions,
    duration, endpoint, limits, names,
};

/// Fields of Kubernetes' own types. Their inner descriptions would not fit a client-side apply.
pub(super) const EMBEDDED: [&str; 20] = [
    "spec.aggregator.resources",
    "spec.backup.resources",
    "spec.backup.scratchResources",
    "spec.containerResources",
    "spec.coordinator.resources",
    "spec.dataDirVolumeClaimTemplate.spec",
    "spec.envVars",
    "spec.etcd.resources",
    "spec.imagePullSecrets",
    "spec.initContainers",
    "spec.initVolumes",
    "spec.isolationGroups[].containerResources",
    "spec.isolationGroups[].tolerations",
    "spec.networkPolicy.clients",
    "spec.networkPolicy.monitoring",
    "spec.podSecurityContext",
    "spec.securityContext",
    "spec.sidecarContainers",
    "spec.sidecarVolumes",
    "spec.tolerations",
];

const LABEL_VALUE: &str = "^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$";

const PERCENTAGE: &str = "^(100|[1-9][0-9]?)%$";

pub(super) const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

pub fn crd() -> Value {
    let mut crd = kept(json!(M3DBCluster::crd()));
    if let Some(root) = crd.pointer_mut(SCHEMA) {
        tidy(root, true);
        let mut schema = Schema(root);
        for path in EMBEDDED {
            children(schema.at(path)).for_each(|child| tidy(child, false));
        }
        schema.shapes();
        schema.topology();
        schema.immutables();
        schema.namespaces();
        schema.disks();
        schema.rollout();
        schema.settings();
        schema.tiers();
        schema.backups();
    }
    crd
}

pub fn backup_crd() -> Value {
    let mut crd = kept(json!(M3DBBackup::crd()));
    if let Some(root) = crd.pointer_mut(SCHEMA) {
        tidy(root, true);
        let mut schema = Schema(root);
        let unseen = "no operator has taken it up; spec.cluster must name an M3DBCluster of this namespace";
        schema.set("status", json!({"default": {"phase": "Pending", "message": unseen}}));
        let cluster = json!({"minLength": 1, "maxLength": limits::CLUSTER_NAME, "pattern": LABEL_VALUE});
        schema.set("spec", json!({"required": ["cluster"], "properties": {"cluster": cluster}}));
        schema.push_rule("spec.cluster", json!({"rule": "self == oldSelf", "message": "cannot be changed"}));
        let message = "metadata.name must have at most 100 characters, and cannot be latest";
        let rule = "size(self.metadata.name) <= 100 && self.metadata.name != 'latest'";
        schema.push_rule("", json!({"rule": rule, "message": message}));
    }
    crd
}

/// A tool that pruned a CRD would delete every resource of its kind.
fn kept(mut crd: Value) -> Value {
    crd["metadata"]["annotations"] = json!({
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    crd
}

pub(super) fn children(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    schema.as_object_mut().into_iter().flatten().flat_map(|(key, value)| match key.as_str() {
        "properties" => value.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).collect(),
        "items" | "additionalProperties" => vec![value],
        _ => vec![],
    })
}

/// Drops the derived defaults, since the API server would write them into users' specs.
fn tidy(schema: &mut Value, keep_description: bool) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.remove("default");
    fields.remove("nullable");
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if fields.get("format").is_some_and(|format| format == "uint32") {
        fields.remove("format");
        fields.insert("minimum".into(), 0.into());
    }
    if let Some(Value::String(text)) = fields.remove("description").filter(|_| keep_description) {
        fields.insert("description".into(), text.replace('\n', " ").into());
    }
    children(schema).for_each(|child| tidy(child, keep_description));
}

struct Schema<'a>(&'a mut Value);

impl Schema<'_> {
    /// A dotted path, in which `[]` steps into a list.
    fn at(&mut self, path: &str) -> &mut Value {
        path.split_terminator('.').fold(&mut *self.0, |schema, step| match step.strip_suffix("[]") {
            Some(list) => &mut schema["properties"][list]["items"],
            None => &mut schema["properties"][step],
        })
    }

    fn set(&mut self, path: &str, keywords: Value) {
        json_patch::merge(self.at(path), &keywords);
    }

    fn push_rule(&mut self, path: &str, rule: Value) {
        match &mut self.at(path)["x-kubernetes-validations"] {
            Value::Array(rules) => rules.push(rule),
            none => *none = json!([rule]),
        }
    }

    /// A rule on the object at `path` that blames its `field`.
    fn rule(&mut self, path: &str, field: &str, rule: &str, message: &str) {
        self.push_rule(path, json!({"rule": rule, "message": message, "fieldPath": format!(".{field}")}));
    }

    fn shapes(&mut self) {
        // Helm takes a resource without this for ready.
        self.set("status", json!({"default": {"observedGeneration": -1}}));
        self.set("spec", json!({"required": ["image", "replicationFactor", "numberOfShards", "isolationGroups"]}));
        self.set("spec.image", json!({"minLength": 1}));
        self.set("spec.imagePullPolicy", json!({"enum": PULL_POLICIES}));
        self.set("spec.dnsPolicy", json!({"enum": DNS_POLICIES}));
        self.set("spec.podIdentityConfig.sources[]", json!({"enum": IdentitySources::NAMES}));

        // Manifests hold whole claims and whole metadata here, of which we read a part.
        let claim = "spec.dataDirVolumeClaimTemplate";
        let ignored = |kind| json!({"type": kind, "description": "Ignored."});
        let open = json!({"x-kubernetes-preserve-unknown-fields": true});
        let rest = json!({"apiVersion": ignored("string"), "kind": ignored("string"), "status": ignored("object")});
        self.set(claim, json!({"properties": rest}));
        for path in [&format!("{claim}.status"), &format!("{claim}.metadata"), "spec.podMetadata"] {
            self.set(path, open.clone());
        }
        self.rule(
            claim,
            "spec.resources.requests",
            "has(self.spec) && has(self.spec.resources) && has(self.spec.resources.requests) \
             && 'storage' in self.spec.resources.requests",
            "needs a size, such as storage: 100Gi",
        );
        // Only on creation, or a stored resource with such a name could not lose its finalizer.
        let most = limits::CLUSTER_NAME;
        self.push_rule("", json!({
            "rule": format!("oldSelf.hasValue() || (size(self.metadata.name) <= {most} && !self.metadata.name.contains('.'))"),
            "optionalOldSelf": true,
            "message": format!("metadata.name must have no dot and at most {most} characters, to fit Service and pod names"),
        }));
    }

    fn topology(&mut self) {
        let group = "spec.isolationGroups[]";
        self.set("spec.replicationFactor", json!({"minimum": 1, "maximum": limits::GROUPS}));
        self.set("spec.numberOfShards", json!({"minimum": 1, "maximum": limits::SHARDS}));
        self.set("spec.isolationGroups", json!({"minItems": 1, "maxItems": limits::GROUPS}));
        self.set(group, json!({"required": ["name", "numInstances"]}));
        self.set(&format!("{group}.name"), json!({"minLength": 1, "maxLength": 63, "pattern": LABEL_VALUE}));
        self.set("spec.zone", json!({"maxLength": 63, "pattern": LABEL_VALUE}));
        self.set("spec.nodeEndpointFormat", json!({"maxLength": 300}));
        let rule = format!("self.matches(r'{}')", endpoint::format_pattern());
        self.push_rule("spec.nodeEndpointFormat", json!({"rule": rule, "message": endpoint::FORMAT_RULE}));
        self.set(&format!("{group}.numInstances"), json!({"minimum": 1, "maximum": limits::NODES_PER_GROUP}));
        self.set(&format!("{group}.nodeAffinityTerms[]"), json!({"required": ["key", "values"]}));
        for (rule, message) in [
            (
                "size(self.isolationGroups) == self.?replicationFactor.orValue(0)",
                "give as many groups as replicationFactor",
            ),
            (
                "self.isolationGroups.all(g, !has(g.name) \
                 || self.isolationGroups.exists_one(other, has(other.name) && other.name == g.name))",
                "two groups have the same name; rename one",
            ),
            (
                "self.isolationGroups.all(g, g.?numInstances.orValue(0) <= self.?numberOfShards.orValue(0))",
                "numInstances cannot be above numberOfShards, since each node needs a shard",
            ),
        ] {
            self.rule("spec", "isolationGroups", &format!("!has(self.isolationGroups) || {rule}"), message);
        }
        self.rule(
            group,
            "podAffinityTopologyKey",
            "!self.?usePodAntiAffinity.orValue(false) || has(self.podAffinityTopologyKey) || has(self.podAffinityToplogyKey)",
            "usePodAntiAffinity needs a machine label here, such as kubernetes.io/hostname",
        );
    }

    fn immutables(&mut self) {
        let message = "cannot be changed; create a new cluster instead";
        for field in ["replicationFactor", "numberOfShards"] {
            // A stored resource may lack the field, or hold a value that never worked.
            let rule = format!("oldSelf.?{field}.orValue(0) < 1 || self.?{field}.orValue(0) == oldSelf.{field}");
            self.rule("spec", field, &rule, &format!("{field} {message}"));
        }
        for (field, default, pattern) in [
            ("zone", names::DEFAULT_ZONE, LABEL_VALUE),
            ("nodeEndpointFormat", endpoint::DEFAULT_FORMAT, &endpoint::format_pattern()),
        ] {
            let value = |of| format!("({of}.?{field}.orValue('') == '' ? '{default}' : {of}.{field})");
            // A value from before the pattern, which the operator refuses, must be correctable.
            let never_worked = format!("(has(oldSelf.{field}) && !oldSelf.{field}.matches(r'{pattern}'))");
            let rule = format!("{} == {} || {never_worked}", value("self"), value("oldSelf"));
            self.rule("spec", field, &rule, &format!("{field} {message}"));
        }
        let field = "parallelPodManagement";
        let rule = format!("self.?{field}.orValue(true) || !oldSelf.?{field}.orValue(true)");
        self.rule("spec", field, &rule, &format!("{field} cannot be changed to false; create a new cluster instead"));
        let field = "dataDirVolumeClaimTemplate";
        let rule = format!("has(self.{field}) == has(oldSelf.{field})");
        self.rule("spec", field, &rule, &format!("{field} cannot be added or removed; create a new cluster instead"));
        self.rule(
            "spec",
            "isolationGroups",
            &format!(
                "!has(oldSelf.isolationGroups) || !has(self.isolationGroups) \
             || size(oldSelf.isolationGroups) != size(self.isolationGroups) \
             || oldSelf.isolationGroups.all(old, old.?name.orValue('') == '' || !old.name.matches(r'{LABEL_VALUE}') \
             || self.isolationGroups.exists(g, has(g.name) && g.name == old.name))"
            ),
            "a group's name cannot be changed; their order can",
        );
    }

    fn exactly_one(&mut self, path: &str, fields: &[&str]) {
        let given: Vec<_> = fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect();
        let message = format!("must have exactly one of {}", fields.join(", "));
        self.push_rule(path, json!({"rule": format!("{} == 1", given.join(" + ")), "message": message}));
    }

    fn free_form(&mut self, path: &str) {
        self.set(path, json!({"additionalProperties": null, "x-kubernetes-preserve-unknown-fields": true}));
    }

    fn settings(&mut self) {
        for path in ["spec.configOverrides", "spec.coordinator.configOverrides", "spec.podTemplate"] {
            self.free_form(path);
        }
        // An autoscaler cannot read a size that is left out.
        let replicas =
            json!({"minimum": 1, "maximum": limits::NODES_PER_GROUP, "default": Coordinator::default().replicas()});
        self.set("spec.coordinator", json!({"required": ["image"], "properties": {"replicas": replicas}}));
        self.set("spec.topics", json!({"maxItems": limits::TOPICS, "items": {"required": ["name", "numberOfShards"]}}));
        self.set("spec.topics[].numberOfShards", json!({"minimum": 1, "maximum": limits::SHARDS}));
        self.set("spec.topics[].consumerServices[]", json!({"required": ["name"]}));
        self.set("spec.topics[].consumerServices[].messageTTL", json!({"maxLength": 32, "pattern": duration::PATTERN}));
        for (field, levels) in [
            ("write", &RuntimeOptions::WRITE_LEVELS[..]),
            ("read", &RuntimeOptions::READ_LEVELS),
            ("bootstrap", &RuntimeOptions::BOOTSTRAP_LEVELS),
        ] {
            self.set(&format!("spec.runtimeOptions.{field}ConsistencyLevel"), json!({"enum": levels}));
        }
    }

    fn tiers(&mut self) {
        self.set("spec.etcd.replicas", json!({"enum": Etcd::SIZES}));
        self.set("spec.etcd.certificateLifetime", json!({"maxLength": 32, "pattern": duration::PATTERN}));
        self.free_form("spec.aggregator.configOverrides");
        self.set("spec.aggregator", json!({"required": ["image"]}));
        self.set("spec.aggregator.pairs", json!({"minimum": 1, "maximum": Aggregator::MOST_PAIRS}));
        self.set("spec.aggregator.numberOfShards", json!({"minimum": 1, "maximum": Aggregator::MOST_SHARDS}));
        let shards = |of| format!("{of}.?numberOfShards.orValue({})", Aggregator::DEFAULT_SHARDS);
        let message = "numberOfShards cannot be changed; remove spec.aggregator first";
        self.rule(
            "spec.aggregator",
            "numberOfShards",
            &format!("{} == {}", shards("self"), shards("oldSelf")),
            message,
        );
        for (list, more) in [("mapping", None), ("rollup", Some("metricName"))] {
            let required: Vec<_> = ["name", "filter", "aggregations", "namespaces"].into_iter().chain(more).collect();
            let limits = json!({
                "filter": {"maxLength": Rules::LONGEST_FILTER},
                "aggregations": {"minItems": 1, "maxItems": 1},
                "namespaces": {"minItems": 1, "maxItems": limits::NAMESPACES},
            });
            let rule = json!({"required": required, "properties": limits});
            self.set(&format!("spec.rules.{list}"), json!({"maxItems": Rules::MOST, "items": rule}));
        }
    }

    fn backups(&mut self) {
        for path in ["spec.backup", "spec.restoreFrom"] {
            self.set(path, json!({"required": ["destination"]}));
        }
        self.set("spec.backup.keep.last", json!({"minimum": 1}));
        self.set("spec.backup.keep.for", json!({"maxLength": 32, "pattern": duration::PATTERN}));
        let message = "restoreFrom acts only on a new cluster; create one under another name";
        self.rule("spec", "restoreFrom", "!has(self.restoreFrom) || has(oldSelf.restoreFrom)", message);
    }

    fn disks(&mut self) {
        let percentage = json!({"maxLength": 4, "pattern": PERCENTAGE});
        self.set(
            "spec.volumeGrowth",
            json!({"required": ["limit"], "properties": {"threshold": percentage, "by": percentage}}),
        );
        let rule = "!self.?hibernate.orValue(false) || has(self.dataDirVolumeClaimTemplate)";
        self.rule(
            "spec",
            "hibernate",
            rule,
            "needs dataDirVolumeClaimTemplate, since the pods' data would go with them",
        );
    }

    fn rollout(&mut self) {
        let (step, duration) = ("spec.rollout.steps[]", json!({"maxLength": 32, "pattern": duration::PATTERN}));
        self.set("spec.rollout.steps", json!({"maxItems": limits::STEPS}));
        self.set("spec.rollout.restartAt", json!({"format": "date-time"}));
        self.set("spec.rollout.maxUnavailable", json!({"minimum": 1, "pattern": PERCENTAGE}));
        self.set(
            "spec.rollout.windows",
            json!({"maxItems": limits::WINDOWS, "items": {"required": ["schedule", "duration"]}}),
        );
        for (field, least, most) in [
            ("historyLimit", 2, limits::HISTORY),
            ("steps[].pods", 1, limits::PODS),
            ("steps[].groups", 1, limits::GROUPS as i32),
        ] {
            self.set(&format!("spec.rollout.{field}"), json!({"minimum": least, "maximum": most}));
        }
        for field in ["progressDeadline", "steps[].pause.duration", "windows[].duration"] {
            self.set(&format!("spec.rollout.{field}"), duration.clone());
        }
        self.exactly_one(step, &["pods", "groups", "pause", "analysis"]);
        self.analysis("spec.rollout.steps[].analysis");
        self.analysis("spec.rollout.analysis");
    }

    fn analysis(&mut self, path: &str) {
        for (field, least, most) in [
            ("count", 1, limits::MEASUREMENTS),
            ("failureLimit", 0, limits::MEASUREMENTS),
            ("inconclusiveLimit", 0, limits::MEASUREMENTS),
            ("consecutiveErrorLimit", 0, limits::MEASUREMENTS),
            ("web.status", 100, 599),
        ] {
            self.set(&format!("{path}.{field}"), json!({"minimum": least, "maximum": most}));
        }
        for field in ["interval", "timeout"] {
            self.set(&format!("{path}.{field}"), json!({"maxLength": 32, "pattern": duration::PATTERN}));
        }
        self.exactly_one(path, &["prometheus", "web", "job", "configMapKeyRef"]);
        let has_bounds = "!has(self.prometheus) || has(self.min) || has(self.max)";
        self.rule(path, "max", has_bounds, "give min or max, to judge the query's result by");
        for (provider, required) in [("prometheus", "query"), ("web", "url"), ("job", "spec")] {
            self.set(&format!("{path}.{provider}"), json!({"required": [required]}));
        }
        self.set(&format!("{path}.configMapKeyRef"), json!({"required": ["name", "key"]}));
        self.free_form(&format!("{path}.job.spec"));
    }

    fn namespaces(&mut self) {
        let namespace = "spec.namespaces[]";
        let name = json!({"minLength": 1, "maxLength": limits::NAMESPACE_NAME});
        self.set("spec.namespaces", json!({"maxItems": limits::NAMESPACES}));
        self.set("spec.deleteNamespaces", json!({"maxItems": limits::NAMESPACES, "items": name}));
        self.set(namespace, json!({"required": ["name"], "properties": {"name": name, "preset": {"maxLength": 64}}}));
        self.rule(
            "spec",
            "namespaces",
            "!has(self.namespaces) || self.namespaces.all(n, !has(n.name) \
             || self.namespaces.exists_one(other, has(other.name) && other.name == n.name))",
            "two namespaces have the same name; rename one",
        );
        self.rule(
            "spec",
            "deleteNamespaces",
            "!has(self.namespaces) || !has(self.deleteNamespaces) \
             || self.namespaces.all(n, !has(n.name) || !(n.name in self.deleteNamespaces))",
            "names a namespace that spec.namespaces also has; keep it in one list",
        );
        let one = "(self.?preset.orValue('') != '') != has(self.options)";
        self.rule(namespace, "preset", one, "give either preset or options");
        let known = format!("self.?preset.orValue('') in ['', '{}']", PRESETS.map(|preset| preset.name).join("', '"));
        self.rule(namespace, "preset", &known, &format!("no such preset; the presets are {}", Preset::names()));

        let options = format!("{namespace}.options");
        for field in [
            "retentionOptions.retentionPeriod",
            "retentionOptions.blockSize",
            "retentionOptions.bufferFuture",
            "retentionOptions.bufferPast",
            "retentionOptions.blockDataExpiryAfterNotAccessPeriod",
            "indexOptions.blockSize",
            "aggregationOptions.aggregations[].attributes.resolution",
        ] {
            self.set(&format!("{options}.{field}"), json!({"maxLength": 32, "pattern": duration::PATTERN}));
        }
        self.free_form(&format!("{options}.extendedOptions.options"));
        for (field, relation, message) in [
            ("bufferPast", "<", "must be shorter than blockSize"),
            ("bufferFuture", "<", "must be shorter than blockSize"),
            ("retentionPeriod", ">=", "must be at least blockSize"),
        ] {
            let rule = format!(
                "!({}) || !({}) || {} {relation} {}",
                cel_is_duration(field),
                cel_is_duration("blockSize"),
                cel_duration(field),
                cel_duration("blockSize"),
            );
            self.rule(&format!("{options}.retentionOptions"), field, &rule, message);
        }
    }
}

fn cel_is_duration(field: &str) -> String {
    format!("has(self.{field}) && self.{field} != '' && self.{field}.matches(r'{}')", duration::PATTERN)
}

/// A field in seconds. CEL's own durations know no days.
fn cel_duration(field: &str) -> String {
    let text = format!("self.{field}");
    format!(
        "({text}.contains('d') ? int({text}.split('d')[0]) * 86400 + ({text}.endsWith('d') ? 0 \
         : duration({text}.split('d')[1]).getSeconds()) : duration({text}).getSeconds())"
    )
}
