release:
  salt.rollout:
    - tgt: 'web*'
    - sls: shop.release
    - pillar:
        version: '{{ pillar['version'] }}'
    - waves: [1, 50%]
    - health:
        fun: cmd.run
        arg: ['cat {{ opts['root_dir'] }}/minions/{minion}/shop/version']
        until: not (ret contains 'broken')
        interval: 200ms
        timeout: 1s
    - rollback:
        sls: shop.release
        pillar:
          version: '{{ pillar['previous'] }}'
