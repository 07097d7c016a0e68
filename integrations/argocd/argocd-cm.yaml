# A health check and actions for M3DBClusters. Merge it into Argo CD's own ConfigMap:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file integrations/argocd/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.operator.m3db.io_M3DBCluster: |
    local status = obj.status or {}
    local annotations = obj.metadata.annotations or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function is(name, value)
      return conditions[name] ~= nil and conditions[name].status == value
    end

    if conditions.Ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this spec yet."}
    end
    -- An annotation does not raise the generation. A frozen cluster leaves it waiting.
    local is_steered = annotations["operator.m3db.io/rollout"] or annotations["operator.m3db.io/rollout-taken"]
    if is_steered and not obj.spec.frozen and (conditions.Stalled or {}).reason ~= "InvalidAnnotation" then
      return {status = "Progressing", message = "The operator is acting on a request."}
    end
    if is("Stalled", "True") then
      return {status = "Degraded", message = conditions.Stalled.message}
    end
    if is("Ready", "True") then
      return {status = "Healthy", message = conditions.Ready.message}
    end
    if is("Reconciling", "False") then
      return {status = "Suspended", message = conditions.Ready.message}
    end
    return {status = "Progressing", message = conditions.Ready.message}

  resource.customizations.actions.operator.m3db.io_M3DBCluster: |
    discovery.lua: |
      local status = obj.status or {}
      local annotations = obj.metadata.annotations or {}
      local is_approved = annotations["operator.m3db.io/update"] == "enabled"
        or annotations["operator.m3db.io/parallel-update"] ~= nil
      -- Otherwise status does not say what an action would do.
      local is_final = status.observedGeneration == obj.metadata.generation
        and annotations["operator.m3db.io/rollout"] == nil
        and annotations["operator.m3db.io/rollout-taken"] == nil

      local actions = {}
      for _, name in ipairs({"update", "restart", "pause", "promote", "promote-all", "abort", "retry"}) do
        actions[name] = {disabled = true}
      end
      for _, name in ipairs(status.requests or {}) do
        if actions[name] ~= nil then
          actions[name].disabled = not is_final or (name == "update" and is_approved)
        end
      end
      return actions
    definitions:
      - name: restart
        action.lua: |
          local os = require("os")
          obj.spec.rollout = obj.spec.rollout or {}
          obj.spec.rollout.restartAt = os.date("!%Y-%m-%dT%XZ")
          return obj
      - name: update
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["operator.m3db.io/update"] = "enabled"
          return obj
      - name: pause
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["operator.m3db.io/paused"] = "true"
          return obj
      - name: promote
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["operator.m3db.io/rollout"] = "promote"
          return obj
      - name: promote-all
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["operator.m3db.io/rollout"] = "promote-all"
          return obj
      - name: abort
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["operator.m3db.io/rollout"] = "abort"
          return obj
      - name: retry
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["operator.m3db.io/rollout"] = "retry"
          return obj
