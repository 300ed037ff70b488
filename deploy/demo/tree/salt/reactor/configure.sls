configure:
  local.state.apply:
    - tgt: {{ data['id'] }}
