# Every table on scikit-learn's digits, in minutes and with no download. Not a reproduction.
name: demo

decomposition:
  data: digits
  test_images: 200
  tuning_images: 50
  architectures:
    - { name: resnet18, models: 4, options: { width: 8, blocks: [1, 1] } }
    - { name: densenet121, models: 4, options: { growth: 4, blocks: [2, 2] } }
  training: { epochs: 6, batch_size: 64, schedule: one_cycle, crop_padding: 0, flip: false }
  attack: { epsilon: 0.2 }
  roles: { ensemble: 2, originals: 2, sources: 2, held_out: 1 }
  sweeps: { epsilons: [0.1, 0.2], iterations: [2, 10], model_counts: [2, 3] }

membership:
  data: digits
  members: 200
  repeats: 2
  targets: 1
  budgets: [1, 0.1, 0]
  reading_budgets: [1, 0]
  target: { hidden: [128], epochs: 150, learning_rate: 0.2 }
  defence: { hidden: [32, 16], epochs: 40, learning_rate: 0.05 }
  own_attack: { hidden: [32, 16], epochs: 40, learning_rate: 0.05 }
  extraction: { learning_rate: 0.2 }
  smoothing: { epochs: 40, hidden: [32, 32], evaluation_samples: 100 }
  audit: { references: 4, queries: 200, defend_references: false }
