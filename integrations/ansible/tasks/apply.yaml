- name: Read the manifest
  vars:
    manifest: "{{ lookup('ansible.builtin.file', m3db_manifest) | from_yaml }}"
    size: "{{ {'numInstances': m3db_nodes_per_group | int} if m3db_nodes_per_group | int > 0 else {} }}"
    overrides:
      metadata:
        namespace: "{{ m3db_namespace }}"
      spec:
        image: "{{ m3db_image or manifest.spec.image }}"
        isolationGroups: "{{ manifest.spec.isolationGroups | map('combine', size) | list }}"
  ansible.builtin.set_fact:
    m3db_cluster: "{{ manifest | combine(overrides, recursive=true) }}"

- name: Create the namespace
  kubernetes.core.k8s:
    kind: Namespace
    name: "{{ m3db_namespace }}"
  register: m3db_namespace_result

# Check mode has installed nothing, and the API server cannot try out a resource that it has no place for.
- name: Look for the CRD
  when: ansible_check_mode
  kubernetes.core.k8s_info:
    api_version: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    name: m3dbclusters.operator.m3db.io
  register: m3db_crd

- name: Apply the cluster
  when: not ansible_check_mode or (m3db_crd.resources | length > 0 and m3db_namespace_result is not changed)
  kubernetes.core.k8s:
    definition: "{{ m3db_cluster }}"
    apply: true
  register: m3db_applied

- name: Report a cluster that would be created
  when: m3db_applied is skipped
  ansible.builtin.debug:
    msg: "{{ m3db_cluster.metadata.name }} would be created"
  changed_when: true

- name: Follow the cluster
  when: not ansible_check_mode
  vars:
    # The module's own wait_condition would accept a Ready from before the change.
    seen: "{{ m3db_seen.resources | first | default({}) }}"
    is_current: "{{ seen.status.observedGeneration | default(-1) == seen.metadata.generation | default(0) }}"
    conditions: "{{ seen.status.conditions | default([]) }}"
    ready: "{{ conditions | selectattr('type', 'eq', 'Ready') | first | default({}) }}"
    is_at_rest: "{{ conditions | selectattr('type', 'eq', 'Reconciling') | map(attribute='status') | list == ['False'] }}"
    gates: "{{ seen.status.blockers | default([]) | map(attribute='gate') | list }}"
    needs_approval: "{{ 'UpdateApproved' in gates or 'ResizeApproved' in gates }}"
  block:
    - name: Wait until the operator has done what it can
      kubernetes.core.k8s_info: &cluster
        api_version: operator.m3db.io/v1alpha1
        kind: M3DBCluster
        namespace: "{{ m3db_namespace }}"
        name: "{{ m3db_cluster.metadata.name }}"
      register: m3db_seen
      until: is_current and (is_at_rest or (needs_approval and m3db_approve | bool))
      retries: "{{ m3db_timeout | int // m3db_poll | int }}"
      delay: "{{ m3db_poll }}"

    # The operator consumes the annotation. In the manifest, it would be a change on every run.
    - name: Approve the update
      when: needs_approval and m3db_approve | bool and ready.reason != 'Frozen'
      kubernetes.core.k8s:
        <<: *cluster
        state: patched
        definition:
          metadata:
            annotations:
              operator.m3db.io/update: enabled
      register: m3db_approval

    - name: Wait for the rollout
      kubernetes.core.k8s_info: *cluster
      register: m3db_seen
      # Status goes on asking for an approval for a moment after it was given.
      until: is_current and is_at_rest and (m3db_approval is skipped or not needs_approval)
      retries: "{{ m3db_timeout | int // m3db_poll | int }}"
      delay: "{{ m3db_poll }}"

    - name: Require a ready cluster
      ansible.builtin.assert:
        that: ready.status == 'True'
        fail_msg: "{{ ready.reason }}: {{ ready.message }}"
        quiet: true
