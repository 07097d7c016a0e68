# Installs the operator, brings a cluster to its spec, and drains a machine. See docs/how-to/integrations.md.
- name: Run M3DB on Kubernetes
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

    m3db_helm: helm
    m3db_chart: "{{ playbook_dir }}/../../helm/m3db-operator"
    m3db_operator_namespace: m3db-system
    m3db_operator_values: {}

    m3db_manifest: "{{ playbook_dir }}/../../docs/examples/minimal.yaml"
    m3db_namespace: default
    # These two override the manifest where they are set.
    m3db_image: ""
    m3db_nodes_per_group: 0
    m3db_approve: true
    # Seconds, for each wait.
    m3db_timeout: 3600
    m3db_poll: 5

    m3db_drain: ""
    m3db_uncordon: ""
    # Label selectors. Empty drains every pod.
    m3db_drain_selectors: []

  tasks:
    - name: Install the operator
      tags: [install]
      kubernetes.core.helm:
        binary_path: "{{ m3db_helm }}"
        name: m3db-operator
        chart_ref: "{{ m3db_chart }}"
        release_namespace: "{{ m3db_operator_namespace }}"
        create_namespace: true
        values: "{{ m3db_operator_values }}"
        wait: true

    # Before the cluster is waited for, since a pod with a local volume can run nowhere else.
    - name: Put a machine back into service
      tags: [drain]
      when: m3db_uncordon | length > 0
      kubernetes.core.k8s_drain:
        name: "{{ m3db_uncordon }}"
        state: uncordon

    - name: Apply, scale or upgrade the cluster
      tags: [apply]
      ansible.builtin.import_tasks: tasks/apply.yaml

    # Check mode skips the drain module.
    - name: Report the machines that would change
      tags: [drain]
      when: ansible_check_mode and item.name | length > 0
      loop:
        - {name: "{{ m3db_uncordon }}", unschedulable: false}
        - {name: "{{ m3db_drain }}", unschedulable: true}
      kubernetes.core.k8s:
        kind: Node
        name: "{{ item.name }}"
        state: patched
        definition:
          spec:
            unschedulable: "{{ item.unschedulable }}"

    - name: Drain a machine
      tags: [drain]
      when: m3db_drain | length > 0
      kubernetes.core.k8s_drain:
        name: "{{ m3db_drain }}"
        state: drain
        pod_selectors: "{{ m3db_drain_selectors }}"
        delete_options:
          ignore_daemonsets: true
          delete_emptydir_data: true
          # No limit, as with kubectl. At a limit the module would only warn that pods still run.
          wait_timeout: 0
          wait_sleep: "{{ m3db_poll }}"
      register: m3db_drained
      # The disruption budget refuses an eviction while another group is down, and the module does not try again.
      until: m3db_drained is not failed or m3db_drained.msg | default('') is not search('disruption budget|Too Many Requests')
      retries: "{{ m3db_timeout | int // m3db_poll | int }}"
      delay: "{{ m3db_poll }}"
