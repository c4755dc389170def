# The paper preset: both studies as published. Edit and run again; only what changed is rebuilt.
# A key that you leave out keeps the value shown here. docs/configuration.md lists every key.
name: paper # Results go to results/<name>/.
studies: [decomposition, membership] # What a run with no target makes.

compute:
  device: auto # Or cpu, or cuda to insist on a GPU.
  precision: auto # 16 bits where the hardware has them, or float32.
  jobs_per_gpu: 2

decomposition:
  data: cifar10 # Or cifar100, digits, or the path of class folders, an archive, .npz or HDF5.
  test_images: 2000
  pixel_range: [-1, 1] # The units of epsilon.
  seed: 0
  architectures: # The first gives Tables 1, 3 and 5 to 8, the second Table 2, all of them Table 4.
    - { name: resnet18, models: 15 }
    - { name: densenet121, models: 15 }
    - { name: googlenet, models: 8 }
    - { name: senet18, models: 8 }
  training:
    epochs: 10
    batch_size: 128
    learning_rate: 0.1
    schedule: constant # Or one_cycle, which gives better models and other ratios than the paper's.
  attack:
    method: ifgsm # Or another from docs/attacks.md, or file.py:function.
    epsilon: 0.03 # For 8 grey levels, write 8/255 and set pixel_range to [0, 1].
    iterations: 10
    average: logits # What an ensemble averages: logits or losses.
  roles: # Models that no role attacks are held out.
    ensemble: 9 # Equation 1: attacked for nr, beside the one original.
    sources: 4 # Equation 2: attacked per architecture.
    held_out: 4 # Equation 2: scored per architecture.
  sweeps:
    ratios: [2, 1.5, 1, 0.5] # Table 3
    alphas: [0.1, 0.5, 0.8, 1, 1.2, 1.5, 2] # Table 5
    epsilons: [0.01, 0.03, 0.06] # Table 6
    iterations: [5, 10, 100] # Table 7
    model_counts: [3, 5, 10] # Table 8

membership:
  data: location30 # Or digits, or the path of a CSV or .npz table.
  members: 1000 # The splits take five times as many records.
  seed: 0
  repeats: 10
  targets: 5 # The repeats take them in turn.
  budgets: [1, 0.7, 0.5, 0.3, 0.1, 0] # MemGuard's expected L1 distortion.
  smoothing:
    classifier: logistic # The attack classifier f: logistic or network.
    tuned: true # false freezes f after its training on the shadow.
    epochs: 500
    training_samples: 8
    evaluation_samples: 1000
  audit:
    references: 16
    queries: 1000 # For labels, about each record.

# To compare attacks on pretrained models or your own, see docs/transfer.md.
# transfer: { data: imagenet/val, surrogates: timm/resnet18.a1_in1k, victims: timm/resnet50.a1_in1k }

# To audit your own kind of model too, see docs/privacy-study.md.
# privacy: { data: patients.csv, label_column: diagnosis, model: { builder: "model.py:build" } }
