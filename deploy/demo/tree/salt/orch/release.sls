release:
  salt.state:
    - tgt: 'web*'
    - sls: shop.release
    - batch: 2
    - failhard: True
    - pillar:
        version: '{{ pillar['version'] }}'
