name: mine

decomposition:
  data: images # images/<class>/<file>
  pixel_range: [0, 1]
  architectures:
    - name: my network
      builder: network.py:build
      checkpoints: [checkpoints/*.pt] # The original, then the ensemble, then the held-out models.
      mean: [0.3]
      std: [0.4]
  attack: { epsilon: 24/255 }
  roles: { ensemble: 2 }
  tables: [table1]
