shop-version:
  file.managed:
    - name: {{ grains['shop_dir'] }}/version
    - contents: '{{ pillar['version'] }}'

shop-restart:
  cmd.run:
    - name: sleep 0.3
    - onchanges:
      - file: shop-version
