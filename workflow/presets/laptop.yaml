# The real data, with narrow networks and fewer images and repeats. Not a reproduction.
name: laptop

decomposition:
  train_images: 36000
  test_images: 1000
  tuning_images: 250
  architectures:
    - { name: resnet18, models: 13, options: { width: 16, blocks: [1, 1, 1, 1] } }
    - { name: densenet121, models: 13, options: { growth: 8, blocks: [1, 2, 4, 3] } }
    - { name: googlenet, models: 4, options: { divisor: 8, blocks: [1, 1, 1] } }
    - { name: senet18, models: 4, options: { width: 16, blocks: [1, 1, 1, 1] } }
  training: { epochs: 2, schedule: one_cycle } # So few steps at a constant rate learn too little.
  roles: { sources: 2, held_out: 2 }

membership:
  repeats: 2
  targets: 1
  smoothing: { epochs: 250 }
  audit: { references: 4 }
