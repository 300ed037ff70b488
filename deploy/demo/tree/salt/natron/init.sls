# Replaces a Salt minion with natron, on the same config, key and id:  salt web1 state.apply natron
#
# Put the binary at salt://natron/files/natron-CPUARCH first. Salt stays installed, and is started again if natron
# does not connect. The event swap/ID/natron or swap/ID/salt says which of them runs in the end.
{% set swap = salt['pillar.get']('natron', {}) %}
{% set dir = swap.get('dir', '/opt/natron') %}

{% if 'natronversion' in grains %}
natron-runs-already:
  test.succeed_without_changes

{% elif not salt['file.directory_exists']('/run/systemd/system') and not ('to_natron' in swap and 'to_salt' in swap) %}
natron-needs-a-way-to-switch:
  test.fail_without_changes:
    - comment: Without systemd, set the pillar keys natron:to_natron and natron:to_salt to commands that switch daemons.

{% else %}
{% set config = salt['file.dirname'](opts['conf_file']) %}
natron-binary:
  file.managed:
    - name: {{ (dir ~ '/natron') | json }}
    - source: {{ swap.get('source', 'salt://natron/files/natron-' ~ grains['cpuarch']) | json }}
    - source_hash: {{ swap.get('source_hash', '') | json }}
    - mode: '0755'
    - makedirs: True

natron-commands:
  cmd.run:
    - name: {{ ((dir ~ '/natron') | quote ~ ' link ' ~ (dir ~ '/bin') | quote) | json }}
    - creates: {{ (dir ~ '/bin/salt-minion') | json }}
    - require:
      - file: natron-binary

# Salt is not stopped unless natron runs here and the master takes its key.
natron-reaches-the-master:
  cmd.run:
    - name: {{ ((dir ~ '/bin/salt-call') | quote ~ ' -c ' ~ config | quote ~ ' cp.list_states >/dev/null') | json }}
    - timeout: 60
    - require:
      - cmd: natron-commands

natron-swap-script:
  file.managed:
    - name: {{ (dir ~ '/swap') | json }}
    - source: salt://natron/swap.sh.jinja
    - template: jinja
    - context: {{ {'dir': dir, 'config': config, 'swap': swap} | json }}
    - mode: '0700'
    - require:
      - file: natron-binary

natron-swap:
  cmd.run:
    - name: {{ ((dir ~ '/swap') | quote ~ ' natron $PPID') | json }}
    - order: last
    - require:
      - cmd: natron-reaches-the-master
      - file: natron-swap-script
{% endif %}
