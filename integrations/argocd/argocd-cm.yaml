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
      local rollout = status.rollout
      local phase = rollout and rollout.phase
      local is_paused = annotations["operator.m3db.io/paused"] == "true"
      local is_rollback = phase == "RollingBack" or phase == "RolledBack"
      local is_going_forward = rollout ~= nil and not is_rollback

      local needs_approval = false
      for _, blocker in ipairs(status.blockers or {}) do
        needs_approval = needs_approval or blocker.gate == "UpdateApproved" or blocker.gate == "ResizeApproved"
      end
      local is_approved = annotations["operator.m3db.io/update"] == "enabled"
        or annotations["operator.m3db.io/parallel-update"] ~= nil

      local has_steps_left = is_going_forward and (rollout.step or 0) < (rollout.steps or 0)
      local step = has_steps_left and ((obj.spec.rollout or {}).steps or {})[(rollout.step or 0) + 1] or {}

      -- Otherwise status does not say what an action would do.
      local is_final = status.observedGeneration == obj.metadata.generation
        and annotations["operator.m3db.io/rollout"] == nil
        and annotations["operator.m3db.io/rollout-taken"] == nil
      local function only_if(applies)
        return {disabled = not (applies and is_final and not obj.spec.frozen)}
      end
      return {
        ["update"] = only_if(needs_approval and not is_approved),
        ["restart"] = only_if(rollout == nil),
        ["pause"] = only_if((phase == "Progressing" or phase == "Paused") and not is_paused),
        ["promote"] = only_if(is_paused or step.pause ~= nil or step.analysis ~= nil),
        ["promote-all"] = only_if(has_steps_left),
        ["abort"] = only_if(is_going_forward),
        ["retry"] = only_if(phase == "Failed" or is_rollback),
      }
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
