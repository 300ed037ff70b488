shop-config:
  file.managed:
    - name: {{ grains['shop_dir'] }}/shop.conf
    - source: salt://shop/shop.conf.jinja
    - template: jinja
    - makedirs: True
