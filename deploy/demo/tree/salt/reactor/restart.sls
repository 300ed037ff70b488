restart:
  local.cmd.run:
    - tgt: {{ data['id'] }}
    - args:
      - cmd: echo restarted the shop
