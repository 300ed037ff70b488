shop:
  port: {{ 8000 + grains['id'] | replace('web', '') | int }}

beacons:
  inotify:
    - files:
        {{ grains['shop_dir'] }}/shop.conf:
          mask: [close_write]
    - disable_during_state_run: True
