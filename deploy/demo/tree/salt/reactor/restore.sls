restore:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - args:
      - mods: shop
