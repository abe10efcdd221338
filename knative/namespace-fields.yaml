# Has kustomize's `namespace:` follow the home namespace into a Trigger's filter.
namespace:
  - {kind: Trigger, path: spec/filters/not/all/exact/namespace}
